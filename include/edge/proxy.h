/* The reverse proxy. upstream.h has the servers behind it. */
#ifndef EDGE_PROXY_H
#define EDGE_PROXY_H

#include "common.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct edge_proxy_pass_options {
    size_t size;
    const edge_origin *origin;
    /*
     * "http://" or "https://"; an upstream's name, "host:port" or "unix:/path:"; perhaps a URI.
     * With no URI the request's target is passed on. A plain URI replaces the location's prefix.
     * One with variables is a template for the whole path and query.
     */
    const char *url;
    const void *reserved;
} edge_proxy_pass_options;

#define EDGE_PROXY_PASS(...) EDGE_OPTIONS(edge_proxy_pass_options, __VA_ARGS__)

/* Makes the proxy this location's handler. Nested locations don't inherit it. */
EDGE_API int edge_proxy_pass(edge_scope *location, const edge_proxy_pass_options *options);

/* What moves a request on to the next server, if nothing was sent or it is safe to send again. */
enum {
    EDGE_RETRY_ERROR = 1 << 0, /* In connecting, sending, or reading the head. */
    EDGE_RETRY_TIMEOUT = 1 << 1,
    EDGE_RETRY_INVALID_HEAD = 1 << 2,
    EDGE_RETRY_403 = 1 << 3,
    EDGE_RETRY_404 = 1 << 4,
    EDGE_RETRY_429 = 1 << 5, /* This status and those below then count as the server's failures. */
    EDGE_RETRY_500 = 1 << 6,
    EDGE_RETRY_502 = 1 << 7,
    EDGE_RETRY_503 = 1 << 8,
    EDGE_RETRY_504 = 1 << 9,
    EDGE_RETRY_NON_IDEMPOTENT = 1 << 10, /* Take it that a POST, too, is safe to send twice. */
};

typedef struct edge_proxy_options {
    size_t size;
    const edge_origin *origin;
    int64_t connect_timeout_ms; /* Default 5 s. */
    int64_t send_timeout_ms;    /* With no byte of the request taken. Default 60 s. */
    int64_t read_timeout_ms;    /* With no byte of the response. Default 60 s. */
    edge_switch preserve_host;  /* Off: send the URL's host, not the client's. Default on. */
    int64_t retry_on; /* EDGE_RETRY_* values, or-ed, or EDGE_OFF. Default: errors and timeouts. */
    int64_t retry_tries; /* Servers to try, the first included. Default EDGE_OFF: all, up to 16. */
    int64_t retry_timeout_ms;      /* No other server is tried after this long. Default EDGE_OFF. */
    edge_switch pass_request_body; /* Off: the upstream gets only the head. Default on. */
} edge_proxy_options;

#define EDGE_PROXY(...) EDGE_OPTIONS(edge_proxy_options, __VA_ARGS__)

EDGE_API int edge_set_proxy(edge_scope *scope, const edge_proxy_options *options);

typedef struct edge_proxy_header_options {
    size_t size;
    const edge_origin *origin;
    const char *name;
    const char *value; /* A template. If it comes to nothing, the header is left out. */
} edge_proxy_header_options;

#define EDGE_PROXY_HEADER(...) EDGE_OPTIONS(edge_proxy_header_options, __VA_ARGS__)

/*
 * Sets a header on proxied requests, in place of the client's and of those that the proxy adds:
 * Host, X-Forwarded-For, X-Forwarded-Proto, X-Forwarded-Host and X-Real-IP. It can't change how
 * a request is framed. A scope that sets any inherits none.
 */
EDGE_API int edge_proxy_header_add(edge_scope *scope, const edge_proxy_header_options *options);

#ifdef __cplusplus
}
#endif

#endif
