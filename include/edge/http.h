/* HTTP towards clients: limits, timeouts, protocol choices and added headers. */
#ifndef EDGE_HTTP_H
#define EDGE_HTTP_H

#include "common.h"

#ifdef __cplusplus
extern "C" {
#endif

/* A head is read before its site is known, so it has the widest limits of its listener's sites. */
typedef struct edge_limits_options {
    size_t size;
    const edge_origin *origin;
    int64_t head_bytes;      /* Past it: 414 or 431. Default 32 KiB. */
    int64_t head_line_bytes; /* The target, or one field. Default: as `head_bytes`. */
    int64_t head_fields;     /* Past it: 431. Default 1000. */
    int64_t body_bytes;      /* Past it: 413. EDGE_OFF for no limit. Default 64 MiB. */
    /* The connection is then ended gracefully. Default EDGE_OFF, for no limit. */
    int64_t requests_per_connection;
    int64_t http2_streams; /* Open at once on one connection. Default 128. */
    int64_t http3_streams; /* Likewise. */
    /* Added to `head_bytes`; a line may always be this long. Default none. */
    int64_t head_extra_bytes;
} edge_limits_options;

#define EDGE_LIMITS(...) EDGE_OPTIONS(edge_limits_options, __VA_ARGS__)

EDGE_API int edge_set_limits(edge_scope *scope, const edge_limits_options *options);

/* The browsers whose connections can be closed after each response, as they once needed. */
enum {
    EDGE_BROWSER_MSIE6 = 1 << 0, /* Only after a POST. */
    EDGE_BROWSER_SAFARI = 1 << 1 /* Only on macOS. */
};

enum {
    EDGE_LINGER_ALWAYS = 2
};

typedef struct edge_timeouts_options {
    size_t size;
    const edge_origin *origin;
    int64_t keepalive_ms; /* Between requests. EDGE_OFF closes after each. Default 75 s. */
    int64_t head_ms;      /* For a whole head, and a handshake before it. Default 30 s. */
    int64_t body_ms;      /* With no byte of the request's body. Default 60 s. */
    int64_t send_ms;      /* With no byte of the response taken. Default 60 s. */
    /* A connection that is older than this ends after its response. Default EDGE_OFF. */
    int64_t connection_ms;
    /*
     * The rest are for HTTP/1. Before closing, what the client still sends is read and dropped,
     * so that it gets its response: if it may be sending, with EDGE_ON, the default; or with
     * EDGE_LINGER_ALWAYS or EDGE_OFF.
     */
    int64_t linger;
    int64_t linger_ms;      /* How long that may last. Default 30 s. */
    int64_t linger_idle_ms; /* With no byte. Default 5 s. */
    edge_switch
        reset_stalled; /* A client that stops reading, or gets 444, is reset. Default off. */
    int64_t keepalive_excluded; /* EDGE_BROWSER_* values, or-ed. Default EDGE_OFF. */
} edge_timeouts_options;

#define EDGE_TIMEOUTS(...) EDGE_OPTIONS(edge_timeouts_options, __VA_ARGS__)

EDGE_API int edge_set_timeouts(edge_scope *scope, const edge_timeouts_options *options);

typedef struct edge_http_options {
    size_t size;
    const edge_origin *origin;
    /* Keep request headers with "_" in their names, which apps confuse with "-". Default off. */
    edge_switch underscores_in_headers;
    /* Put the scheme, host and port before a redirect to a path. Default off. */
    edge_switch absolute_redirects;
    /*
     * For a server or a site. Default: on over TLS. When it is on for a plain listener's default
     * site, clients may also start there with HTTP/2, by prior knowledge.
     */
    edge_switch http2;
    /*
     * For a server or a site. Default: on, so a site with a QUIC listener takes connections there,
     * and says so in an Alt-Svc header over TLS on TCP, unless a scope adds one of its own.
     */
    edge_switch http3;
    /* Keep request headers whose names have more than letters, digits and "-". Default off. */
    edge_switch unusual_header_names;
    edge_switch port_in_redirects;      /* For `absolute_redirects`. Default on. */
    edge_switch site_name_in_redirects; /* The site's first name, not the request's. Default off. */
} edge_http_options;

#define EDGE_HTTP(...) EDGE_OPTIONS(edge_http_options, __VA_ARGS__)

EDGE_API int edge_set_http(edge_scope *scope, const edge_http_options *options);

/* Which of the enclosing scope's headers a scope has. The choice is itself inherited. */
enum {
    /* All, unless it has any of its own. So it is by default, but with a warning if any is lost. */
    EDGE_INHERIT_UNLESS_OWN = 1,
    EDGE_INHERIT_MERGE, /* All, after its own. A header for upstreams yields to one of its name. */
    EDGE_INHERIT_NONE,
};

typedef struct edge_responses_options {
    size_t size;
    const edge_origin *origin;
    /*
     * A template for how long successes and redirects may be cached, which sets Expires and
     * Cache-Control: a time such as "90s", "1h30m", "7d" or "-1"; "@15h" for a local time of day;
     * "epoch"; "max"; or "off", the default.
     */
    const char *expires;
    const char *server_header; /* Default "edge". Empty for none. */
    /* A template, added to a Content-Type that has no charset. Default "", for none. */
    const char *charset;
    /* The types that get it, which may start or end with "*". Default: HTML, XML, text, scripts. */
    const char *const *charset_types;
    edge_switch expires_from_modified; /* A time counts from Last-Modified. Default off. */
    int64_t bytes_per_second;          /* For each response's body. Default EDGE_OFF. */
    int64_t unpaced_bytes;             /* Sent before that limit begins. Default EDGE_OFF. */
    /* Off: on HTTP/1.1 a body of unknown length ends with its connection. Default on. */
    edge_switch chunked;
    int64_t header_inheritance; /* An EDGE_INHERIT_* value, for edge_header_add(). */
    /*
     * Templates in place of `bytes_per_second` and `unpaced_bytes`, which come to sizes such as
     * "512", "50k" or "1m". Zero or nothing is no limit. A rule that sets $limit_rate wins.
     */
    const char *rate;
    const char *unpaced;
    /* Includes, mirrors and auth requests that are answered here go to access logs. Default off. */
    edge_switch log_subrequests;
} edge_responses_options;

#define EDGE_RESPONSES(...) EDGE_OPTIONS(edge_responses_options, __VA_ARGS__)

EDGE_API int edge_set_responses(edge_scope *scope, const edge_responses_options *options);

typedef struct edge_header_options {
    size_t size;
    const edge_origin *origin;
    const char *name;
    const char *value; /* A template. If it comes to nothing, no header is added. */
    /* Only on 200, 201, 204, 206, 301, 302, 303, 304, 307 and 308. Default: on every response. */
    edge_switch successful_only;
} edge_header_options;

#define EDGE_HEADER(...) EDGE_OPTIONS(edge_header_options, __VA_ARGS__)

/* Adds a header to responses. A scope that adds any inherits none: see EDGE_INHERIT_MERGE. */
EDGE_API int edge_header_add(edge_scope *scope, const edge_header_options *options);

/* Fields that are sent after a response's body. */

typedef struct edge_trailer_options {
    size_t size;
    const edge_origin *origin;
    const char *name;
    /* A template, which is expanded when the body ends. If it comes to nothing, none is sent. */
    const char *value;
    /* Only on 200, 201, 206, 301, 302, 303, 307 and 308. Default: on every response with a body. */
    edge_switch successful_only;
} edge_trailer_options;

#define EDGE_TRAILER(...) EDGE_OPTIONS(edge_trailer_options, __VA_ARGS__)

/*
 * Adds a trailer to responses. On HTTP/1.1 the body is then sent in chunks, without its length, and
 * HTTP/1.0 clients get no trailers. A scope that adds any inherits none, unless it is set to merge.
 */
EDGE_API int edge_trailer_add(edge_scope *scope, const edge_trailer_options *options);

typedef struct edge_trailers_options {
    size_t size;
    const edge_origin *origin;
    int64_t inheritance; /* An EDGE_INHERIT_* value, for edge_trailer_add(). */
} edge_trailers_options;

#define EDGE_TRAILERS(...) EDGE_OPTIONS(edge_trailers_options, __VA_ARGS__)

EDGE_API int edge_set_trailers(edge_scope *scope, const edge_trailers_options *options);

#ifdef __cplusplus
}
#endif

#endif
