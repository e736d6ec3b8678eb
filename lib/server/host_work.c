/* Handing the host's work to the first worker, and cancelling it. */
#include "server/server.h"

static int wake_first_worker(struct edge_server *server, int status) {
    atomic_fetch_add(&server->wakes_under_way, 1);
    const struct runtime *runtime = server->runtime;
    if (status == EDGE_OK && runtime && runtime->workers.count) {
        struct io *io = runtime->workers.items[0]->loop.io;
        io->backend->wake(io);
    }
    atomic_fetch_sub(&server->wakes_under_way, 1);
    return status;
}

int server_add_host_work(struct edge_server *server, struct host_work *work, int64_t *id) {
    return wake_first_worker(server, host_work_add(&server->host_work, work, id));
}

int edge_cancel(edge_server *server, int64_t id) {
    return server ? wake_first_worker(server, host_work_cancel(&server->host_work, id))
                  : EDGE_ERROR_INVALID;
}
