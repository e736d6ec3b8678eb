/*
 * One request and its response, on any HTTP version. A protocol's driver owns it and runs it from
 * one task; whatever it waits for schedules that task, and calls nothing.
 */
#pragma once

#include "exchange/drain.h"
#include "exchange/outcome.h"
#include "exchange/services.h"
#include "loop/body.h"
#include "proto/proxy_protocol/proxy_protocol.h"

/* Text that knows whether it has been percent-decoded, so that it is encoded exactly once. */
struct value {
    struct text text;
    bool decoded;
    /* For decoded text: NULL, or one byte for each, which is non-zero where the text is still raw.
     */
    const char *raw_marks;
};

/* What HTTP and layer 4 know of a client's connection: its addresses and its TLS. */
struct session {
    struct services *services;
    struct lease *lease;
    const struct binding *binding;
    struct drain_notice *drain;
    struct address peer;
    struct address local;
    struct address client; /* The sender, or whoever a trusted proxy says that it speaks for. */
    int socket;            /* IO_NO_DESCRIPTOR on QUIC, where sockets are shared. */
    uint64_t connection_number;    /* In the server, from 1. */
    uint32_t request_number;       /* On the connection, from 1. */
    uint32_t opened_at_ms;         /* By session_clock(), or zero if it was not recorded. */
    const struct tls_session *tls; /* NULL on a plain connection. */
    const struct relayed *relayed; /* NULL unless a PROXY protocol header named a client. */
};

/* Milliseconds that wrap after 49 days, and are never zero. */
static inline uint32_t session_clock(const struct loop *loop) {
    return MAX((uint32_t)(loop->now / MILLISECOND), 1);
}

/* The peer, or the client that the peer's PROXY protocol header names. */
static inline const struct address *session_sender(const struct session *session) {
    return session->relayed ? &session->relayed->source : &session->peer;
}

/* The static file behind a 200, a 206 or a 304, unless a precompressed file was served. */
struct served_file {
    const struct open_file *file; /* NULL if there is none. */
    struct text type;
};

/* What a driver knows of whether its client is still there. */
enum presence {
    PRESENCE_ASSUMED,
    /* The client may have left. The task is scheduled or ended once that is known. */
    PRESENCE_IN_DOUBT,
    PRESENCE_ENDED,    /* Only an exchange that outlives its client sees this. */
    PRESENCE_DETACHED, /* A subrequest that goes on whatever becomes of the client. */
};

/* What feeds a response after its head, such as an upstream connection or a host's stream. */
struct producer {
    /* Called each time the exchange's task runs. While it is set, the producer may also be
     * reading the request's body. */
    void (*advance)(struct producer *producer);
    /* Optional: called if the response is replaced. The end of the exchange doesn't call it. */
    void (*cancel)(struct producer *producer);
};

/* A request body that a handler has taken and kept, so that another location could have it. */
struct kept_body {
    /* Called at an internal redirect. If the body `is_wanted`, makes it readable from its start. */
    void (*release)(struct kept_body *kept, bool is_wanted);
};

/* What a gateway tells the rest of the server about an upstream's response. */
struct upstream_response {
    const struct fields *fields;   /* All that the upstream sent, including the hidden ones. */
    const struct fields *trailers; /* Likewise. NULL until the body is whole, or if it has none. */
    struct text redirect;          /* From X-Accel-Redirect, or absent. */
    struct text charset;           /* From X-Accel-Charset, or absent. It outlasts redirects. */
    int64_t idle_timeout_ms;       /* For a tunnel. */
    edge_switch intercept_errors;  /* If not zero, it replaces the scope's routing setting. */
    bool is_personal;       /* A login that belongs to the client's connection has shaped it. */
    bool has_passed_fields; /* The response may have the upstream's own Server and Date. */
    bool is_stored;         /* It comes from a cache, which has given it an Age. */
};

/* What the guards of the current location have said so far. */
struct guard_state {
    bool is_approved;
    bool has_refused;             /* The refusal is set, and waits for the ON_REFUSAL actions. */
    int denial;                   /* A 401 or 403 that another guard may still overrule. */
    struct fields refusal_fields; /* Sent only if the request is refused. */
};

/* How far a driver has got with sending a response. */
struct send_progress {
    int64_t taken; /* Grows while the client takes the response, or what that waits behind. */
    size_t unacknowledged; /* What the driver and the kernel hold. */
    bool is_blocked;       /* The client's flow control holds the response back. */
};

struct exchange {
    struct arena arena;
    struct session session;
    struct task *task;
    struct exchange *parent;                /* NULL unless this is a subrequest. */
    const edge_explain_options *explaining; /* Set if edge_explain() has made the request up. */
    struct module_state *module_states;     /* Read through exchange_state(). */

    /* From the driver. */
    struct request request;
    struct body *request_body; /* Read through exchange_pull_request(). */
    /* Optional: sends a 1xx response ahead of the final one, if the client can take it. */
    void (*inform)(struct exchange *exchange, const struct response *interim);
    /* Optional. It may make a system call. */
    struct send_progress (*measure)(struct exchange *exchange);
    struct webtransport_session *webtransport; /* Set if the request asks for such a session. */
    uint64_t request_bytes;
    int request_failure; /* The status that a failed request body deserves. */
    enum presence presence;

    /* Who the client is. */
    const edge_real_ip_options *real_ip; /* The settings that the client's address was found by. */
    struct text user;                    /* The name that a guard has verified, if any. */
    struct text client_certificate;      /* In DER, if the site has accepted one. */
    bool is_relay_session;               /* It is the first member of a struct relay_session. */
    bool sender_is_trusted;
    bool misdirected; /* The site verifies clients, and the handshake was another site's. */

    /* Where the request has got to. */
    int phase;
    uint32_t next_action; /* In the phase's list. */
    void *action_state;   /* For an action that waits. It is NULL when each action first runs. */
    struct guard_state guards;
    const struct site *site;
    const struct scope *scope;
    struct text host;   /* In lower case and without a port; empty if there was none. */
    struct value path;  /* Normalised. */
    struct text query;  /* Raw; absent if there is none. */
    int64_t body_limit; /* Of the location that the path matched; zero until one has. */
    int reroutes;
    bool target_is_current;   /* The request's target still means `path` and `query`. */
    bool internal;            /* The request has been rewritten, so may reach internal locations. */
    bool left_location;       /* A rule with "break" changed the path under the location. */
    bool skips_reply;         /* The rules ended before the scope's reply. */
    bool response_is_held;    /* The response waits for the guards' verdict. */
    bool body_is_withheld;    /* A redirect made it a GET, whose handler is not to have the body. */
    bool is_vouched_for;      /* One of the current location's guards has approved the client. */
    bool forbids_error_pages; /* Errors get the built-in page from now on. */
    struct internal_redirect *redirect; /* NULL until an error page or an upstream causes one. */
    struct text sent_method;            /* The client's, if a redirect has changed the method. */

    /* Variables. */
    struct value captured; /* The subject of the last regex that matched. */
    struct regex_span *groups;
    size_t group_count;
    struct value **slots; /* In pages, each made when one of its slots is first set. */
    const struct map_lookup *map_lookup; /* The innermost map that is being evaluated. */
    struct text request_id;

    /* Files. */
    struct file_lookups *lookups;
    struct text found_path; /* In the file system, if an action has chosen it for the handler. */

    /* The gateway. */
    const struct address *chosen_upstream;    /* If set, the server to use in place of balancing. */
    const struct upstream_response *upstream; /* The latest; NULL until a server has answered. */
    struct kept_body *kept_body;              /* May be NULL. */
    int64_t bytes_per_second; /* If not zero, an upstream's choice in place of the scope's. */
    bool outlives_client;     /* The handler is to go on if the client leaves. */

    /* The response. respond_reset() drops all of this. */
    struct response response;
    struct body *response_body;    /* NULL when none is to be sent. */
    const struct fields *trailers; /* May be set up to the body's last pull. */
    struct producer *producer;     /* May be NULL. */
    struct served_file served;
    bool is_built_in_page;
    bool is_upstreams; /* A gateway has set the response. */
    /*
     * The response accepts an upgrade, a CONNECT or a WebTransport session, so the exchange lasts
     * for as long as both sides talk. Its two bodies then have no limits and no framing.
     */
    bool is_tunnel;
    bool is_duplex; /* Both bodies are streams of messages, as in gRPC, and neither is to wait. */
    /* For a tunnel on HTTP/1, in place of bodies: the driver takes this connection, and relays. */
    struct upstream_connection **switched;

    struct outcome outcome;
};

/* `storage` is the arena's first memory. The exchange holds the lease until it ends. */
void exchange_begin(struct exchange *exchange, const struct session *session, struct task *task,
                    void *storage, size_t storage_size);
/* May be called at any point. Whatever the exchange was waiting for is cancelled. */
void exchange_end(struct exchange *exchange);

/* Large enough that a usual request and its response need no allocation of their own. */
enum {
    EXCHANGE_STORAGE = 3072
};

static inline struct loop *exchange_loop(const struct exchange *exchange) {
    return exchange->session.services->loop;
}

static inline const struct settings *exchange_settings(const struct exchange *exchange) {
    return &exchange->scope->settings;
}

/* A module's settings for the exchange's scope. `module` is a MODULE_* number. */
static inline const void *exchange_module_settings(const struct exchange *exchange, int module) {
    return exchange->scope->module_settings[module];
}

/* A module's state for this request. NULL until exchange_new_state(). */
void *exchange_state(const struct exchange *exchange, int module);
/* Zeroed, in the arena. `release` may be NULL, or is called when the exchange ends. */
MUST_USE void *exchange_new_state(struct exchange *exchange, int module, size_t size,
                                  void (*release)(void *state));

static inline bool exchange_is_producing(const struct exchange *exchange) {
    return exchange->producer && exchange->producer->advance;
}

/* An explained request has had no handshake, and one that outlives its client has lost its TLS. */
static inline bool exchange_is_secure(const struct exchange *exchange) {
    bool lacks_connection = exchange->explaining || exchange->presence >= PRESENCE_ENDED;
    return exchange->session.tls || (lacks_connection && exchange->session.binding->tls);
}

static inline struct text exchange_scheme(const struct exchange *exchange) {
    return exchange_is_secure(exchange) ? TEXT("https") : TEXT("http");
}

/* Whose share of a budget to use. A trusted proxy that names no client stands for many. */
static inline struct address exchange_budget_client(const struct exchange *exchange) {
    bool is_many = exchange->sender_is_trusted &&
                   address_equal(&exchange->session.client, session_sender(&exchange->session));
    return is_many ? (struct address){.family = ADDRESS_NONE} : exchange->session.client;
}

/* Gives GET for a WebSocket's CONNECT, so that one rule matches WebSockets on every version. */
static inline struct text exchange_method(const struct exchange *exchange) {
    const struct request *request = &exchange->request;
    bool opens_websocket = request->method == METHOD_CONNECT && request->version >= HTTP_2 &&
                           text_equal_caseless(request->upgrade, TEXT("websocket"));
    return opens_websocket ? TEXT("GET") : request->method_name;
}

/* The length of the request's body, which is zero after a redirect has withheld the body. */
static inline uint64_t exchange_body_length(const struct exchange *exchange) {
    return exchange->body_is_withheld ? 0 : exchange->request.body_length;
}

/* Pulls within the body limit. In a tunnel, the body is all that the client goes on to send. */
MUST_USE enum body_status exchange_pull_request(struct exchange *exchange, size_t limit,
                                                struct slice *slice);
/* Logs an error if the body is too large. */
bool exchange_body_is_too_large(const struct exchange *exchange, uint64_t length);

/* Reads what has come of an unwanted upstream response, so that its connection can be reused. */
void exchange_drain_response(struct exchange *exchange);

/* Logs a line that names the client and the request. */
PRINTF_LIKE(3, 4)
void exchange_log(const struct exchange *exchange, int level, const char *format, ...);

/* Tells of a step, if the request is being explained. `kind` is an EDGE_STEP_* value. */
#define EXPLAIN(exchange, kind, origin, ...) \
    ((exchange)->explaining ? exchange_explain(exchange, kind, origin, __VA_ARGS__) : (void)0)
PRINTF_LIKE(4, 5)
void exchange_explain(const struct exchange *exchange, int kind, const edge_origin *origin,
                      const char *format, ...);
