/*
 * An HTTP client that shares the proxy's connection pools and its resolver. It follows the rules of
 * timers in application.h: a fetch can be asked for on any thread, and its callbacks run on the
 * first worker.
 */
#ifndef EDGE_FETCH_H
#define EDGE_FETCH_H

#include "application.h"

#ifdef __cplusplus
extern "C" {
#endif

/* It is valid during the callback. */
typedef struct edge_fetch_response {
    size_t size;
    const char *error;          /* NULL if the whole response has arrived, whatever its status. */
    const char *const *headers; /* A name, its value, the next name, and so on up to a NULL. */
    const char *body;           /* A NUL follows it. Empty with `on_body`, and after an error. */
    int64_t length;
    int64_t status; /* Zero in the final callback after an error. */
    /*
     * EDGE_OK; EDGE_ERROR_TIMEOUT; EDGE_ERROR_CLOSED if it was cancelled or the server has stopped;
     * EDGE_ERROR_FULL for a body that is too large; EDGE_ERROR_MEMORY; or else EDGE_ERROR_SYSTEM.
     */
    int64_t result;
} edge_fetch_response;

typedef void edge_fetch_callback(void *user, const edge_fetch_response *response);
typedef void edge_fetch_body_callback(void *user, const edge_fetch_response *head,
                                      const edge_chunk *chunk);

typedef struct edge_fetch_options {
    size_t size;
    /* http:// or https://, percent-encoded. The host may be the name of one of the upstreams. */
    const char *url;
    const char *method;         /* Default GET, or POST with a body. */
    const char *const *headers; /* Names and values in turn. Content-Length is the library's. */
    const char *text; /* The body, which is copied: a C string, or `bytes` and `length`. */
    const void *bytes;
    /* PEM text: the CAs to trust in place of the system's, or the server's self-signed certificate.
     */
    const char *trusted;
    const char *certificate; /* PEM text, for a server that asks for a client's certificate. */
    const char *key;
    edge_fetch_callback
        *on_response; /* Required. It is the final callback, and comes exactly once. */
    edge_fetch_body_callback *on_body; /* Takes the body in pieces, however long it is. */
    void *user;
    int64_t *id; /* If not NULL, it gets a number for edge_cancel() before any callback comes. */
    const void *reserved;
    int64_t length;
    /* For the whole fetch. With `on_body`, it starts again at each piece. Default 30 s. */
    int64_t timeout_ms;
    int64_t body_bytes; /* The largest body to take whole. Default 1 MiB. */
} edge_fetch_options;

#define EDGE_FETCH(...) EDGE_OPTIONS(edge_fetch_options, __VA_ARGS__)

/*
 * Sends a request over HTTP/1.1. An https server's certificate is always verified. A redirect is a
 * response like any other. With 1,000 fetches under way it gives EDGE_ERROR_FULL. If it fails no
 * callback comes, and for EDGE_ERROR_INVALID edge_server_error() says why.
 */
EDGE_API int edge_fetch(edge_server *server, const edge_fetch_options *options);

/* The first header of that name, in any case, or NULL. */
EDGE_API const char *edge_fetch_header(const edge_fetch_response *response, const char *name);

#ifdef __cplusplus
}
#endif

#endif
