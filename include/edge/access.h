/*
 * Who may ask, and how often. A request meets its location's guards in this order: rate limits,
 * concurrency limits, IP rules, the client certificate, Basic auth, the auth request. It meets
 * them again in each location that it is sent on to, and is counted once in each zone.
 */
#ifndef EDGE_ACCESS_H
#define EDGE_ACCESS_H

#include "common.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct edge_access_options {
    size_t size;
    const edge_origin *origin;
    /* One of an `allow` rule, Basic auth and the auth request is enough. Default off. */
    edge_switch satisfy_any;
    /*
     * 403 without a verified client certificate, whatever `satisfy_any` says. By default that is so
     * only for plain HTTP to a site whose TLS listener requires one, redirects aside.
     */
    edge_switch require_client_cert;
    int64_t rate_status;        /* For a request over a rate limit. Default 429. */
    int64_t rate_log_level;     /* For logging that. Default EDGE_LOG_INFO. */
    edge_switch rate_dry_run;   /* Count and log, but neither refuse nor delay. Default off. */
    int64_t concurrency_status; /* The same three for concurrency limits. Default 503. */
    int64_t concurrency_log_level;
    edge_switch concurrency_dry_run;
} edge_access_options;

#define EDGE_ACCESS(...) EDGE_OPTIONS(edge_access_options, __VA_ARGS__)

EDGE_API int edge_set_access(edge_scope *scope, const edge_access_options *options);

typedef struct edge_ip_rule_options {
    size_t size;
    const edge_origin *origin;
    /* Exactly one: "192.0.2.1", "10.0.0.0/8", "2001:db8::/32", "unix:" or "all". */
    const char *allow;
    const char *deny;
} edge_ip_rule_options;

#define EDGE_IP_RULE(...) EDGE_OPTIONS(edge_ip_rule_options, __VA_ARGS__)

/*
 * The first rule that matches the client decides, and a client that none matches is let in.
 * A denial is a 403. A scope that adds any rule inherits none.
 */
EDGE_API int edge_ip_rule_add(edge_scope *scope, const edge_ip_rule_options *options);

typedef struct edge_users_options {
    size_t size;
    const edge_origin *origin;
    const char *file; /* In htpasswd's format. docs/reference/access.md lists the kinds of hash. */
    const void *reserved;
    /*
     * `file` is a template, whose variables can't lead out of the directory before them. Each file
     * is then read when a request first needs it. Default off.
     */
    edge_switch file_is_template;
} edge_users_options;

#define EDGE_USERS(...) EDGE_OPTIONS(edge_users_options, __VA_ARGS__)

/*
 * The users that edge_basic_auth() lets in. The file is read with the configuration, and a change
 * to it counts within a second, so the server's user must be able to read it.
 */
EDGE_API int edge_set_users(edge_scope *scope, const edge_users_options *options);

typedef struct edge_basic_auth_options {
    size_t size;
    const edge_origin *origin;
    const char *realm; /* A template. Default "Restricted". */
    const void *reserved;
    edge_switch enabled; /* EDGE_OFF lifts what the scope inherits. Default on. */
} edge_basic_auth_options;

#define EDGE_BASIC_AUTH(...) EDGE_OPTIONS(edge_basic_auth_options, __VA_ARGS__)

/*
 * Answers 401 until a request has the password of one of the scope's users: then $remote_user.
 * A location that only inherits it sends its own redirects without asking.
 */
EDGE_API int edge_basic_auth(edge_scope *scope, const edge_basic_auth_options *options);

typedef struct edge_auth_request_options {
    size_t size;
    const edge_origin *origin;
    const char *uri; /* A path on the same site, with or without a query; no variables. */
    const void *reserved;
    edge_switch enabled; /* EDGE_OFF lifts what the scope inherits. Default on. */
} edge_auth_request_options;

#define EDGE_AUTH_REQUEST(...) EDGE_OPTIONS(edge_auth_request_options, __VA_ARGS__)

/*
 * First makes a GET for `uri`, with the request's headers and no body. 2xx lets the request in,
 * 401 and 403 are passed on, and anything else is a 500.
 */
EDGE_API int edge_auth_request(edge_scope *scope, const edge_auth_request_options *options);

typedef struct edge_auth_delay_options {
    size_t size;
    const edge_origin *origin;
    int64_t delay_ms; /* Default EDGE_OFF. */
} edge_auth_delay_options;

#define EDGE_AUTH_DELAY(...) EDGE_OPTIONS(edge_auth_delay_options, __VA_ARGS__)

/* Holds back each 401 from Basic auth or an auth request. */
EDGE_API int edge_set_auth_delay(edge_scope *scope, const edge_auth_delay_options *options);

typedef struct edge_auth_variable_options {
    size_t size;
    const edge_origin *origin;
    const char *name;  /* Without the "$". */
    const char *value; /* A template, such as "$upstream_http_x_user". */
} edge_auth_variable_options;

#define EDGE_AUTH_VARIABLE(...) EDGE_OPTIONS(edge_auth_variable_options, __VA_ARGS__)

/* Sets a variable from the answered auth request's. A scope that adds any inherits none. */
EDGE_API int edge_auth_variable_add(edge_scope *scope, const edge_auth_variable_options *options);

typedef struct edge_zone_options {
    size_t size;
    const edge_origin *origin;
    const char *name;
    /* A template. A request for which it is empty isn't limited. Default: the client's address. */
    const char *key;
    int64_t rate;           /* Requests per period, for rate limits. Without it: for concurrency. */
    int64_t period_ms;      /* Default 1 s. */
    int64_t keys;           /* How many it remembers. Default: the server's `tracked_clients`. */
    edge_switch for_relays; /* Only relays use it, and `key` has their variables. Default off. */
    edge_switch sync;       /* Its limits hold across the fleet; see fleet.h. Default off. */
} edge_zone_options;

#define EDGE_ZONE(...) EDGE_OPTIONS(edge_zone_options, __VA_ARGS__)

/*
 * A table of counts that limits, and all workers, share. When it is full, a rate zone forgets its
 * least recently used key, and a concurrency zone refuses new ones.
 */
EDGE_API int edge_zone_add(edge_server *server, const edge_zone_options *options);

typedef struct edge_rate_limit_options {
    size_t size;
    const edge_origin *origin;
    const char *zone; /* Either this, or `rate` for a zone of the scope's own. */
    const char *key;  /* This and the next two are as in edge_zone_options. */
    int64_t rate;
    int64_t period_ms;
    int64_t burst;     /* How many requests may run ahead of the rate. Default none. */
    edge_switch delay; /* Those wait for their turn. Default: they are served at once. */
    int64_t undelayed; /* With `delay`, how many of them don't. Default none. */
} edge_rate_limit_options;

#define EDGE_RATE_LIMIT(...) EDGE_OPTIONS(edge_rate_limit_options, __VA_ARGS__)

/* A request must be within all of its scope's limits. A scope that adds any inherits none. */
EDGE_API int edge_rate_limit_add(edge_scope *scope, const edge_rate_limit_options *options);

typedef struct edge_concurrency_limit_options {
    size_t size;
    const edge_origin *origin;
    const char *zone; /* Default: one of the scope's own. */
    const char *key;  /* For that, as in edge_zone_options. */
    int64_t requests; /* Under way at once, for one key. */
} edge_concurrency_limit_options;

#define EDGE_CONCURRENCY_LIMIT(...) EDGE_OPTIONS(edge_concurrency_limit_options, __VA_ARGS__)

/* A scope that adds any inherits none. */
EDGE_API int edge_concurrency_limit_add(edge_scope *scope,
                                        const edge_concurrency_limit_options *options);

typedef struct edge_real_ip_options {
    size_t size;
    const edge_origin *origin;
    const char *const *trusted; /* The proxies to believe: addresses, networks or "unix:". */
    const char *header;     /* A list of addresses, the last nearest. Default X-Forwarded-For. */
    edge_switch use_header; /* EDGE_OFF leaves only the PROXY protocol. Default on. */
    edge_switch recursive;  /* Skip the trusted addresses at the list's end. Default off. */
} edge_real_ip_options;

#define EDGE_REAL_IP(...) EDGE_OPTIONS(edge_real_ip_options, __VA_ARGS__)

/*
 * Lets proxies name the client, for guards, hashing, variables and logs alike. What is decided
 * for a whole connection goes by the listener's default site.
 */
EDGE_API int edge_set_real_ip(edge_scope *scope, const edge_real_ip_options *options);

#ifdef __cplusplus
}
#endif

#endif
