/* Session affinity: keeping each client with the upstream server that has its state. */
#ifndef EDGE_STICKY_H
#define EDGE_STICKY_H

#include "common.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Set exactly one of `cookie`, `routes` and `lookup`. */
typedef struct edge_sticky_options {
    size_t size;
    const edge_origin *origin;

    /* The name of a cookie that each response sets to its server's `route`. */
    const char *cookie;
    const char *domain; /* Its attributes. Each is left out by default. These two are templates. */
    const char *same_site;
    const char *path;
    int64_t lifetime_ms; /* Or EDGE_OFF for ten years. */
    edge_switch http_only;
    edge_switch secure;

    /* Templates, of which the first that isn't empty is a server's `route`. Relays can use this. */
    const char *const *routes;

    /* Learning: templates for the session's ID in a request, and for a new one in a response. */
    const char *const *lookup;
    const char *const *create;
    const char *zone; /* Upstreams that name the same zone share sessions. Default: its own name. */
    int64_t sessions; /* How many to remember. Default 4096. */
    int64_t timeout_ms; /* An unused session is forgotten after this long. Default 10 minutes. */
} edge_sticky_options;

#define EDGE_STICKY(...) EDGE_OPTIONS(edge_sticky_options, __VA_ARGS__)

/* A request that is bound to no server, or to one that can't be used, is balanced as usual. */
EDGE_API int edge_set_sticky(edge_scope *upstream, const edge_sticky_options *options);

#ifdef __cplusplus
}
#endif

#endif
