/*
 * gRPC servers. They are balanced and retried as the proxy's upstreams are, with settings and
 * headers of their own. Calls are never buffered, and many share one HTTP/2 connection.
 */
#ifndef EDGE_GRPC_H
#define EDGE_GRPC_H

#include "proxy.h"
#include "upstream.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct edge_grpc_pass_options {
    size_t size;
    const edge_origin *origin;
    /*
     * An upstream's name, "host:port" or "unix:/path". It may start with "grpc://", or with
     * "grpcs://" for TLS. It may be a template, which can come to a socket only by way of an
     * upstream's name.
     */
    const char *address;
    const void *reserved;
} edge_grpc_pass_options;

#define EDGE_GRPC_PASS(...) EDGE_OPTIONS(edge_grpc_pass_options, __VA_ARGS__)

/*
 * Makes the gRPC server this location's handler. Nested locations don't inherit it. Once any
 * location has one, the server's own errors reach gRPC clients as a grpc-status.
 */
EDGE_API int edge_grpc_pass(edge_scope *location, const edge_grpc_pass_options *options);

/*
 * As edge_set_proxy(). It refuses `method`, `body`, `http_version`, `pass_trailers`,
 * `unmap_redirects`, `chunk_requests`, and turning on `collect_body` or `buffer_response`.
 */
EDGE_API int edge_set_grpc_proxy(edge_scope *scope, const edge_proxy_options *options);
/* As edge_proxy_header_add(). A header is the call's metadata, and Host is its :authority. */
EDGE_API int edge_grpc_header_add(edge_scope *scope, const edge_proxy_header_options *options);
/* As edge_set_proxy_tls(), for "grpcs://". */
EDGE_API int edge_set_grpc_tls(edge_scope *scope, const edge_proxy_tls_options *options);

#ifdef __cplusplus
}
#endif

#endif
