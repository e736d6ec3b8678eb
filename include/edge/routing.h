/* Which request goes where: listeners, sites, locations, rewrites and fixed replies. */
#ifndef EDGE_ROUTING_H
#define EDGE_ROUTING_H

#include "handler.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct edge_listen_options {
    size_t size;
    const edge_origin *origin;
    /*
     * "127.0.0.1:8080", "[::1]:8080", "localhost:8080" or "unix:/run/app.sock". "8080" and
     * "*:8080" mean every IPv4 address, "[::]:8080" every IPv6 one. Without a port: 80.
     */
    const char *address;
    edge_scope *site; /* Or a relay. Default: every site that has no listener of its own. */
    edge_switch tls;  /* It holds for the address if any of the address's listeners sets it. */
    edge_switch default_site; /* `site` gets requests for unknown names. Default: the first. */
    int64_t backlog;          /* Default 4096, or the system's cap. */
    edge_switch http2;        /* Take HTTP/2 without TLS too, for sites that don't turn it off. */
    /* Listen on UDP, for HTTP/3. A TCP listener on the same address is a call of its own. */
    edge_switch quic;
    /* Only trusted proxies may connect, and each names its client first. See edge_set_real_ip(). */
    edge_switch proxy_protocol;
    edge_switch udp; /* For a relay: listen on UDP in place of TCP. */
} edge_listen_options;

#define EDGE_LISTEN(...) EDGE_OPTIONS(edge_listen_options, __VA_ARGS__)

/* Several sites may listen on one address; the request's host then chooses among them. */
EDGE_API int edge_listen(edge_server *server, const edge_listen_options *options);

typedef struct edge_listener_options {
    size_t size;
    const edge_origin *origin;
    const char *address; /* Required: one that a site or a relay listens on. */
    const void *reserved;
    edge_switch udp; /* The options are for the address's UDP or QUIC listener, not its TCP one. */
    edge_switch dual_stack;       /* A listener on "[::]" takes IPv4 clients too. Default off. */
    int64_t send_buffer_bytes;    /* SO_SNDBUF. Default: the system's choice. */
    int64_t receive_buffer_bytes; /* SO_RCVBUF. Likewise. */
    edge_switch keepalive;        /* TCP probes find clients that have vanished. Default off. */
    /* These three default to the system's. The times count in whole seconds. */
    int64_t keepalive_idle_ms;     /* The silence before the first probe. */
    int64_t keepalive_interval_ms; /* Between probes. */
    int64_t keepalive_probes;      /* How many may go unanswered. */
} edge_listener_options;

#define EDGE_LISTENER(...) EDGE_OPTIONS(edge_listener_options, __VA_ARGS__)

/* Sets up an address's sockets, for all that listen there. Later calls add to earlier ones. */
EDGE_API int edge_listener_configure(edge_server *server, const edge_listener_options *options);

typedef struct edge_site_options {
    size_t size;
    const edge_origin *origin;
    const char *const *names; /* As for edge_site_name_add(). */
    const char *root;         /* As in edge_files_options. */
    const char *certificate;  /* With `key`, as in edge_tls_options. */
    const char *key;
} edge_site_options;

#define EDGE_SITE(...) EDGE_OPTIONS(edge_site_options, __VA_ARGS__)

/* Adds a virtual host. */
EDGE_API edge_scope *edge_site_add(edge_server *server, const edge_site_options *options);

/*
 * The nameless site that holds the locations without a parent. It exists once it has been used,
 * or if there is no other, and counts as the first site.
 */
EDGE_API edge_scope *edge_default_site(edge_server *server);

typedef struct edge_site_name_options {
    size_t size;
    const edge_origin *origin;
    /*
     * "example.com"; "*.example.com"; ".example.com" for both; "example.*"; or "~" and a regex,
     * whose groups set variables. "" is a request with no host.
     */
    const char *name;
    const void *reserved;
    edge_switch any_depth; /* The wildcard stands for any number of labels. Default: one. */
} edge_site_name_options;

#define EDGE_SITE_NAME(...) EDGE_OPTIONS(edge_site_name_options, __VA_ARGS__)

/* An exact name wins, then the longest "*.name", then the longest "name.*", then the first regex.
 */
EDGE_API int edge_site_name_add(edge_scope *site, const edge_site_name_options *options);

typedef struct edge_location_options {
    size_t size;
    const edge_origin *origin;
    /*
     * A site or a location, whose guards this one inherits. Default: the default site. It must be
     * given if the path lies inside a prefix location that has a guard or an access hook.
     */
    edge_scope *parent;

    /* Exactly one of these four. Paths are compared decoded and with dot segments resolved. */
    const char *exact;
    const char *prefix;
    const char *regex;
    const char *name; /* Reached only as "@name", as from edge_try_files(). */

    /* Shorthands for edge_set_files(), edge_proxy_pass(), edge_handle() and edge_return(). */
    const char *root;
    const char *alias;
    const char *proxy_pass;
    edge_request_callback *handler;
    void *handler_user;
    const char *body;
    const char *redirect;
    int64_t status;

    edge_switch caseless;     /* The regex ignores ASCII case. */
    edge_switch skip_regexes; /* When this is the longest prefix, no regex beside it is tried. */
    edge_switch internal;     /* Only a rewritten request may come here; others get 404. */
} edge_location_options;

#define EDGE_LOCATION(...) EDGE_OPTIONS(edge_location_options, __VA_ARGS__)

/*
 * A request goes to the exact location for its path; failing that to the first regex that
 * matches; failing that to the longest prefix; and failing that it stays with the parent.
 */
EDGE_API edge_scope *edge_location_add(edge_server *server, const edge_location_options *options);

enum {
    EDGE_REWRITE_CONTINUE,  /* Try the next rule; choose a location again after the last. */
    EDGE_REWRITE_LAST,      /* Choose a location again now. */
    EDGE_REWRITE_BREAK,     /* Stay in this location, and try no more rules. */
    EDGE_REWRITE_REDIRECT,  /* Answer 302. */
    EDGE_REWRITE_PERMANENT, /* Answer 301. */
};

typedef struct edge_rewrite_options {
    size_t size;
    const edge_origin *origin;
    const char *regex;
    /*
     * A template. The old query is kept, after any new one, unless this ends in "?". If it starts
     * with "http://", "https://" or "$scheme" the rule always redirects.
     */
    const char *replacement;
    int64_t then; /* An EDGE_REWRITE_* value. */
} edge_rewrite_options;

#define EDGE_REWRITE(...) EDGE_OPTIONS(edge_rewrite_options, __VA_ARGS__)

/* A site's rules run before a location is chosen, and a location's once it has been. */
EDGE_API int edge_rewrite_add(edge_scope *scope, const edge_rewrite_options *options);

typedef struct edge_return_options {
    size_t size;
    const edge_origin *origin;
    const char *body;     /* A template. Default: a short page for errors and redirects. */
    const char *redirect; /* A template for the Location header. */
    int64_t status;       /* Default 200, or 302 with `redirect`. 444 hangs up with no answer. */
} edge_return_options;

#define EDGE_RETURN(...) EDGE_OPTIONS(edge_return_options, __VA_ARGS__)

/* Answers the requests that get past the scope's earlier rewrite rules. Later rules never run. */
EDGE_API int edge_return(edge_scope *scope, const edge_return_options *options);

typedef struct edge_error_page_options {
    size_t size;
    const edge_origin *origin;
    /*
     * Required: a template. A path is routed afresh, as a GET or a HEAD; "@name" is a named
     * location; and anything else is a URL to redirect to.
     */
    const char *target;
    const void *reserved;
    /*
     * Required: from 300 to 599. In a site or the server, four of them name reasons for a 400: 494
     * is a head that is too large, 495 a bad client certificate, 496 a missing one, and 497 plain
     * HTTP on a TLS listener. With a page for 495 or 496, such a client's handshake succeeds.
     */
    int64_t status;
    int64_t new_status; /* To send instead, or EDGE_OFF for the target's own. Default `status`. */
} edge_error_page_options;

#define EDGE_ERROR_PAGE(...) EDGE_OPTIONS(edge_error_page_options, __VA_ARGS__)

/* Takes the place of the built-in page for a status. A scope that adds any inherits none. */
EDGE_API int edge_error_page_add(edge_scope *scope, const edge_error_page_options *options);

typedef struct edge_routing_options {
    size_t size;
    const edge_origin *origin;
    edge_switch merge_slashes; /* "/a//b" is "/a/b". It is the site's that counts. Default on. */
    edge_switch recursive_error_pages; /* An error page's own error may get one too. Default off. */
    edge_switch intercept_errors; /* Error pages replace upstreams' responses too. Default off. */
    /* An upstream's X-Accel-Redirect names a path or an "@name" to serve instead. Default off. */
    edge_switch upstream_redirects;
    edge_switch log_rewrites; /* Each rewrite's outcome is logged, at EDGE_LOG_INFO. Default off. */
} edge_routing_options;

#define EDGE_ROUTING(...) EDGE_OPTIONS(edge_routing_options, __VA_ARGS__)

EDGE_API int edge_set_routing(edge_scope *scope, const edge_routing_options *options);

#ifdef __cplusplus
}
#endif

#endif
