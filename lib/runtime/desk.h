/*
 * Where a worker's state is worked on. Whichever thread turns the worker sits there; another that
 * needs something done leaves an errand, or does it itself if the desk is empty.
 */
#pragma once

#include "io/io.h"
#include "io/thread.h"

#include <stdatomic.h>

typedef void errand(void *owner, const void *argument);

struct desk {
    void *owner;
    struct io *io; /* Woken for an errand. */
    struct mutex lock;
    struct condition done;
    _Atomic uintptr_t occupant; /* A thread's identity, or zero. */
    _Atomic bool has_errand;
    errand *errand;
    const void *argument;
};

MUST_USE bool desk_init(struct desk *desk, void *owner, struct io *io);
void desk_release(struct desk *desk);

/* Fails if it is taken. */
MUST_USE bool desk_enter(struct desk *desk);
/* Runs an errand that is waiting. */
void desk_serve(struct desk *desk);
void desk_leave(struct desk *desk);

/* One at a time, and never from the occupant. */
void desk_send(struct desk *desk, errand *run, const void *argument);
void desk_await(struct desk *desk);

static inline bool desk_is_mine(const struct desk *desk) {
    return atomic_load(&desk->occupant) == thread_identity();
}
