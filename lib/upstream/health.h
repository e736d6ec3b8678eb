/* What the whole process knows of each upstream server. A request that goes well only reads it. */
#pragma once

#include "base/table.h"
#include "io/thread.h"

struct health {
    _Atomic unsigned failures;
    _Atomic uint64_t failed_at; /* When the latest failure was. */
    _Atomic uint64_t down_until;
    _Atomic uint64_t recovers_at; /* When its slow start begins, or zero. */
    _Atomic bool fails_checks;
    _Atomic unsigned contrary_checks; /* How many in a row have disagreed with `fails_checks`. */
    _Atomic unsigned active;          /* Counted only if balancing or a limit needs it. */

    struct health_table *table;
    size_t references;
    struct text key;
    char key_storage[];
};

/* Keyed by upstream and address, and not by snapshot, so that it outlives a configuration. */
struct health_table {
    const struct memory *memory;
    struct mutex lock;
    struct table by_key;
};

MUST_USE struct health_table *health_table_new(const struct memory *memory);
void health_table_free(struct health_table *table);

MUST_USE struct health *health_acquire(struct health_table *table, struct text upstream,
                                       struct text server);
void health_release(struct health *health);
