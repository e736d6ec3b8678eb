/* Binding a snapshot's addresses. */
#pragma once

#include "runtime/worker.h"

struct listeners {
    struct io *io;
    const struct memory *memory;
    struct listener *items; /* One for each binding. */
    size_t count;           /* Of those that are open. */
    size_t sockets_each;
};

/* `listeners` has its io, memory and sockets_each set. It needs closing even if this fails. */
MUST_USE bool listeners_open(struct listeners *listeners, const struct snapshot *snapshot,
                             struct report *report);
void listeners_announce(const struct listeners *listeners, const struct snapshot *snapshot,
                        const struct log *log);
/* Closes the sockets that no worker has. */
void listeners_close(struct listeners *listeners);
