/* Finding or opening the listening sockets that a snapshot needs. */
#pragma once

#include "worker/shared_listener.h"

MUST_USE bool listeners_init(struct listeners *listeners, const struct memory *memory);
/* No listener may still be held. */
void listeners_release(struct listeners *listeners);

struct listening {
    struct listeners *listeners;
    struct io *io;
    const struct snapshot *snapshot;
    size_t sockets_each; /* How many sockets a new listener gets. */
    struct report *report;
};

/* Finds or opens a listener for each binding. The caller drops those in `held`, even on failure. */
MUST_USE bool listeners_hold_all(const struct listening *listening, struct shared_listener **held);
/* Makes a listener with no sockets, to stand for one that another process of ours has. */
MUST_USE bool listeners_note_bound(struct listeners *listeners, struct text name);
/* Makes and holds a listener whose sockets the caller fills in, before any worker runs. */
MUST_USE struct shared_listener *listeners_add_named(struct listeners *listeners, struct text name,
                                                     size_t socket_count);
/* NULL if there is none of that name. */
MUST_USE struct shared_listener *listeners_hold(struct listeners *listeners, struct text name);
/* Closes every listener, even those that are still held. */
void listeners_close_all(struct listeners *listeners, struct io *io);
