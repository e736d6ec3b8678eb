/* Listening sockets. They are the server's, so they outlive configurations and workers. */
#pragma once

#include "base/list.h"
#include "config/snapshot.h"
#include "io/io.h"
#include "io/thread.h"

struct listeners {
    const struct memory *memory;
    struct mutex lock; /* Guards the table, the list, and every listener's `holders`. */
    struct table by_name;
    struct link all;
};

/*
 * One address's sockets. Their number is fixed at the bind: closing a socket would reset the
 * clients in its queue, adding one would move UDP clients, and none can be added without root.
 */
struct shared_listener {
    struct link link;
    struct listeners *owner;
    size_t holders;
    size_t position;          /* The index among the bindings of the latest snapshot that had it. */
    struct text name;         /* The binding's name. */
    struct endpoint endpoint; /* With the port that was really bound. */
    bool udp;
    bool is_adopted;
    bool is_borrowed;      /* The host removes its socket file, if it has one. */
    bool is_in_service;    /* A start or a reload that had it has succeeded. */
    bool is_inherited;     /* Its sockets came from a predecessor. */
    _Atomic bool is_taken; /* A successor serves from its sockets. */
    _Atomic size_t flows;  /* How many flows a UDP relay has, on all workers. */
    size_t socket_count;
    int sockets[];
};

void shared_listener_hold(struct shared_listener *listener);
/* The last holder closes the listener. NULL is allowed. */
void shared_listener_drop(struct shared_listener *listener, struct io *io);
/* Drops the listener and returns false, unless this is the last holder, who keeps it. */
MUST_USE bool shared_listener_drop_unless_last(struct shared_listener *listener);
/* Closes the sockets, and removes the socket file if it is ours. */
void shared_listener_close(struct shared_listener *listener, struct io *io);
/* Also takes the listener out of its owner's table, whose lock must be held, and frees it. */
void shared_listener_remove(struct shared_listener *listener, struct io *io);
