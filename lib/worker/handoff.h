/*
 * Passing a new connection, or a UDP client's datagram, to another worker. The kernel spreads
 * clients over sockets, and a listener gets no more sockets when a reload adds workers.
 */
#pragma once

#include "worker/listener.h"

struct handoff_inbox {
    struct task task;
    _Atomic size_t connections; /* The worker's count, for other workers to read. */
    _Atomic size_t sockets_waiting;

    struct mutex lock; /* Guards the rest. */
    struct link items;
    size_t datagram_bytes;
    bool is_open;
    bool takes_sockets; /* False once a reload has retired the worker. */
    bool is_posted;     /* `task` has been posted, and hasn't yet run. */
};

MUST_USE bool handoff_init(struct handoff_inbox *inbox);
void handoff_release(struct handoff_inbox *inbox);
/* Call this once the worker has started its listeners. */
void handoff_open(struct worker *worker);
/* Delivers what is waiting and refuses more. Call this before the worker's listeners change. */
void handoff_close(struct worker *worker);

/* Whether some workers have no socket of their own for this listener. */
bool handoff_is_needed(const struct worker_listener *listener);
/* The index of the worker that a client's address hashes to. */
size_t handoff_choose(const struct worker_listener *listener, const struct address *client);

/* Gives an accepted socket to a worker with clearly more room, if there is one. */
MUST_USE bool handoff_socket(struct worker_listener *listener, int socket,
                             const struct address *peer);
/* Queues a copy, or drops it if that worker's inbox is full. False if the inbox is closed. */
MUST_USE bool handoff_datagrams(struct worker_listener *listener, size_t worker,
                                const struct datagram *batch);
