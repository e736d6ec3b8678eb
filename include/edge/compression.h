/* Compressing responses as they are sent. For files compressed ahead of time, see files.h. */
#ifndef EDGE_COMPRESSION_H
#define EDGE_COMPRESSION_H

#include "common.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Reasons to gzip the response to a request that has a Via header. Any one is enough. */
enum {
    EDGE_PROXIED_ANY = 1 << 0,
    EDGE_PROXIED_AUTHORIZATION = 1 << 1, /* The request has that header. */
    EDGE_PROXIED_EXPIRED = 1 << 2,       /* The response's Expires is in the past. */
    EDGE_PROXIED_NO_CACHE = 1 << 3,      /* These three are in the response's Cache-Control. */
    EDGE_PROXIED_NO_STORE = 1 << 4,
    EDGE_PROXIED_PRIVATE = 1 << 5,
    EDGE_PROXIED_NO_LAST_MODIFIED = 1 << 6, /* The response lacks that header. */
    EDGE_PROXIED_NO_ETAG = 1 << 7,
};

typedef struct edge_compression_options {
    size_t size;
    const edge_origin *origin;
    /*
     * The media types that each coding is for. One may start or end with "*", as "*+json" does.
     * Default: all text, JSON, JavaScript, XML, SVG and WebAssembly.
     */
    const char *const *gzip_types;
    const char *const *brotli_types;
    const char *const *zstd_types;
    /* Regexes, ignoring case, for each User-Agent that gets no gzip, not even precompressed. */
    const char *const *gzip_excluded_agents;

    /* All off by default. The client's q-values choose; among equals zstd, Brotli, then gzip. */
    edge_switch gzip;
    edge_switch brotli;
    edge_switch zstd;
    int64_t gzip_level;   /* 1 to 9. Default 1. */
    int64_t brotli_level; /* 1 to 11. Default 4. */
    int64_t zstd_level;   /* 1 to 19. Default 3. */
    /* A body that is known to be shorter is left alone. Default 1024. */
    int64_t gzip_min_bytes;
    int64_t brotli_min_bytes;
    int64_t zstd_min_bytes;

    /* These three hold for precompressed files too. */
    int64_t gzip_proxied;      /* EDGE_PROXIED_* flags, or EDGE_OFF. Default EDGE_PROXIED_ANY. */
    edge_switch gzip_http_1_0; /* HTTP/1.0 clients may get gzip. Default on. */
    edge_switch vary;          /* Send "Vary: Accept-Encoding" where it is true. Default on. */

    /*
     * Memory for compressed copies of static files. Each worker has one cache, as large as any
     * site or location that compresses asks for. EDGE_OFF: this scope doesn't use it. Default
     * 16 MiB.
     */
    int64_t cache_bytes;
} edge_compression_options;

#define EDGE_COMPRESSION(...) EDGE_OPTIONS(edge_compression_options, __VA_ARGS__)

/* Fails if it turns on a coding that the library was built without. */
EDGE_API int edge_set_compression(edge_scope *scope, const edge_compression_options *options);

#ifdef __cplusplus
}
#endif

#endif
