/*
 * All that waits for one client of the host's: what was sent to it directly and what its topics
 * delivered, merged in the order of the host's calls, and a measure of how far behind the client
 * is.
 */
#pragma once

#include "exchange/exchange.h"
#include "modules/host/host_buffer.h"

/* At a stop, or once it is too slow, a client has this long to take the rest and close. */
#define CLOSING_TIME (2 * SECOND)

/* A published message in one subscriber's queue. */
struct delivery {
    struct link link;
    struct host_buffer *buffer; /* Shared with the worker's other subscribers. */
    uint64_t sequence;
    uint64_t
        replaceable_by; /* For a `latest` message, its subscription's number. Otherwise zero. */
};

/* A queue's side of its subscriptions. The topics module makes it, and `leave` ends them. */
struct subscriber {
    void (*leave)(struct subscriber *subscriber);
    const _Atomic uint64_t
        *delivered;                 /* The worker has delivered all up to this sequence number. */
    _Atomic uint64_t last_sequence; /* Later publications are not for this subscriber. */
    _Atomic size_t bytes;

    /* Only the worker uses these. */
    struct link deliveries;
    bool has_overflowed; /* It has missed a message, and must be closed. */
};

struct send_queue {
    struct handle *handle;
    struct host_buffer_queue *direct;
    struct exchange *exchange; /* Other threads may use it under the lock of an open handle. */
    size_t published_limit;
    struct subscriber *_Atomic subscriber; /* NULL until it first subscribes, under the lock. */

    /* The latest measurement, which any thread may read. */
    _Atomic size_t unacknowledged;
    _Atomic uint32_t stalled_ms;

    /* Only the worker uses these. */
    struct timer timer;
    uint64_t measured_at;
    int64_t taken;
    uint32_t blocked_ms; /* For how long the connection has taken nothing. */
    uint32_t probe_ms;   /* For how long a probe has had no answer. */
    bool awaits_probe;   /* The owner sets this while the client owes an answer, such as a pong. */
    bool has_sent;       /* Since the latest measurement. */
    bool was_waiting;
    bool stall_is_told;
    bool has_left;
};

/* These run on the worker. */

void send_queue_init(struct send_queue *queue, struct handle *handle,
                     struct host_buffer_queue *direct, struct exchange *exchange);
/* Has the kernel keep little unsent, so that messages wait where they can be replaced. */
void send_queue_keep_short(const struct send_queue *queue);
/* Ends the subscriptions of a closed handle. What has been delivered can still be popped. */
void send_queue_leave(struct send_queue *queue);
/* Call this once the handle is closed, and without the lock. */
void send_queue_release(struct send_queue *queue);

/* The next buffer to send, or NULL. The caller holds the lock, and gets a reference. */
MUST_USE struct host_buffer *send_queue_pop(struct send_queue *queue);
/* The same, of published messages alone. It needs no lock. */
MUST_USE struct host_buffer *send_queue_pop_published(struct send_queue *queue);
/* With the lock: whether all has been popped. If topics still owe some, the task runs again. */
bool send_queue_is_drained(struct send_queue *queue);

static inline bool send_queue_has_overflowed(const struct send_queue *queue) {
    const struct subscriber *subscriber = queue->subscriber;
    return subscriber && subscriber->has_overflowed;
}

/*
 * Call this each time that the task runs. It returns true once each time that the client has been
 * stalled for `stall_ms`.
 */
bool send_queue_watch(struct send_queue *queue, int64_t stall_ms);

/* Starts the measurements, after something was sent that wasn't popped here. */
void send_queue_note_sent(struct send_queue *queue);

void subscriber_add(struct subscriber *subscriber, struct delivery *delivery);
/* Frees the delivery, and gives the caller its reference to the buffer. */
MUST_USE struct host_buffer *subscriber_remove(struct subscriber *subscriber,
                                               struct delivery *delivery);

/* These run on any thread. */

/* With the lock: what is published from now on is not for this client. */
void send_queue_seal(struct send_queue *queue);
/* Without the lock. Returns an EDGE_* code. */
int send_queue_describe(struct send_queue *queue, edge_backlog *backlog);
