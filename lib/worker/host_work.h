/*
 * Work that the host gives the first worker from any thread, such as a timer or a fetch. The queue
 * belongs to the server, so it also takes work between runs.
 */
#pragma once

#include "base/list.h"
#include "base/table.h"
#include "io/thread.h"

struct worker;
struct host_work;

struct host_work_kind {
    void (*start)(struct host_work *work);
    /* Makes the final callback and frees the work, whether or not it has started. */
    void (*end)(struct host_work *work, int result);
    size_t most; /* How many may exist at once. */
    size_t slot; /* A HOST_WORK_* value. */
};

enum {
    HOST_WORK_TIMER,
    HOST_WORK_FETCH,
    HOST_WORK_KINDS
};

struct host_work {
    const struct host_work_kind *kind;
    struct host_work_queue *queue;
    struct worker *worker; /* NULL until it starts. */
    int64_t id;
    _Atomic bool is_cancelled; /* From then on, the owner makes no callback but the final one. */
    struct link link;          /* In `all`. */
    struct link pending_link;
};

struct host_work_queue {
    struct mutex lock;
    struct link all;
    struct link pending; /* To be started, or to be ended after a cancellation. */
    struct table by_id;
    int64_t last_id;
    size_t counts[HOST_WORK_KINDS];
    _Atomic bool has_pending;
    bool is_closed;
};

MUST_USE bool host_work_queue_init(struct host_work_queue *queue, const struct memory *memory);
/* Ends the work that is left, and refuses what its callbacks add. */
void host_work_queue_release(struct host_work_queue *queue);

/* These two are for any thread, and return EDGE_* codes. The caller then wakes the worker. */
MUST_USE int host_work_add(struct host_work_queue *queue, struct host_work *work, int64_t *id);
int host_work_cancel(struct host_work_queue *queue, int64_t id);

/* The rest runs on the worker. */

/* Starts and cancels a bounded share of what is pending. */
void host_work_take(struct host_work_queue *queue, struct worker *worker);
void host_work_finish(struct host_work *work, int result);
/* For a worker that stops: ends all the work so far, and refuses more meanwhile. */
void host_work_end_all(struct host_work_queue *queue);
