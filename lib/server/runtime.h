/* All that a server has while it runs. Starting is its first reload. */
#pragma once

#include "io/account.h"
#include "server/change.h"
#include "server/listeners.h"
#include "server/modules.h"
#include "server/workers.h"

/* Which thread runs the first worker. */
enum run_mode {
    RUN_ON_THREAD,    /* A thread of ours. */
    RUN_ON_CALLER,    /* edge_poll() or edge_wait(). */
    RUN_IN_HOST_LOOP, /* The host's event loop. */
};

struct runtime {
    struct edge_server *server;
    enum run_mode mode;
    edge_loop_options host_loop;
    struct shared shared;
    struct worker_set workers;
    struct module_states modules;
    struct listeners listeners;
    struct server_overrides overrides;
    struct succession succession;
    struct account account; /* The user that the first configuration named. */
    bool has_account;

    struct snapshot *snapshot; /* NULL until it has started. It changes under the `state` lock. */
};

/* `loop` is for RUN_IN_HOST_LOOP, and is otherwise NULL. */
MUST_USE struct runtime *runtime_new(struct edge_server *server, enum run_mode mode,
                                     const edge_loop_options *loop);
/* Waits for the workers' threads, which must be ending. */
void runtime_join(struct runtime *runtime);
/* Call runtime_join() first. */
void runtime_free(struct runtime *runtime);

/* Makes what a snapshot needs and the runtime lacks. Of that, only new workers can be undone. */
MUST_USE bool runtime_provide(struct runtime *runtime, struct snapshot *snapshot, size_t workers,
                              struct report *report);

/* Frees the workers that a failed reload made, whose descriptors may be the last available. */
void runtime_free_new_workers(struct runtime *runtime);

/* Serves the draft from now on, or reports why not and changes nothing. One call at a time. */
void runtime_apply(struct runtime *runtime, struct draft *draft, struct report *report);

static inline size_t runtime_workers_for(const struct snapshot *snapshot) {
    int64_t workers = snapshot->root.settings.server->workers;
    return workers == EDGE_WORKER_PER_CORE ? MIN(thread_core_count(), MOST_WORKERS)
                                           : (size_t)workers;
}

/* Makes the spool folders that are missing. Call this before giving up root. */
MUST_USE bool spool_limits_prepare(struct runtime *runtime, const struct snapshot *snapshot,
                                   struct io *io);
/* Sets the spools' limits, and warns of unusable folders. Call this after giving up root. */
void spool_limits_commit(struct runtime *runtime, const struct snapshot *snapshot);
/* How many temporary files may be open, which connections have to leave room for. */
size_t spool_limits_descriptors(const struct snapshot *snapshot);
