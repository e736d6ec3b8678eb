/*
 * Connections that carry many requests at once, as HTTP/2's and HTTP/3's do: choosing one for a
 * request, and closing those that are idle or spent. A protocol's driver embeds the struct.
 */
#pragma once

#include "base/inbox.h"
#include "http/response_section.h"
#include "upstream/transaction.h"

struct shared_connection;

/* One attempt of a transaction, on a shared connection. It is the transaction's `state`. */
struct client_stream {
    struct transaction *transaction;
    struct shared_connection *connection; /* NULL once the connection has gone. */
    struct link link;                     /* In the connection's `waiting` or `started`. */
    struct member *member;                /* In use for as long as the attempt lasts. */
    void *framing; /* The driver's stream. NULL before the head is sent, and once it has closed. */
    struct response_section response;
    struct inbox inbox;
    size_t head_bytes; /* Of the request. */
    uint32_t interims_passed;
    bool has_large_head; /* The server may end the connection over it, so that isn't shared. */
    bool wants_room;
    bool is_stopped; /* The server wants no more of the request. */

    /* Why the response will never be whole. It is reported once what came before has been read. */
    enum failure failure;
    const char *reason;
    uint8_t stale_tries; /* In a row, over the transaction's attempts. */
};

/* A driver's operations. All but `close` only queue output and schedule the connection's task. */
struct shared_driver {
    /* Starts connecting to the transaction's destination. Returns zero or a negated errno value. */
    int (*connect)(struct transaction *transaction, struct shared_connection **connection);
    /* How many more requests the server takes now. It is asked only once `is_ready` is set. */
    size_t (*vacancies)(const struct shared_connection *connection);
    /* Whether uploads that the server isn't reading would hold up this request. */
    bool (*is_congested)(const struct shared_connection *connection, const struct request *request);
    /* Says goodbye, as far as that needs no waiting, and frees the connection. */
    void (*close)(struct shared_connection *connection);

    /* Sends the head and sets `framing`. LENGTH_UNKNOWN leaves Content-Length out. */
    bool (*start)(struct client_stream *stream, uint64_t stated_length, bool last);
    /* How much of the body to offer. After returning zero, call client_stream_wake() on new room.
     */
    size_t (*room)(struct client_stream *stream);
    /* Takes over the slice. `trailers` may be set with the last. */
    bool (*send_body)(struct client_stream *stream, struct slice slice, bool last,
                      const struct fields *trailers);
    /* The server may send this much more. */
    void (*consume)(struct client_stream *stream, size_t count);
    /* Parts the stream from its `framing`. Returns whether that cancelled an unfinished request. */
    bool (*leave)(struct client_stream *stream);
};

struct shared_connection {
    const struct shared_driver *driver;
    struct pools *pools;
    struct pool *pool;
    struct link in_pool;   /* Listed while it may get new requests. */
    struct link in_worker; /* In the worker's `shared` or `idle_shared`. */
    struct link waiting;   /* Streams that have not sent their heads. */
    struct link started;
    size_t waiting_count;
    struct task closing;
    struct timer idle_timer;
    socket_holder holder;
    uint64_t route;
    uint64_t opened_at;
    uint64_t requests;
    uint32_t cancellations;
    bool is_idle;
    bool is_private; /* It was opened for one request, and gets no other. */
    bool has_started;
    bool has_answered;
    bool is_ready;      /* The server's settings have come. */
    bool is_going_away; /* The server takes no more requests. */
};

/* Gives the stream a connection. Returns zero or a negated errno value. */
MUST_USE int shared_attach(struct client_stream *stream, const struct shared_driver *driver);
/* The stream is about to send its head. */
void shared_note_start(struct client_stream *stream);
void shared_detach(struct client_stream *stream);
/* The connection gets no more requests, and is closed after its last. */
void shared_retire(struct shared_connection *connection);

/* A driver calls this after input, with what it then knows of the server. */
void shared_update(struct shared_connection *connection, bool is_ready, bool is_going_away);
/* Fails the connection's streams, and closes it. */
void shared_fail(struct shared_connection *connection, enum failure failure, const char *reason);

/* For the pools: the first closes the connection that has been idle longest. */
void shared_evict_idle(struct pools *pools);
void shared_close_all(struct pools *pools);
