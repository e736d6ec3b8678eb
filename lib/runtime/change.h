/*
 * Giving a worker a new snapshot, in two steps so that every worker takes it or none does. Each is
 * an errand, whose owner is the worker and whose argument is a plan.
 */
#pragma once

#include "runtime/worker.h"

struct plan {
    struct snapshot *snapshot;
    struct listener **listeners; /* One for each binding. */
    size_t workers;
    struct capacity capacity;
};

enum readiness {
    READY,
    READY_ONCE_AWAKE, /* It needs a thread, or the host, to turn it. */
    UNREADY_FOR_MEMORY,
    UNREADY_FOR_STOPPING,
};

struct preparation {
    const struct plan *plan;
    enum readiness *outcomes; /* By worker. */
};

/* Does all that may fail, and changes nothing. Its argument is a preparation. */
errand change_prepare;
/* One of these two must follow, whatever came of it. */
errand change_commit;
errand change_abandon;
