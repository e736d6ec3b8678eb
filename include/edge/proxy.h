/* The reverse proxy. upstream.h has the servers behind it. */
#ifndef EDGE_PROXY_H
#define EDGE_PROXY_H

#include "http.h"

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
     *
     * The scheme, host and port may have variables too. The host is then an upstream's name, else
     * an IP address, else a name for the resolver, and any URI is the whole path and query.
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
    const char *method; /* A template for the method to send. Default: the client's. */
    /* Response headers that the client doesn't get, besides Date, Server and X-Accel-*. */
    const char *const *hidden_headers;
    const char *const *passed_headers; /* Those that it does get, even so. */
    /* Response headers, such as X-Accel-Redirect, that the proxy doesn't act on. */
    const char *const *ignored_headers;
    int64_t connect_timeout_ms; /* Default 5 s. */
    int64_t send_timeout_ms;    /* With no byte of the request taken. Default 60 s. */
    int64_t read_timeout_ms;    /* With no byte of the response. Default 60 s. */
    /* Off: send the URL's host, not the client's. Default: as `pass_request_headers`. */
    edge_switch preserve_host;
    int64_t retry_on; /* EDGE_RETRY_* values, or-ed, or EDGE_OFF. Default: errors and timeouts. */
    int64_t retry_tries; /* Servers to try, the first included. Default EDGE_OFF: all, up to 16. */
    int64_t retry_timeout_ms;      /* No other server is tried after this long. Default EDGE_OFF. */
    edge_switch pass_request_body; /* Off: the upstream gets only the head. Default on. */
    /* Off: it gets none of the client's headers, and no X-Forwarded-* or X-Real-IP. Default on. */
    edge_switch pass_request_headers;
    /*
     * A request's whole body is collected before an upstream is contacted, and is sent with its
     * length. Off: it is streamed, which an exchange that talks both ways at once needs. Default
     * on.
     */
    edge_switch collect_body;
    /*
     * For the collected bodies that stated no length, all together on one worker. Past it: 413 if
     * alone, else 503. Default EDGE_OFF, which leaves only the budget of edge_set_spool().
     */
    int64_t collected_bytes;
    /* Where there is no edit for EDGE_PART_REDIRECT, acts as EDGE_EDIT_UNMAP. Default off. */
    edge_switch unmap_redirects;
    int64_t header_inheritance; /* An EDGE_INHERIT_* value, for edge_proxy_header_add(). */
    /*
     * Folders for temporary files. The default, which also stands in for one that can't be used, is
     * the first of $TMPDIR, /var/tmp and /tmp that can.
     */
    const char *request_temp_path;
    const char *response_temp_path;
    int64_t request_memory_bytes; /* Of a collected body, before it goes to disk. Default 64 KiB. */
    /* Off: a body of unknown length is collected even without `collect_body`. Default on. */
    edge_switch chunk_requests;
    /*
     * When a client falls behind, the response is read ahead, so that the upstream can finish. An
     * upstream's X-Accel-Buffering overrides it. Default on.
     */
    edge_switch buffer_response;
    int64_t response_memory_bytes; /* How far it is read ahead in memory. Default 32 KiB. */
    int64_t response_file_bytes;   /* How much further on disk. Default EDGE_OFF, for not at all. */
    /* For a response's head, which may have at least 64 KiB and 256 fields however low this is. */
    int64_t response_head_bytes;
    /* A request that has come whole goes on until it is answered, with or without its client.
     * Default off. */
    edge_switch ignore_client_abort;
    /* Error pages replace the upstream's responses too. Default: as in edge_routing_options. */
    edge_switch intercept_errors;
    /*
     * 1 for HTTP/1.1, 2 or 3. Default 1. With 2 or 3 many requests share a connection; 3 needs
     * "https://". Upgrades, and logins with NTLM or Negotiate, always go by HTTP/1.1.
     */
    int64_t http_version;
    /* On: trailers pass both ways. Off: neither way. Default: a response's do, a request's don't.
     */
    edge_switch pass_trailers;
    edge_switch socket_keepalive; /* TCP probes a silent server. Default off. */
    edge_switch bind_transparent; /* `bind` needn't be this machine's, which takes a privilege. */
    /* A template for the address to connect from, with or without a port. "" leaves it open. */
    const char *bind;
    const char *body; /* A template for the body to send. Default: the client's. */
    /* A template for the bytes a second, such as "512k", at which a buffered response is read. */
    const char *rate;
    /* Templates. A 103 is passed on only if one of them is neither empty nor "0". Default: always.
     */
    const char *const *early_hints;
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
 * a request is framed. A scope that sets any inherits none, unless `header_inheritance` says so.
 */
EDGE_API int edge_proxy_header_add(edge_scope *scope, const edge_proxy_header_options *options);

/* What an edit changes in an upstream's response. */
enum {
    EDGE_PART_REDIRECT = 1, /* The URL in Location or Refresh. */
    EDGE_PART_COOKIE_PATH,
    EDGE_PART_COOKIE_DOMAIN,
    /*
     * The edit matches a cookie's whole name. Its replacement is words from "secure", "httponly",
     * "samesite=strict", "=lax" and "=none", and "nosecure", "nohttponly" and "nosamesite".
     */
    EDGE_PART_COOKIE_FLAGS,
};

enum {
    EDGE_EDIT_REPLACE = 1,
    EDGE_EDIT_UNMAP,   /* Turns a redirect under edge_proxy_pass()'s URL into the location's. */
    EDGE_EDIT_NOTHING, /* Serves only to keep the scope from inheriting. */
};

typedef struct edge_proxy_edit_options {
    size_t size;
    const edge_origin *origin;
    /* A template for the start of a URL or path, or for a whole domain without its first dot. */
    const char *text;
    const char *regex;       /* In place of `text`. If it matches, the whole value is replaced. */
    const char *replacement; /* A template. */
    const void *reserved;
    int64_t part;   /* An EDGE_PART_* value. */
    int64_t action; /* An EDGE_EDIT_* value. Default EDGE_EDIT_REPLACE. */
    edge_switch
        caseless; /* For `regex`. Default off, but case never matters in a domain or name. */
} edge_proxy_edit_options;

#define EDGE_PROXY_EDIT(...) EDGE_OPTIONS(edge_proxy_edit_options, __VA_ARGS__)

/* The first edit that matches is made. A scope that has any for a part inherits none for it. */
EDGE_API int edge_proxy_edit_add(edge_scope *scope, const edge_proxy_edit_options *options);

/* Copies of requests, sent to other locations, whose answers are thrown away. */

typedef struct edge_mirror_options {
    size_t size;
    const edge_origin *origin;
    /*
     * Templates for paths. Each gets a copy of every request that the guards let in, with its
     * method, query and headers. An empty list turns inherited mirrors off.
     */
    const char *const *paths;
    const void *reserved;
    edge_switch body; /* The copies have the request's body too. Default on. */
} edge_mirror_options;

#define EDGE_MIRROR(...) EDGE_OPTIONS(edge_mirror_options, __VA_ARGS__)

/* The request never waits for a copy. Copies that can't keep up are dropped, and that is logged. */
EDGE_API int edge_set_mirror(edge_scope *scope, const edge_mirror_options *options);

#ifdef __cplusplus
}
#endif

#endif
