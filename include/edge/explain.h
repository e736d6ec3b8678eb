/* Finding out where a request would go, without serving it. */
#ifndef EDGE_EXPLAIN_H
#define EDGE_EXPLAIN_H

#include "common.h"

#ifdef __cplusplus
extern "C" {
#endif

enum {
    EDGE_STEP_SITE = 1,
    EDGE_STEP_LOCATION,
    EDGE_STEP_RULE,    /* A rewrite that matched, a condition, or a variable that was set. */
    EDGE_STEP_GUARD,   /* Or a hook. It isn't run: what follows is for a request that it lets in. */
    EDGE_STEP_HANDLER, /* Fixed replies and files are followed through; others are the end. */
    EDGE_STEP_ERROR_PAGE, /* The request is sent on to one. */
    EDGE_STEP_RESPONSE,   /* The status, where the configuration and the files decide it. */
    EDGE_STEP_FILTER,     /* What else will be done with the request, or with its response. */
    EDGE_STEP_CACHE,      /* Whether the request would be cached, under which key, and why not. */
};

typedef struct edge_step {
    size_t size;
    const edge_origin *origin; /* Of the call behind it; NULL if that had none, or there is none. */
    const char *message;       /* One line, for people. */
    const void *reserved;
    int64_t kind; /* An EDGE_STEP_* value. */
} edge_step;

/* The step is valid during the call. */
typedef void edge_step_sink(void *user, const edge_step *step);

typedef struct edge_explain_options {
    size_t size;
    const edge_origin *origin;
    /*
     * Required. Its scheme and port choose the listener; "ws" and "wss" ask for a WebSocket. "tcp"
     * and "udp" are for relays, with a host that stands for the name in a TLS or QUIC hello.
     */
    const char *url;
    const char *method;         /* Default "GET". */
    const char *const *headers; /* Each like "Accept: text/html". */
    const char *client;         /* An IP address. Default "127.0.0.1". */
    edge_step_sink *on_step;    /* Required. */
    void *user;
} edge_explain_options;

#define EDGE_EXPLAIN(...) EDGE_OPTIONS(edge_explain_options, __VA_ARGS__)

/*
 * Routes a request as a server with this configuration would, and tells of each step. It looks at
 * files, but binds nothing, asks no upstream and calls no handler or hook. As with edge_check(),
 * the server must not be running, and a failure doesn't keep it from starting.
 */
EDGE_API int edge_explain(edge_server *server, const edge_explain_options *options);

#ifdef __cplusplus
}
#endif

#endif
