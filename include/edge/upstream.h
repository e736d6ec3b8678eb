/* Upstreams: groups of servers, how requests are spread over them, and how they are reached. */
#ifndef EDGE_UPSTREAM_H
#define EDGE_UPSTREAM_H

#include "common.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct edge_upstream_options {
    size_t size;
    const edge_origin *origin;
    const char *name;
    const char *const *servers; /* A shorthand for edge_upstream_server_add(). */

    /*
     * Only relays can name it, so it may share its name with one for HTTP; and its health checks
     * only connect. Default off, and relays can name it too.
     */
    edge_switch for_relays;
    edge_switch may_be_empty; /* Its servers are to come by edge_upstream_join(). Default off. */
} edge_upstream_options;

#define EDGE_UPSTREAM(...) EDGE_OPTIONS(edge_upstream_options, __VA_ARGS__)

/* Adds a named group of servers. A proxy's URL that names none makes one of its own. */
EDGE_API edge_scope *edge_upstream_add(edge_server *server, const edge_upstream_options *options);

typedef struct edge_upstream_server_options {
    size_t size;
    const edge_origin *origin;
    /* "host:port" or "unix:/path". Without a port: 80. A name stands for each of its addresses. */
    const char *address;
    const char *quic_id;     /* In hexadecimal, for edge_set_quic_routing(). */
    int64_t weight;          /* Its share of the requests. Default 1. */
    int64_t max_fails;       /* Or EDGE_OFF. Default: as edge_set_failover() says. */
    int64_t fail_timeout_ms; /* How long it then stays down. Default 10 s. */
    edge_switch backup;      /* It is used only when no other can be. */
    edge_switch down;        /* It is never used, but keeps its place among hashed servers. */
    /* Its name in sticky cookies and routes. Default: the MD5 of its address and port, in hex. */
    const char *route;
    /*
     * The servers are those of the SRV records for this service, such as "http" for "_http._tcp",
     * at the name in `address`, which then has no port. Records of a lower priority give backups.
     */
    const char *service;
    int64_t
        max_connections; /* Requests and tunnels at once, over all workers. Default: no limit. */
    /* After it has been out of service or has joined, its share grows from zero over this time. */
    int64_t slow_start_ms;
    edge_switch drain; /* It gets only the requests that edge_set_sticky() binds to it. */
} edge_upstream_server_options;

#define EDGE_UPSTREAM_SERVER(...) EDGE_OPTIONS(edge_upstream_server_options, __VA_ARGS__)

EDGE_API int edge_upstream_server_add(edge_scope *upstream,
                                      const edge_upstream_server_options *options);

/*
 * These four change a running server's upstream, which is given by name. They are safe from any
 * thread and from callbacks, and hold for every request that begins afterwards, across reloads,
 * until the run ends. Addresses are IP addresses with a port. Requests under way always finish;
 * the metric edge_upstream_requests_active counts them. An error is logged, and doesn't stick.
 * In a fleet, enabling and draining outside a callback wait up to 3 s for the store. They give
 * EDGE_NOT_SHARED if it doesn't have the change yet.
 */

/* Adds a server, or takes a drained or removed one back. A configured one keeps its options. */
EDGE_API int edge_upstream_join(edge_server *server, const char *upstream,
                                const edge_upstream_server_options *options);
/* Takes back a drained or removed server, as it was. It adds none. */
EDGE_API int edge_upstream_enable(edge_server *server, const char *upstream, const char *address);
/* It gets no more requests, but keeps its health checks and its place among hashed servers. */
EDGE_API int edge_upstream_drain(edge_server *server, const char *upstream, const char *address);
/* One that joined is forgotten. A configured one gets neither requests nor health checks. */
EDGE_API int edge_upstream_remove(edge_server *server, const char *upstream, const char *address);

enum {
    EDGE_BALANCE_ROUND_ROBIN = 1,
    EDGE_BALANCE_LEAST_CONNECTIONS, /* The fewest requests under way for its weight. */
    EDGE_BALANCE_IP_HASH,           /* By the client's IPv4 /24, or its whole IPv6 address. */
    EDGE_BALANCE_HASH,              /* By `key`. */
    EDGE_BALANCE_CONSISTENT_HASH,   /* By `key`; adding or removing a server moves few keys. */
    EDGE_BALANCE_RANDOM,            /* At random, in proportion to the weights. */
    EDGE_BALANCE_RANDOM_TWO,        /* The less busy of two that are picked that way. */
};

typedef struct edge_balance_options {
    size_t size;
    const edge_origin *origin;
    const char *key; /* A template. A request whose key is empty goes round robin. */
    const void *reserved;
    int64_t method; /* An EDGE_BALANCE_* value. Default EDGE_BALANCE_ROUND_ROBIN. */
} edge_balance_options;

#define EDGE_BALANCE(...) EDGE_OPTIONS(edge_balance_options, __VA_ARGS__)

EDGE_API int edge_set_balance(edge_scope *upstream, const edge_balance_options *options);

enum {
    EDGE_CHECK_HTTP = 1, /* A GET, in the HTTP version that the upstream's locations use. */
    EDGE_CHECK_GRPC,     /* A call of grpc.health.v1.Health/Check, which must say SERVING. */
};

typedef struct edge_health_check_options {
    size_t size;
    const edge_origin *origin;
    const char *uri;      /* Default "/". */
    const char *host;     /* The Host header. Default: the server's address, as it was written. */
    int64_t interval_ms;  /* Default 5 s. */
    int64_t timeout_ms;   /* For connecting and the response's head. Default 2 s. */
    int64_t passes;       /* In a row, to be used again. Default 2. */
    int64_t fails;        /* In a row, to be left out. Default 3. */
    int64_t least_status; /* The range that passes. Default 200 to 399. */
    int64_t most_status;
    edge_switch connect_only; /* Pass on connecting, and send nothing. Default off. */
    int64_t type;             /* An EDGE_CHECK_* value. Default EDGE_CHECK_HTTP. */
    int64_t grpc_status; /* An error that passes too, such as 12 if there is no health service. */
    const char *grpc_service; /* Default: the server as a whole. */
    const void *reserved;
} edge_health_check_options;

#define EDGE_HEALTH_CHECK(...) EDGE_OPTIONS(edge_health_check_options, __VA_ARGS__)

/* Has each of the upstream's servers probed, once an interval whatever the number of workers. */
EDGE_API int edge_set_health_check(edge_scope *upstream, const edge_health_check_options *options);

typedef struct edge_failover_options {
    size_t size;
    const edge_origin *origin;
    int64_t max_fails; /* Failures that mark a server down, or EDGE_OFF. Default 3. */
    /* Off: a success clears the count only once `fail_timeout_ms` has passed. Default on. */
    edge_switch in_a_row;
} edge_failover_options;

#define EDGE_FAILOVER(...) EDGE_OPTIONS(edge_failover_options, __VA_ARGS__)

/* For an upstream, or on the server's scope for all of them, those that a URL implies too. */
EDGE_API int edge_set_failover(edge_scope *scope, const edge_failover_options *options);

typedef struct edge_pool_options {
    size_t size;
    const edge_origin *origin;
    int64_t idle_connections; /* Kept for each server and worker, or EDGE_OFF. Default 32. */
    int64_t idle_timeout_ms;  /* Less if the server's Keep-Alive header says so. Default 60 s. */
    int64_t requests_per_connection; /* It is then closed. Default EDGE_OFF, for no limit. */
    int64_t lifetime_ms; /* It then gets no more requests, or EDGE_OFF. Default one hour. */
} edge_pool_options;

#define EDGE_POOL(...) EDGE_OPTIONS(edge_pool_options, __VA_ARGS__)

/* For one upstream, or on the server's scope for all. */
EDGE_API int edge_set_pool(edge_scope *scope, const edge_pool_options *options);

typedef struct edge_proxy_tls_options {
    size_t size;
    const edge_origin *origin;
    const char
        *trusted; /* A PEM file of root CAs, or of self-signed servers. Default: the system's. */
    /* A template for the name that is asked for and verified. Default: each server's host. */
    const char *name;
    const char *certificate; /* PEM files, for an upstream that asks who we are. */
    const char *key;
    int64_t versions;    /* EDGE_TLS_* values, or-ed. Default: both. */
    edge_switch verify;  /* The chain, and the name or IP address. Default on. */
    edge_switch resume;  /* Resume sessions. Default on. */
    const char *ciphers; /* These two are as in edge_tls_options. */
    const char *password_file;
    /* A PEM file of revocation lists: a current one from each CA in a server's chain. */
    const char *crl;
    const char *suites; /* For TLS 1.3, as in edge_tls_options. */
    /* The most intermediate CAs in that chain, or EDGE_OFF for none. Default and limit 10. */
    int64_t verify_depth;
    edge_switch send_name; /* As SNI. The name is verified either way. Default on. */
} edge_proxy_tls_options;

#define EDGE_PROXY_TLS(...) EDGE_OPTIONS(edge_proxy_tls_options, __VA_ARGS__)

/* For "https://" URLs. What an upstream sets wins over what the location that uses it does. */
EDGE_API int edge_set_proxy_tls(edge_scope *scope, const edge_proxy_tls_options *options);

typedef struct edge_resolver_options {
    size_t size;
    const edge_origin *origin;
    const char *const *servers; /* Up to 8 IPs, with ports if not 53. Default: the system's. */
    const void *reserved;
    int64_t timeout_ms; /* For one name. Default 5 s. */
    int64_t valid_ms;   /* How long an answer is used. Default: its TTL, and 1 s at least. */
    edge_switch ipv4;   /* Default on. */
    edge_switch ipv6;   /* Default on. */
} edge_resolver_options;

#define EDGE_RESOLVER(...) EDGE_OPTIONS(edge_resolver_options, __VA_ARGS__)

/* How upstream servers' names are looked up, which happens while the server runs. */
EDGE_API int edge_set_resolver(edge_scope *scope, const edge_resolver_options *options);

/* Session affinity: keeping each client with the upstream server that has its state. */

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
