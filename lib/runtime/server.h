/* A server: its draft, and while it runs its listeners and workers. */
#pragma once

#include "config/draft.h"
#include "runtime/worker.h"

struct crew {
    size_t count;
    struct worker *workers[MOST_WORKERS];
    struct log_writer *log_writer; /* May be NULL. */
};

struct edge_server {
    struct draft *draft;
    struct io_factory io_factory;
    struct metrics *metrics;
    struct problem error; /* Of the last check or run. */

    _Atomic unsigned stop_requests;
    _Atomic bool must_reopen_logs;
    _Atomic unsigned wakes_under_way; /* While there are any, `crew` may be in use. */
    struct crew *_Atomic crew;
};

MUST_USE struct edge_server *server_new(const struct memory *memory, struct io_factory io_factory);
void server_free(struct edge_server *server);

/* Both return an EDGE_* code. */
int server_check(struct edge_server *server, edge_diagnostic_sink *sink, void *user);
int server_run(struct edge_server *server);
void server_stop(struct edge_server *server);
void server_reopen_logs(struct edge_server *server);
