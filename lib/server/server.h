/* A server: its draft, and its runtime while it runs. */
#pragma once

#include "config/draft.h"
#include "server/runtime.h"

struct edge_server {
    struct draft *draft;
    struct io_factory io_factory;
    struct metrics *metrics;
    struct host_work_queue host_work;
    struct handover *takeover; /* From edge_take_over(), until the next start. */
    struct problem error;      /* Of the last check, start, or reload from its draft. */

    struct mutex changing; /* Held through a start, a reload, or the ending of a runtime. */
    /* Held briefly to change `runtime` or its snapshot. Taken after `changing`. */
    struct mutex state;
    struct runtime *_Atomic runtime;

    uint64_t process; /* The one that last started it. */
    /* Calls that may make callbacks, or that wait. While there is any, the server can't be freed.
     */
    _Atomic unsigned calls_under_way;
    _Atomic bool is_waited_for;
    _Atomic unsigned stop_requests;
    _Atomic unsigned stop_within_ms; /* The least given to edge_stop_within(), or zero. */
    /* Wakes take no lock, so `runtime` isn't freed while any is under way. */
    _Atomic unsigned wakes_under_way;
};

MUST_USE struct edge_server *server_new(const struct memory *memory, struct io_factory io_factory);
struct log server_log(const struct edge_server *server);
/* If the snapshot names no user, this succeeds and leaves `account` alone. */
MUST_USE bool server_find_account(const struct snapshot *snapshot, struct account *account,
                                  struct report *report);

#define NOT_RUNNING "the server isn't running"

static inline int server_refuse(struct edge_server *server, int code, const char *message) {
    return draft_refuse(server->draft, code, message);
}

/* Call it with `changing` held, on a running server. */
static inline bool server_is_stopping(const struct edge_server *server) {
    return server->stop_requests || server->runtime->succession.is_handed_over;
}

/* These two bracket such a call. The second returns `status`. */
static inline void server_enter(struct edge_server *server) {
    server->calls_under_way++;
}

static inline int server_leave(struct edge_server *server, int status) {
    server->calls_under_way--;
    return status;
}

/* Returns EDGE_OK, or refuses a call in a process that was forked from the running server's. */
MUST_USE int server_check_process(struct edge_server *server);
/*
 * The running server's snapshot, or NULL. Its runtime lasts until server_drop_snapshot(), with no
 * lock held that a worker takes.
 */
MUST_USE struct snapshot *server_hold_snapshot(struct edge_server *server,
                                               struct runtime **runtime);
void server_drop_snapshot(struct edge_server *server, struct snapshot *snapshot);
bool server_is_called_by_a_worker(struct edge_server *server);
/* Hands work to the first worker, from any thread. On failure the work stays the caller's. */
MUST_USE int server_add_host_work(struct edge_server *server, struct host_work *work, int64_t *id);
/* Frees the runtime, once the first worker has gone to sleep. */
void server_end_runtime(struct edge_server *server);
