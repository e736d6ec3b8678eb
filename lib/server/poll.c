/* Running the first worker on the host's thread, and waiting for a server to end. */
#include "server/server.h"

#include "io/backends.h"

enum {
    DEFAULT_BUDGET_US = 1000
};
/* A day, which keeps every sum of times in range. */
#define LONGEST_US INT64_C(86400000000)
/* How often a stopped server looks whether its logs have been written. */
#define FINISHING_INTERVAL (2 * MILLISECOND)

static uint64_t budget_of(int64_t given_us) {
    return (uint64_t)(given_us ? MIN(given_us, LONGEST_US) : DEFAULT_BUDGET_US) * MICROSECOND;
}

struct turn {
    struct worker *worker;
    uint64_t wait;
    uint64_t budget;
    bool is_awake;
    bool is_busy;
    bool is_finishing; /* The workers have ended, but freeing the runtime would block. */
    struct runtime *runtime;
};

static void work(struct turn *turn) {
    struct worker *worker = turn->worker;
    struct loop *loop = &worker->loop;
    turn->is_awake = worker_maintain(worker);
    if (!turn->is_awake)
        return;
    loop_update_time(loop);
    uint64_t deadline = turn->wait ? MIN(loop->now + turn->wait, worker_deadline(worker)) : 0;
    turn->is_busy = loop_work(loop, deadline, turn->budget);
    turn->is_awake = worker_maintain(worker);
}

static void run_turn(void *argument) {
    struct turn *turn = argument;
    work(turn);
    turn->is_finishing = !turn->is_awake && modules_are_finishing(&turn->runtime->modules);
    if (!turn->is_finishing)
        return;
    struct loop *loop = &turn->worker->loop;
    loop_update_time(loop);
    loop_turn(loop, turn->wait ? loop->now + MIN(turn->wait, FINISHING_INTERVAL) : 0);
}

static int enter(struct edge_server *server, enum run_mode mode, struct turn *turn) {
    struct runtime *runtime = server->runtime;
    if (!runtime)
        return server_refuse(server, EDGE_ERROR_STATE, NOT_RUNNING);
    if (runtime->mode != mode)
        return server_refuse(
            server, EDGE_ERROR_STATE,
            "edge_poll() goes with edge_open(), and edge_process() with edge_attach()");
    if (server_check_process(server) != EDGE_OK)
        return EDGE_ERROR_STATE;
    turn->runtime = runtime;
    turn->worker = runtime->workers.items[0];
    if (!mailbox_attach(&turn->worker->mailbox))
        return server_refuse(server, EDGE_ERROR_STATE,
                             "the server is being driven already, by another thread or by the call "
                             "that made this callback");
    server_enter(server);
    return EDGE_OK;
}

static int leave(struct edge_server *server, const struct turn *turn) {
    mailbox_detach(&turn->worker->mailbox);
    bool goes_on = turn->is_awake || turn->is_finishing;
    if (!goes_on)
        server_end_runtime(server);
    return server_leave(server, goes_on ? EDGE_OK : EDGE_STOPPED);
}

int edge_poll(edge_server *server, const edge_poll_options *options) {
    edge_poll_options own = {0};
    struct problem problem;
    if (!server)
        return EDGE_ERROR_INVALID;
    if ((options && !options_resize(&own, sizeof own, options, &problem)) || own.reserved ||
        own.wait_us < 0 || own.budget_us < 0)
        return server_refuse(server, EDGE_ERROR_INVALID,
                             "edge_poll: it takes NULL, or EDGE_POLL() with no negative time");
    struct turn turn = {.wait = (uint64_t)MIN(own.wait_us, LONGEST_US) * MICROSECOND,
                        .budget = budget_of(own.budget_us)};
    if (enter(server, RUN_ON_CALLER, &turn) != EDGE_OK)
        return EDGE_ERROR_STATE;
    thread_run_without_sigpipe(run_turn, &turn);
    int status = leave(server, &turn);
    return status == EDGE_OK && turn.is_busy && own.report_busy == EDGE_ON ? EDGE_BUSY : status;
}

int edge_process(edge_server *server, edge_socket descriptor, int events) {
    if (!server)
        return EDGE_ERROR_INVALID;
    struct turn turn = {0};
    if (enter(server, RUN_IN_HOST_LOOP, &turn) != EDGE_OK)
        return EDGE_ERROR_STATE;
    struct loop *loop = &turn.worker->loop;
    turn.budget = budget_of(server->runtime->host_loop.budget_us);
    host_backend_report(loop->io, (int)descriptor, (unsigned)events);
    thread_run_without_sigpipe(run_turn, &turn);
    if (turn.is_awake)
        host_backend_set_deadline(loop->io,
                                  MIN(loop_next_deadline(loop), worker_deadline(turn.worker)));
    else if (turn.is_finishing)
        host_backend_set_deadline(loop->io, loop->now + FINISHING_INTERVAL);
    return leave(server, &turn);
}

static int wait_alone(struct edge_server *server, struct runtime *runtime) {
    /* Only the host's loop can wait for the network. After a second stop, nothing needs to wait. */
    if (runtime->mode == RUN_IN_HOST_LOOP && atomic_load(&server->stop_requests) < 2)
        return server_refuse(server, EDGE_ERROR_STATE,
                             "an attached server ends in edge_process(), which gives EDGE_STOPPED");
    if (runtime->mode == RUN_ON_THREAD)
        worker_join(runtime->workers.items[0]);
    else
        thread_run_without_sigpipe(worker_run, runtime->workers.items[0]);
    server_end_runtime(server);
    return EDGE_OK;
}

int edge_wait(edge_server *server) {
    if (!server)
        return EDGE_ERROR_INVALID;
    struct runtime *runtime = server->runtime;
    if (!runtime)
        return server_refuse(server, EDGE_ERROR_STATE, NOT_RUNNING);
    if (server_check_process(server) != EDGE_OK)
        return EDGE_ERROR_STATE;
    if (server_is_called_by_a_worker(server))
        return server_refuse(server, EDGE_ERROR_STATE, "a callback can't wait for its own worker");
    if (atomic_exchange(&server->is_waited_for, true))
        return server_refuse(server, EDGE_ERROR_STATE, "another thread is waiting for the server");
    server_enter(server);
    int status = wait_alone(server, runtime);
    server->is_waited_for = false;
    return server_leave(server, status);
}
