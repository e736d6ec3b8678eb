/* One worker's side of a shared listener. A connection finds its configuration through it. */
#pragma once

#include "exchange/exchange.h"
#include "worker/shared_listener.h"

/* One of the shared listener's sockets, which this worker watches. */
struct listen_socket {
    struct io_watch watch;
    struct task task;
    struct worker_listener *listener;
    uint64_t accepted_at;
};

/* What a listener speaks. Only `receive` is required. */
struct listener_ops {
    /* Makes the protocol's state, which needs closing even if this fails. */
    bool (*open)(struct worker_listener *listener, bool only_updates);
    void (*start)(struct worker_listener *listener);
    /* Takes the settings of `fresh`, whose binding the listener has just taken. */
    void (*update)(struct worker_listener *listener, struct worker_listener *fresh);
    /* Frees the protocol's state, if there is any, and leaves the sockets open. */
    void (*close)(struct worker_listener *listener);
    /* Called when a socket is readable. */
    void (*receive)(struct listen_socket *socket);
    /* Takes over an accepted socket. On failure the socket is still the caller's. */
    bool (*serve)(struct worker_listener *listener, int socket, const struct address *peer);
    /* Takes datagrams that another worker has read and handed off. */
    void (*forward)(struct worker_listener *listener, const struct datagram *batch);
    /* Frees the protocol's spare memory, once a burst is over. */
    void (*reclaim)(struct worker_listener *listener);
};

struct worker_listener {
    const struct listener_ops *ops;
    struct link link;
    struct worker *worker;
    struct lease *lease;
    const struct binding *binding;
    struct shared_listener *shared; /* NULL while draining, except for QUIC. */
    struct address local;
    bool draining; /* The address was removed or has changed its kind, or the server is stopping. */
    bool keeps_sessions; /* It drains, but lets WebSockets and sessions go on. */
    uint64_t grace_end;  /* Until then it drains, but waits for clients that are about to speak. */
    size_t connection_count;
    struct drain_notice drain;

    struct listen_socket *sockets;
    size_t socket_count;
    struct timer resumption;
    struct udp_relay *udp;
    struct quic_listener *quic;
};

/* How many of the shared sockets go to the worker at `index`, of `workers` in all. */
size_t listener_share(const struct shared_listener *shared, const struct binding *binding,
                      size_t index, size_t workers);

struct listener_options {
    const struct listener_ops *ops;
    struct lease *lease;
    const struct binding *binding;
    struct shared_listener *shared;
    size_t workers;
    bool only_updates; /* The listener will only be passed to listener_update(). */
};

/* The listener takes no clients until it is started. */
MUST_USE struct worker_listener *listener_new(struct worker *worker,
                                              const struct listener_options *options);
/* The listener's connections must be gone. NULL is allowed. */
void listener_free(struct worker_listener *listener);
void listener_start(struct worker_listener *listener);

/* Whether the listener's connections can go on under a new binding of the same address. */
bool listener_suits(const struct worker_listener *listener, const struct binding *binding);
/* Swaps the two listeners' configurations and sockets. */
void listener_update(struct worker_listener *listener, struct worker_listener *fresh);
/* Takes no more clients. With `is_replaced`, another listener reads the sockets from now on. */
void listener_drain(struct worker_listener *listener, bool is_replaced);
/* Drains gently, since a successor serves and nobody waits for this server to end. */
void listener_hand_over(struct worker_listener *listener, bool keeps_sessions);
bool listener_is_unused(const struct worker_listener *listener);

/* `tls` may be NULL. */
struct session listener_session(const struct worker_listener *listener, const struct address *peer,
                                const struct tls_session *tls);
/* The socket that a UDP listener sends on. */
int listener_socket(const struct worker_listener *listener);

bool listener_is_in_grace(const struct worker_listener *listener);
/* When a draining listener gives up on a client that it would at a stop give `milliseconds`. */
uint64_t listener_grace_end(const struct worker_listener *listener, int64_t milliseconds);

/* The settings that apply before a request has named its site. */
static inline const struct settings *listener_settings(const struct worker_listener *listener) {
    return &listener->binding->default_site->scope.settings;
}

static inline struct worker_listener *listener_at(struct link *link) {
    return CONTAINER_OF(link, struct worker_listener, link);
}

/* The `receive` operation of a TCP listener. */
void listener_accept(struct listen_socket *socket);
/* Takes over a socket that has been accepted. */
void listener_admit(struct worker_listener *listener, int socket, const struct address *peer);
/* Accepts every client that waits on a socket which is about to close. */
void listener_accept_queued(struct worker_listener *listener, int socket);
void listener_watch(struct worker_listener *listener, unsigned events);
