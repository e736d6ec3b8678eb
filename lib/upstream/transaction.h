/*
 * The HTTP client: one request to one server and its response, over any upstream protocol. The
 * gateway, health probes and ACME all make their requests with it. The owner runs it from one
 * task, which is scheduled whenever the transaction may be able to go on.
 */
#pragma once

#include "http/message.h"
#include "loop/body.h"
#include "loop/idle_timeout.h"
#include "upstream/pool.h"

enum failure {
    FAILURE_NONE,
    FAILURE_ERROR,
    FAILURE_TIMEOUT,
    FAILURE_INVALID,
    /* The rest say nothing about the server's health. */
    FAILURE_STALE, /* A pooled connection turned out to be closed, or to take no more requests. */
    FAILURE_CANCELLED, /* The server has cancelled the stream, as it does at a call's deadline. */
    FAILURE_SHORTAGE,  /* This process is out of memory or descriptors. */
    FAILURE_ABANDONED  /* The owner gave up, or the fault lies with the request. */
};

struct transaction;

/*
 * What a protocol implements. An operation never waits or keeps time: it does what it can, updates
 * the transaction's progress, and reports trouble through transaction_fail().
 */
struct upstream_protocol {
    bool is_multiplexed; /* Requests share connections, and a server may refuse one unread. */
    bool is_over_quic;

    /* Takes a pooled connection or starts a new one. Returns zero or a negated errno value. */
    int (*open)(struct transaction *transaction);
    bool (*is_connected)(struct transaction *transaction);
    /* Returns whether the final response's head is in `response`. */
    bool (*receive_head)(struct transaction *transaction);
    /* Without `may_reuse` the connection must not carry another request. */
    void (*close)(struct transaction *transaction, bool may_reuse);

    /* A protocol without bodies sets `request_is_sent` and `response_is_whole`, and omits these. */
    void (*send)(struct transaction *transaction);
    /* Whether bytes are waiting for the server to take them. */
    bool (*is_blocked)(const struct transaction *transaction);
    /* Whether the server has sent bytes that haven't been read. */
    bool (*has_input)(const struct transaction *transaction);
    enum body_status (*read)(struct transaction *transaction, size_t limit, struct slice *slice);
    /* Optional, and as a body's `splice`. */
    size_t (*splice)(struct transaction *transaction, struct channel *to);
};

extern const struct upstream_protocol upstream_http1, upstream_http2, upstream_http3;
/* HTTP/3 with no bodies, for a session or a probe. Its `state` is a struct webtransport_client. */
extern const struct upstream_protocol upstream_webtransport;

struct transaction_options {
    const struct upstream_protocol *protocol;
    struct pools *pools;
    struct task *task;
    struct arena *arena;             /* For the response and the protocol's state. */
    const struct settings *settings; /* Needed only by protocols over QUIC. */
    /* NULL to share nothing with other requests: neither a connection nor a TLS session. */
    const edge_pool_options *pool;
    socket_holder holder; /* The client that the socket is charged to, or zero. */
    struct head_limits head_limits;
    /* The last two limit each wait for progress, and not the whole transfer. */
    int64_t connect_timeout_ms, send_timeout_ms, read_timeout_ms;
    bool only_connects; /* No request is sent. */

    /* Called for each attempt's first failure, once `failure` is set. `detail` may be NULL. */
    void (*on_failure)(struct transaction *transaction, const char *what, const char *detail);
    /* Optional: called while `response` holds a 1xx response other than 101. */
    void (*on_interim)(struct transaction *transaction);
};

struct transaction {
    struct transaction_options options;

    /* The owner sets these before transaction_open(). */
    struct destination destination;
    struct request request;
    struct body request_body; /* Pulled if the request has a length, and after a 101. */
    bool states_length;       /* The server is told the body's length even if that is zero. */
    bool expects_trailers; /* The request may get trailers, so HTTP/1 has to send it in chunks. */
    bool closes;           /* The request gets a new connection, which is closed afterwards. */
    const void *protocol_options; /* For a protocol whose header asks for them, or for the owner. */

    /* The progress of the current attempt. */
    bool avoids_pool; /* The last attempt failed as stale, so this one gets a new connection. */
    bool is_open;
    bool is_connected;
    bool head_is_sent;
    bool is_unprocessed;       /* The server has promised that it did not act on the request. */
    bool is_personal;          /* The connection carries a login of its client's. */
    bool request_is_sent;      /* Also set once sending has been given up. */
    bool is_answered;          /* The final head is in, or else all that `only_connects` asks. */
    bool response_has_arrived; /* The whole body came with the head, so reading it never waits. */
    bool response_is_whole;    /* Nothing of the body is left to read. */
    uint8_t interim_count;     /* Over all attempts. */
    enum failure failure;
    struct response response;
    struct fields *trailers; /* NULL until the response is whole, and if it has none. */
    uint64_t
        bytes_sent; /* These two include the heads, and are final once the attempt is closed. */
    uint64_t bytes_received;
    struct idle_timeout sending;
    struct idle_timeout receiving;

    /*
     * Set by a protocol that has a stream socket to itself. After a 101 both bodies go on with the
     * new protocol's bytes, unless the owner takes this connection and leaves NULL.
     */
    struct upstream_connection *connection;
    void *state; /* The protocol's own. */
};

/* The transaction starts zeroed but for its `options`, and must not move. */
void transaction_init(struct transaction *transaction);
/* Closes the transaction and cancels its timers. It may be called more than once. */
void transaction_release(struct transaction *transaction);

/* Starts an attempt at `destination`. A transaction that has been closed can be opened again. */
void transaction_open(struct transaction *transaction);
/* Connects, sends and receives as far as it can, and returns `is_answered`. */
bool transaction_advance(struct transaction *transaction);
/* With `may_reuse`, a connection that is fit for another request goes back to its pool. */
void transaction_close(struct transaction *transaction, bool may_reuse);

/* A server may answer before it has the whole request. The owner then goes on with these two. */
bool transaction_is_sending(const struct transaction *transaction);
void transaction_send(struct transaction *transaction);

/* The `pull` and `splice` of the response's body. */
MUST_USE enum body_status transaction_read(struct transaction *transaction, size_t limit,
                                           struct slice *slice);
size_t transaction_splice(struct transaction *transaction, struct channel *to);

static inline bool transaction_has_input(const struct transaction *transaction) {
    return transaction->is_open && transaction->options.protocol->has_input(transaction);
}

/* Both do nothing if the attempt has failed already, and return false. */
bool transaction_fail(struct transaction *transaction, enum failure failure, const char *what,
                      const char *detail);
/* Fails the attempt without calling `on_failure`. */
bool transaction_abandon(struct transaction *transaction);
/* For protocols, with a 1xx in `response`. Returns false if the server has sent too many. */
MUST_USE bool transaction_pass_interim(struct transaction *transaction);
/* For protocols. The first fails the attempt if the answer is no, and the second returns false. */
MUST_USE bool transaction_has_socket_to_spare(struct transaction *transaction);
bool transaction_fail_to_connect(struct transaction *transaction, int error);

/* Some servers refuse a POST that doesn't state a length, even a length of zero. */
static inline bool transaction_states_length(const struct transaction *transaction) {
    const struct request *request = &transaction->request;
    return request->body_length || request->method == METHOD_POST || transaction->states_length;
}

/* Whether a field begins or goes on with NTLM or Negotiate, which log a connection in. */
bool fields_bind_connection(const struct fields *fields, enum field_id id);
