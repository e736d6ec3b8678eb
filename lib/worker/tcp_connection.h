/* A client's TCP or Unix connection. Drivers take it over in turn as its protocol becomes known. */
#pragma once

#include "worker/worker.h"

/* Under AddressSanitizer a slab has one place, since sharing would hide a use after free. */
#if defined(__SANITIZE_ADDRESS__) || defined(FUZZING)
#define SLAB_PLACES 1
#else
#define SLAB_PLACES 16
#endif

/* What a connection holds only if its listener takes PROXY headers, or a variable needs it. */
struct connection_notes {
    struct relayed relayed; /* Its extensions are the connection's own copy. */
    uint32_t opened_at_ms;
};

/* This is all that an idle connection holds, so keep it small. */
struct tcp_connection {
    struct connection connection;
    struct channel channel; /* Its task is the driver's. */
    uint64_t deadline;      /* When that task is scheduled. At first it is for the first head. */
    struct address peer;
    uint32_t requests : 27;
    uint32_t has_notes : 1;
    uint32_t bytes_set_aside : 2; /* Bytes that could begin either HTTP/1 or HTTP/2. */
    uint32_t is_counted : 1;      /* Counted against the client's address. */
    uint32_t is_relayed : 1;      /* A PROXY protocol header has named a client. */
    uint64_t number : 56;
    uint64_t place : 8; /* Its index in its slab. */
    void *state;        /* Belongs to the current driver. */
    struct connection_notes notes[];
};

/*
 * Connections are allocated in slabs, and those of one slab share a timer. A timer and an
 * allocation for each would add a fifth to the size of an idle connection.
 */
struct connection_slab {
    struct timer timer; /* Never later than the first deadline of the `waiting` connections. */
    struct link link;   /* In the worker's `open_slabs` while there is a free place. */
    /* These have a bit for each place. */
    uint16_t used;
    uint16_t waiting; /* The connection has a deadline that has yet to schedule its task. */
    _Alignas(struct tcp_connection) char places[];
};

/* The connection starts without TLS, and without a deadline. */
MUST_USE struct tcp_connection *tcp_connection_new(struct worker_listener *listener, int socket,
                                                   const struct address *peer,
                                                   const struct connection_driver *driver,
                                                   void (*run)(struct task *task));

enum ending {
    ENDING_CLEAN,  /* Everything has been sent. */
    ENDING_ABRUPT, /* TLS sends no close_notify. */
    ENDING_RESET,  /* For when a plain close would pass for the end of a body. */
};

void tcp_connection_free(struct tcp_connection *connection, enum ending ending);

/* Keeps what a PROXY protocol header said. False means that the connection must be closed. */
MUST_USE bool tcp_connection_set_relayed(struct tcp_connection *connection,
                                         const struct relayed *relayed);
/* Counts the connection against its client's address. False means that it must be closed. */
MUST_USE bool tcp_connection_admit(struct tcp_connection *connection);

/* The `drain` operation for drivers whose task checks the listener's `draining`. */
void tcp_connection_wake(struct connection *connection);

static inline struct tcp_connection *tcp_connection_of(struct task *task) {
    return CONTAINER_OF(task, struct tcp_connection, channel.task);
}

static inline struct tcp_connection *tcp_connection_from(struct connection *connection) {
    return CONTAINER_OF(connection, struct tcp_connection, connection);
}

static inline struct session tcp_connection_session(const struct tcp_connection *connection) {
    struct session session = listener_session(connection->connection.listener, &connection->peer,
                                              connection->channel.tls);
    if (connection->has_notes) {
        session.relayed = connection->is_relayed ? &connection->notes->relayed : NULL;
        session.opened_at_ms = connection->notes->opened_at_ms;
    }
    session.socket = connection->channel.watch.descriptor;
    session.connection_number = connection->number;
    session.request_number = connection->requests + 1U;
    return session;
}

static inline void tcp_connection_count_request(struct tcp_connection *connection) {
    if (connection->requests < MOST_REQUESTS_PER_CONNECTION)
        connection->requests++;
}

static inline struct connection_slab *tcp_connection_slab(struct tcp_connection *connection) {
    return CONTAINER_OF(connection - connection->place, struct connection_slab, places);
}

static inline void tcp_connection_set_deadline(struct tcp_connection *connection,
                                               uint64_t deadline) {
    connection->deadline = deadline;
    if (deadline == NEVER)
        return;
    struct connection_slab *slab = tcp_connection_slab(connection);
    slab->waiting |= (uint16_t)(1U << connection->place);
    if (deadline < slab->timer.deadline)
        timer_set(&connection->channel.loop->timers, &slab->timer, deadline);
}

/* Shortens the deadline of a draining connection whose client has yet to speak. */
static inline void tcp_connection_hurry(struct tcp_connection *connection, int64_t grace_ms) {
    uint64_t end = listener_grace_end(connection->connection.listener, grace_ms);
    if (end < connection->deadline)
        tcp_connection_set_deadline(connection, end);
}

static inline bool tcp_connection_is_overdue(const struct tcp_connection *connection) {
    return connection->channel.loop->now >= connection->deadline;
}

static inline bool tcp_connection_is_draining(const struct tcp_connection *connection) {
    return connection->connection.listener->draining;
}
