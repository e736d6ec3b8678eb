/*
 * A shared response cache (RFC 9111) in front of a location's gateway or handler.
 * docs/reference/caching.md says what is stored, and for how long.
 *
 *     edge_cache_add(server, EDGE_CACHE(.name = "pages", .path = "/var/cache/pages"));
 *     edge_set_caching(location, EDGE_CACHING(.cache = "pages", .lock = EDGE_ON));
 */
#ifndef EDGE_CACHE_H
#define EDGE_CACHE_H

#include "common.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct edge_cache_options {
    size_t size;
    const edge_origin *origin;
    const char *name;
    /* A folder, which is made if only its last part is missing. Default: memory alone. */
    const char *path;
    int64_t entries; /* Default: 1,000,000. */
    /* For responses in memory. Default: 64 MiB, or an eighth of the server's limit if that is less.
     */
    int64_t memory_bytes;
    int64_t disk_bytes;     /* Default: no limit. */
    int64_t min_free_bytes; /* To be left free on the folder's file system. Default: none. */
    int64_t inactive_ms;    /* An entry that goes unused this long is removed. Default: 10 min. */
} edge_cache_options;

#define EDGE_CACHE(...) EDGE_OPTIONS(edge_cache_options, __VA_ARGS__)

/* Declares a cache. A reload keeps its entries if its path, or with no path its name, stays. */
EDGE_API int edge_cache_add(edge_server *server, const edge_cache_options *options);

/* The kinds of location that a call is for. Each kind has settings of its own. */
enum {
    EDGE_CACHE_PROXY = 1 << 0,
    EDGE_CACHE_FASTCGI = 1 << 1,
    EDGE_CACHE_UWSGI = 1 << 2,
    EDGE_CACHE_SCGI = 1 << 3,
    EDGE_CACHE_HANDLER = 1 << 4, /* The host's. */
};

/* When a stale response may be sent, unless that response forbids it. */
enum {
    EDGE_STALE_ERROR = 1 << 0, /* No server could be reached, or the connection failed. */
    EDGE_STALE_TIMEOUT = 1 << 1,
    EDGE_STALE_UPDATING = 1 << 2, /* A new response is being fetched. */
    EDGE_STALE_403 = 1 << 3,
    EDGE_STALE_404 = 1 << 4,
    EDGE_STALE_429 = 1 << 5,
    EDGE_STALE_500 = 1 << 6,
    EDGE_STALE_502 = 1 << 7,
    EDGE_STALE_503 = 1 << 8,
    EDGE_STALE_504 = 1 << 9,
    EDGE_STALE_INVALID_HEAD = 1 << 10,
};

/* A list of conditions holds if any of its templates comes to something other than "" or "0". */
typedef struct edge_caching_options {
    size_t size;
    const edge_origin *origin;
    const char *cache; /* A template for a cache's name, or for "off", which is the default. */
    /* A template. Default: the URL, with each site and each upstream kept apart. */
    const char *key;
    const char *const *bypass;   /* Conditions under which no stored response is used. */
    const char *const *no_store; /* Conditions under which the response isn't stored. */
    const char *const *purge;    /* Conditions under which the request purges, and gets 204. */
    /* Of Cache-Control, Expires, Set-Cookie, Vary, X-Accel-Expires, -Buffering and -Redirect. */
    const char *const *ignored_headers;

    int64_t handlers;         /* EDGE_CACHE_* bits, for this call only. Default: all kinds. */
    edge_switch post;         /* POSTs are cached too, each body apart. Default: off. */
    edge_switch convert_head; /* A HEAD that misses is sent on as a GET. Default: on. */
    int64_t min_uses;         /* The miss from which a response is stored. Default: 1. */
    edge_switch lock;         /* Misses for one response share one request. Default: off. */
    int64_t lock_age_ms;      /* After this, another request may be sent. Default: 5 s. */
    int64_t lock_timeout_ms;  /* After this, a request goes on, and stores nothing. Default: 5 s. */
    int64_t use_stale;        /* EDGE_STALE_* bits, or EDGE_OFF, which is the default. */
    /* With EDGE_STALE_UPDATING, the request that finds a response stale doesn't wait either. */
    edge_switch background_update;
    edge_switch revalidate; /* Stale responses are asked for conditionally. Default: off. */
    /*
     * A miss for a range that starts at or beyond this is passed on, and stores nothing. EDGE_OFF
     * does that for every range. Default: no limit.
     */
    int64_t max_range_offset;
    edge_switch force_ranges; /* Ranges are cut from any upstream's 200, even with no cache. */
    int64_t slice_bytes;      /* Responses are fetched and stored in ranges of this size. */
    /* A response with no lifetime gets this much of the time since its Last-Modified. */
    int64_t heuristic_percent;
    /* A request's no-cache, max-age, min-fresh, max-stale and only-if-cached count. */
    edge_switch request_directives;
    edge_switch status_header; /* Responses get Cache-Status. Default: on. */
    /* Responses are streams, and are not stored unless they have "X-Accel-Buffering: yes". */
    edge_switch unbuffered;
} edge_caching_options;

#define EDGE_CACHING(...) EDGE_OPTIONS(edge_caching_options, __VA_ARGS__)

/* Scopes inherit these field by field. A scope that sets a list inherits none of that list. */
EDGE_API int edge_set_caching(edge_scope *scope, const edge_caching_options *options);

typedef struct edge_cache_lifetime_options {
    size_t size;
    const edge_origin *origin;
    int64_t handlers;    /* EDGE_CACHE_* bits. Default: all kinds. */
    int64_t status;      /* Default: any. */
    int64_t lifetime_ms; /* Or EDGE_OFF, to store no such response. */
} edge_cache_lifetime_options;

#define EDGE_CACHE_LIFETIME(...) EDGE_OPTIONS(edge_cache_lifetime_options, __VA_ARGS__)

/*
 * Gives a lifetime to responses that state none. The first that matches counts, and a scope that
 * adds any inherits none.
 */
EDGE_API int edge_cache_lifetime_add(edge_scope *scope, const edge_cache_lifetime_options *options);

/* Set exactly one of `url`, `prefix` and `tag`. */
typedef struct edge_purge_options {
    size_t size;
    const char *cache; /* Default: every cache. */
    /* As "https://example.com/a?b". Every scheme, port, key and variant of it is purged. */
    const char *url;
    const char *prefix; /* The start of such URLs. An empty one purges everything. */
    const char *tag;    /* From a response's Surrogate-Key or Cache-Tag. */
    const void *reserved;
    edge_switch soft; /* The responses become stale, and stay for use as such. */
} edge_purge_options;

#define EDGE_PURGE(...) EDGE_OPTIONS(edge_purge_options, __VA_ARGS__)

/*
 * Purges a running server's responses, and those that are on their way to it. Safe from any thread
 * and from callbacks. Outside a callback it waits until the purge is on disk, and in a fleet up
 * to 3 s for the store. It gives EDGE_NOT_SHARED if the store doesn't have the purge yet.
 */
EDGE_API int edge_cache_purge(edge_server *server, const edge_purge_options *options);

#ifdef __cplusplus
}
#endif

#endif
