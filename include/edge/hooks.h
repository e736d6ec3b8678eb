/*
 * Hooks, for scripting what the server does with a request. Each call of one gets a handle of its
 * own, which follows the rules in handler.h, so it can answer at once, or later from any thread.
 *
 * A hook lets the request go on with edge_request_proceed(), or refuses it with edge_respond() or
 * edge_request_abort(). Hooks fail closed: one that takes too long gives the client 504, one that
 * lets go without an answer 500, and so does one that proceeds after a change of its has failed.
 * Those get the built-in page, since an error page could lead past the hook. A refusal can get one.
 */
#ifndef EDGE_HOOKS_H
#define EDGE_HOOKS_H

#include "handler.h"

#ifdef __cplusplus
extern "C" {
#endif

enum {
    /*
     * The site is known; rewrites, locations and guards are yet to come, and see its changes. For
     * the server's scope or a site.
     */
    EDGE_HOOK_ARRIVAL = 1,
    /*
     * The guards have let the request in. It runs whenever they do, so again in each location that
     * the request is sent on to. Like them, it isn't for a condition's scope.
     */
    EDGE_HOOK_ACCESS,
    /*
     * There is a response, which is yet to be compressed and given the scope's added headers. This
     * stage's hooks and the next's are those of the scope that the request ends in, which may be an
     * error page's. One that replaces the response is the last to see it.
     */
    EDGE_HOOK_RESPONSE,
    /* The request is over and takes no answer. Its variables are those that an access log has. */
    EDGE_HOOK_FINISH,
};

typedef struct edge_hook_options {
    size_t size;
    const edge_origin *origin;
    edge_request_callback *on_request; /* Required. */
    edge_end_callback *on_end;         /* Exactly once for each `on_request`, and last. */
    void *user;
    const void *reserved;
    int64_t stage;      /* An EDGE_HOOK_* value. Default EDGE_HOOK_ACCESS. */
    int64_t timeout_ms; /* Default 10 s. */
    /*
     * An access hook with this is called once the body is whole, and can read it as a handler does.
     * The location still gets all of it. A longer body gets 413. Default: the hook sees no body.
     */
    int64_t body_bytes;
} edge_hook_options;

#define EDGE_HOOK(...) EDGE_OPTIONS(edge_hook_options, __VA_ARGS__)

/*
 * A scope keeps all the hooks that it inherits, and runs its own after them, in order. An auth
 * request meets none.
 *
 * A relay takes EDGE_HOOK_ACCESS and EDGE_HOOK_FINISH, for each TCP connection or UDP flow, once
 * any hello has been read. The handle has the client, the hello's name as its host, and the relay's
 * variables. edge_request_set_upstream() picks the server, and a response only closes the client.
 */
EDGE_API int edge_hook_add(edge_scope *scope, const edge_hook_options *options);

/* Lets the request go on, with the changes that have been asked for. */
EDGE_API int edge_request_proceed(edge_request *request);

/*
 * Changes. They take effect in order when the hook proceeds, and what its handle reads stays as it
 * was. Setting a header replaces all of that name, and a NULL value removes them. Those that
 * edge_respond() refuses can't be changed, and neither can Host.
 */

/* Before there is a response. The proxy's own X-Forwarded-* and X-Real-IP still replace these. */
EDGE_API int edge_request_set_header(edge_request *request, const char *name, const char *value);

/*
 * Before there is a response: has the location's proxy use this server and no other. It is an IP
 * address and a port, as in "10.0.0.7:9000" or "[::1]:9000", and need not be in the upstream. It
 * doesn't hold where an error page or X-Accel-Redirect then sends the request from that location.
 */
EDGE_API int edge_request_set_upstream(edge_request *request, const char *address);

/* One that edge_variable_add() has declared. Templates take the value as it is, unencoded. */
EDGE_API int edge_request_set_variable(edge_request *request, const char *name, const char *value);

/* At EDGE_HOOK_RESPONSE. */
EDGE_API int edge_response_set_header(edge_request *request, const char *name, const char *value);
EDGE_API int edge_response_add_header(edge_request *request, const char *name, const char *value);

/* At EDGE_HOOK_RESPONSE and EDGE_HOOK_FINISH; before those, zero, NULL and an empty list. */
EDGE_API int edge_response_status(edge_request *request);
EDGE_API const char *edge_response_header(edge_request *request, const char *name);
EDGE_API const char *const *edge_response_headers(edge_request *request);

/*
 * Returns a variable's value, which is copied, or NULL for an empty one. The handle can only be
 * read, and only during the call.
 */
typedef const char *edge_variable_callback(void *user, edge_request *request);

typedef struct edge_variable_options {
    size_t size;
    const edge_origin *origin;
    const char *name; /* Without the "$": letters, digits and "_". */
    const void *reserved;
    edge_switch for_relays; /* It is for relays, which have variables of their own. Default off. */
    edge_variable_callback *get; /* Called once for a request, when the value is first needed. */
    void *user;
} edge_variable_options;

#define EDGE_VARIABLE(...) EDGE_OPTIONS(edge_variable_options, __VA_ARGS__)

/*
 * Declares a variable for any template. Without `get` it is empty until a hook sets it. It may say
 * who the client is, so a cached location that sends it upstream has entries for each value.
 */
EDGE_API int edge_variable_add(edge_server *server, const edge_variable_options *options);

typedef struct edge_handshake edge_handshake;

typedef void edge_handshake_callback(void *user, edge_handshake *handshake);
/* EDGE_OK if your answer was used; else EDGE_ERROR_TIMEOUT or EDGE_ERROR_CLOSED. */
typedef void edge_handshake_end_callback(void *user, edge_handshake *handshake, int result);

typedef struct edge_certificate_hook_options {
    size_t size;
    const edge_origin *origin;
    edge_handshake_callback *on_handshake; /* Required. */
    edge_handshake_end_callback *on_end;   /* Exactly once for each `on_handshake`, and last. */
    void *user;
    const void *reserved;
    int64_t timeout_ms; /* With no answer by then, the handshake is refused. Default 5 s. */
    /* Names whose certificates are kept, or EDGE_OFF. A reload drops them. Default 1000. */
    int64_t cache_entries;
    int64_t cache_ms; /* For how long. Default 10 minutes. */
} edge_certificate_hook_options;

#define EDGE_CERTIFICATE_HOOK(...) EDGE_OPTIONS(edge_certificate_hook_options, __VA_ARGS__)

/*
 * Asks the host about each handshake, over TCP or QUIC, whose name leads to this site; a listener's
 * default site gets all unknown names. The site's other TLS settings apply, and it needs no
 * certificate of its own unless it verifies clients.
 */
EDGE_API int edge_certificate_hook(edge_scope *site, const edge_certificate_hook_options *options);

/* It holds on to its configuration, so the last release may be what calls that one's `cleanup`. */
EDGE_API edge_handshake *edge_handshake_retain(edge_handshake *handshake);
EDGE_API void edge_handshake_release(edge_handshake *handshake);

/* The client's own choice of visible ASCII, "/" and ".." too, in lower case; "" without SNI. */
EDGE_API const char *edge_handshake_name(edge_handshake *handshake);

typedef struct edge_certificate {
    size_t size;
    const char *certificate; /* PEM text: the certificate, then its chain. */
    const char *key;         /* PEM text. */
    const void *reserved;
} edge_certificate;

#define EDGE_CERTIFICATE(...) EDGE_OPTIONS(edge_certificate, __VA_ARGS__)

/* The three answers. The first parses on the calling thread, and is no answer if that fails. */
EDGE_API int edge_handshake_supply(edge_handshake *handshake, const edge_certificate *certificate);
EDGE_API int edge_handshake_proceed(edge_handshake *handshake); /* With the site's own, if any. */
EDGE_API int edge_handshake_refuse(edge_handshake *handshake);

/* What was wrong with the first certificate that couldn't be used, or "". */
EDGE_API const char *edge_handshake_error(edge_handshake *handshake);

#ifdef __cplusplus
}
#endif

#endif
