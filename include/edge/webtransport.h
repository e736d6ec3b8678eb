/* WebTransport over HTTP/3: relaying sessions to an upstream. */
#ifndef EDGE_WEBTRANSPORT_H
#define EDGE_WEBTRANSPORT_H

#include "common.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct edge_webtransport_access_options {
    size_t size;
    const edge_origin *origin;
    /*
     * The pages that may open sessions, as in "https://game.example:8443"; others get 403. "none"
     * admits clients that send no Origin, which no browser does. Default "*": any.
     */
    const char *const *origins;
    const void *reserved;
} edge_webtransport_access_options;

#define EDGE_WEBTRANSPORT_ACCESS(...) EDGE_OPTIONS(edge_webtransport_access_options, __VA_ARGS__)

EDGE_API int edge_set_webtransport_access(edge_scope *scope,
                                          const edge_webtransport_access_options *options);

typedef struct edge_webtransport_pass_options {
    size_t size;
    const edge_origin *origin;
    const char *url; /* As in edge_proxy_pass(), with "https://" and not a Unix socket. */
    const void *reserved;
} edge_webtransport_pass_options;

#define EDGE_WEBTRANSPORT_PASS(...) EDGE_OPTIONS(edge_webtransport_pass_options, __VA_ARGS__)

/*
 * Opens each of this location's sessions again on an HTTP/3 upstream, and relays between the two.
 * The proxy's headers, TLS settings, timeouts and retries apply. Other requests get 405.
 */
EDGE_API int edge_webtransport_pass(edge_scope *location,
                                    const edge_webtransport_pass_options *options);

#ifdef __cplusplus
}
#endif

#endif
