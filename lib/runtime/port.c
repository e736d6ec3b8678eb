/* Accepting connections, a few at a time. */
#include "runtime/worker.h"

#include "io/error.h"
#include "runtime/quic_port.h"
#include "runtime/relay.h"
#include "runtime/tcp_connection.h"

/* A storm of new connections then gets a share of each turn, and not the whole of it. */
enum {
    ACCEPTS_PER_TURN = 4
};
/* Out of descriptors, the listener stays readable: without a pause the worker would spin. */
enum {
    PAUSE_MS = 100
};

static void pause_accepting(struct port *port, int error) {
    struct loop *loop = &port->worker->loop;
    if (worker_may_complain(port->worker))
        log_write(&loop->log, EDGE_LOG_ERROR, "can't accept on %s: %s", port->binding->name.data,
                  io_error(error).text);
    io_watch(loop->io, &port->watch, 0);
    timer_set(&loop->timers, &port->resumption, loop_after_ms(loop, PAUSE_MS));
}

static void resume_accepting(struct timer *timer) {
    struct port *port = CONTAINER_OF(timer, struct port, resumption);
    io_watch(port->worker->loop.io, &port->watch, IO_READABLE);
}

static void admit(struct port *port, int socket, const struct address *peer) {
    struct worker *worker = port->worker;
    bool has_room = worker_has_room(worker);
    if (has_room &&
        (port->binding->relay ? tcp_relay_open : tcp_connection_open)(port, socket, peer))
        return;
    worker->loop.io->backend->close(worker->loop.io, socket, false);
    if (!has_room)
        counter_add(&worker->loop.counters, COUNTER_REFUSED_WORKER_FULL, 1);
    if (worker_may_complain(worker))
        log_write(&worker->loop.log, EDGE_LOG_WARNING, "refusing connections: %s",
                  has_room ? "out of memory" : "a worker is at its connection limit");
}

static void accept_some(struct task *task) {
    struct port *port = CONTAINER_OF(task, struct port, accepting);
    struct io *io = port->worker->loop.io;
    for (int i = 0; i < ACCEPTS_PER_TURN; i++) {
        struct address peer;
        int socket = io->backend->accept(io, port->watch.descriptor, &peer);
        if (error_is_shortage(socket))
            pause_accepting(port, socket);
        if (socket < 0)
            return;
        admit(port, socket, &peer);
    }
}

static void on_ready(struct io_watch *watch, unsigned events) {
    (void)events;
    struct port *port = CONTAINER_OF(watch, struct port, watch);
    loop_schedule(&port->worker->loop, &port->accepting);
}

bool port_open(struct port *port) {
    if (port->binding->quic)
        return quic_port_open(port);
    port->watch = (struct io_watch){.ready = on_ready,
                                    .descriptor = port->listener->sockets[port->worker->index]};
    port->accepting.run = accept_some;
    port->resumption.expire = resume_accepting;
    resume_accepting(&port->resumption);
    return !port->binding->udp || udp_relay_open(port);
}

void port_close(struct port *port) {
    struct loop *loop = &port->worker->loop;
    int *socket = &port->listener->sockets[port->worker->index];
    if (*socket == IO_NO_DESCRIPTOR)
        return;
    if (port->quic)
        quic_port_close(port);
    if (port->udp)
        udp_relay_close(port);
    task_cancel(&port->accepting);
    timer_cancel(&loop->timers, &port->resumption);
    io_watch(loop->io, &port->watch, 0);
    loop->io->backend->close(loop->io, *socket, false);
    *socket = IO_NO_DESCRIPTOR;
}

struct arrival port_arrival(const struct port *port, const struct address *peer,
                            const struct tls_session *tls) {
    return (struct arrival){
        .services = &port->worker->services,
        .lease = port->worker->lease,
        .binding = port->binding,
        .peer = *peer,
        .local = port->listener->endpoint.address,
        .tls = tls,
    };
}
