/* The reverse proxy, and the groups of servers that it balances over. */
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
     * "http://" and then an upstream's name, "host:port" or "unix:/path:"; then perhaps a URI.
     * With no URI the request's target is passed on. A plain URI replaces the location's prefix.
     * One with variables is a template for the whole path and query.
     */
    const char *url;
    const void *reserved;
} edge_proxy_pass_options;

#define EDGE_PROXY_PASS(...) EDGE_OPTIONS(edge_proxy_pass_options, __VA_ARGS__)

/* Makes the proxy this location's handler. Nested locations don't inherit it. */
EDGE_API int edge_proxy_pass(edge_scope *location, const edge_proxy_pass_options *options);

typedef struct edge_proxy_options {
    size_t size;
    const edge_origin *origin;
    int64_t connect_timeout_ms; /* Default 5 s. */
    int64_t send_timeout_ms;    /* With no byte of the request taken. Default 60 s. */
    int64_t read_timeout_ms;    /* With no byte of the response. Default 60 s. */
    edge_switch preserve_host;  /* Off: send the URL's host, not the client's. Default on. */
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

typedef struct edge_upstream_options {
    size_t size;
    const edge_origin *origin;
    const char *name;
    const char *const *servers; /* A shorthand for edge_upstream_server_add(). */
} edge_upstream_options;

#define EDGE_UPSTREAM(...) EDGE_OPTIONS(edge_upstream_options, __VA_ARGS__)

/* Adds a named group of servers, which take requests in turn. */
EDGE_API edge_scope *edge_upstream_add(edge_server *server, const edge_upstream_options *options);

typedef struct edge_upstream_server_options {
    size_t size;
    const edge_origin *origin;
    const char *address; /* "host:port" or "unix:/path". Without a port: 80. */
    const void *reserved;
} edge_upstream_server_options;

#define EDGE_UPSTREAM_SERVER(...) EDGE_OPTIONS(edge_upstream_server_options, __VA_ARGS__)

EDGE_API int edge_upstream_server_add(edge_scope *upstream,
                                      const edge_upstream_server_options *options);

typedef struct edge_pool_options {
    size_t size;
    const edge_origin *origin;
    int64_t idle_connections; /* Kept for each server and worker, or EDGE_OFF. Default 32. */
    int64_t idle_timeout_ms;  /* Default 60 s. */
} edge_pool_options;

#define EDGE_POOL(...) EDGE_OPTIONS(edge_pool_options, __VA_ARGS__)

/* For one upstream, or on the server's scope for all, those that URLs name included. */
EDGE_API int edge_set_pool(edge_scope *scope, const edge_pool_options *options);

#ifdef __cplusplus
}
#endif

#endif
