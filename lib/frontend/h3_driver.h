/* What the files that serve HTTP/3 share. */
#pragma once

#include "base/spares.h"
#include "frontend/frontend.h"
#include "frontend/outbox.h"
#include "frontend/stream.h"
#include "proto/webtransport/session.h"
#include "worker/admission.h"

/* A worker's entry in the router. Connection IDs name the slot by its index. */
struct quic_slot {
    struct worker *worker;
    struct tls_acceptor acceptor;
    char *receiving; /* DATAGRAM_ROOM for each datagram of a batch. */
    size_t half_open;
    struct link handshakes; /* The half-open connections, oldest first. */
    struct spares requests;
    struct h3_encoder *encoder;
    struct link listeners; /* Oldest first. */

    /* Other workers touch only these. */
    _Atomic bool has_listeners;
    struct mutex lock;
    struct link inbox;
    size_t inbox_bytes;
    bool is_posted; /* `collecting` has been posted, and hasn't yet emptied the inbox. */
    struct task collecting;
};

struct quic_router {
    const struct memory *memory;
    char host_key[QUIC_SECRET_SIZE];               /* For listeners that have none of their own. */
    struct quic_slot *_Atomic slots[MOST_WORKERS]; /* Made with each worker's first listener. */
};

struct quic_listener {
    struct link link;
    struct worker_listener *listener;
    struct quic_slot *slot;
    struct quic_endpoint endpoint;
    struct io_watch watch; /* Watches for room to send. */
    struct outbox outbox;
};

struct h3_connection {
    struct connection connection;
    uint64_t number;
    uint32_t opened_at_ms;
    struct h3_session session;
    struct webtransport_demux webtransport;
    struct task task;
    struct task handshake;
    struct outbox_waiter waiter;
    struct timer timer;
    union {
        struct link half_open; /* In the slot's `handshakes`, until the handshake ends. */
        struct link resets;    /* From then on: requests to reset once their output is sent. */
    };
    uint64_t idle_end;   /* When to close, unless a request comes first. */
    uint64_t active_at;  /* When the client was last heard, or a request last had output. */
    uint64_t settles_at; /* When the last WebTransport session's close has reached the page. */
    bool is_half_open;
    bool holds_requests; /* Requests wait while the client's new address is being validated. */
    enum admission admission;
    struct address admitted_from;
};

/* The worker's slot, or NULL for want of memory. */
MUST_USE struct quic_slot *quic_router_slot(struct quic_router *router, struct worker *worker);
/* Queues a copy for another slot, or drops it if that is full. False if the slot is unused. */
MUST_USE bool quic_router_pass(struct quic_router *router, unsigned slot,
                               const struct worker_listener *listener, const struct quic_path *path,
                               struct text datagram);
/* The same for a listener's address, and without counting the datagram as steered. */
bool quic_router_post(struct quic_router *router, unsigned slot, const struct address *listener,
                      const struct quic_path *path, struct text datagram);
/* Passes a datagram to a predecessor. False if none is left. */
MUST_USE bool quic_forward(const struct worker_listener *listener, const struct quic_path *path,
                           struct text datagram);
void quic_listener_deliver(struct quic_listener *quic, const struct quic_path *path,
                           struct text datagram);

void h3_connection_open(struct quic_listener *quic, struct quic_unmatched *unmatched);
void h3_connection_receive(struct quic_connection *quic, const struct quic_path *path,
                           struct text datagram);
/* Counts the connection against its last validated address, or closes it and returns false. */
bool h3_connection_admit(struct h3_connection *connection);
/* Sends GOAWAY, unless there is or just was a WebTransport session, which Chromium would drop. */
void h3_connection_wind_down(struct h3_connection *connection);
/* Closes the oldest half-open connection if it has had enough time, and says whether it did. */
MUST_USE bool h3_evict_half_open(struct quic_slot *slot);
/* Whether h3_evict_half_open() would succeed. */
bool h3_can_evict_half_open(const struct quic_slot *slot);
/* The idleness of the connection's busiest request. */
enum idleness h3_requests_idleness(struct h3_connection *connection);
/* Serves the requests that were held, as coming from the client's validated address. */
void h3_release_requests(struct h3_connection *connection);
/* Resets the requests in `resets`, and says whether there were any. */
bool h3_carry_out_resets(struct h3_connection *connection);

extern const struct h3_events h3_stream_events;

static inline struct loop *h3_loop(const struct h3_connection *connection) {
    return &connection->connection.listener->worker->loop;
}
