/* Static files. A scope with a root and no other handler serves them; one with neither, 404. */
#ifndef EDGE_FILES_H
#define EDGE_FILES_H

#include "common.h"

#ifdef __cplusplus
extern "C" {
#endif

enum {
    EDGE_SYMLINKS_FOLLOW = 1,
    EDGE_SYMLINKS_REFUSE,     /* A path with a symbolic link in it gets 403. */
    EDGE_SYMLINKS_SAME_OWNER, /* So does one whose link and target have different owners. */
};

enum {
    EDGE_MODIFIED_SINCE_EXACT = 1, /* Only the file's own date gets 304. */
    EDGE_MODIFIED_SINCE_BEFORE,    /* So does any later one. */
};

enum {
    /* Names that are known to hold secrets, such as .git, .env and .htpasswd, in any case. */
    EDGE_HIDE_SECRETS = 1,
    EDGE_HIDE_ALL, /* Every name that starts with a dot, except .well-known. */
};

typedef struct edge_files_options {
    size_t size;
    const edge_origin *origin;
    const char *root; /* A template for the directory that the request's path is appended to. */
    /*
     * For a location, in place of `root`: a template for what replaces the location's prefix, or
     * in a regex location the whole path.
     */
    const char *alias;
    const char *const *index; /* Templates for a directory's page. Default "index.html". */
    /* For unknown extensions. Default "application/octet-stream", or "text/plain" for a reply. */
    const char *default_type;
    /*
     * Codings whose files stand in for the original, preferred first: "br" (.br), "zstd" (.zst)
     * and "gzip" (.gz). Default none, which an empty list restores.
     */
    const char *const *precompressed;
    /* A template for a start of the path that `symlinks` doesn't examine. Default: none. */
    const char *symlinks_from;
    int64_t symlinks;          /* An EDGE_SYMLINKS_* value. Default EDGE_SYMLINKS_FOLLOW. */
    edge_switch inherit_types; /* Off: this scope knows only its own types. Not inherited. */
    /* A precompressed file goes even to a client that doesn't take its coding. Default off. */
    edge_switch always_precompressed;
    edge_switch etags; /* Default on. */
    int64_t ranges;    /* A request for more gets the whole file. EDGE_OFF for none. Default 16. */
    edge_switch log_missing; /* Log an error for each file that isn't found. Default off. */
    /* An EDGE_MODIFIED_SINCE_* value, or EDGE_OFF to ignore If-Modified-Since. Default exact. */
    int64_t modified_since;
    /* Off for a file system on which sendfile() gives stale bytes, as some shared folders do. */
    edge_switch sendfile;
    /*
     * With ?start=N, a file is sent from that byte on, after an FLV header. Default off. Locations
     * don't inherit it.
     */
    edge_switch flv;
    /*
     * An EDGE_HIDE_* value, or EDGE_OFF to hide nothing. A request whose path has such a name gets
     * 404, and is logged. Default EDGE_HIDE_SECRETS.
     */
    int64_t hide_dotfiles;
} edge_files_options;

#define EDGE_FILES(...) EDGE_OPTIONS(edge_files_options, __VA_ARGS__)

EDGE_API int edge_set_files(edge_scope *scope, const edge_files_options *options);

typedef struct edge_type_options {
    size_t size;
    const edge_origin *origin;
    const char *extension; /* Without the dot; case doesn't matter. */
    const char *type;      /* The Content-Type. */
} edge_type_options;

#define EDGE_TYPE(...) EDGE_OPTIONS(edge_type_options, __VA_ARGS__)

/* Adds to the inherited types, which start as the web's common ones, or overrides one. */
EDGE_API int edge_type_add(edge_scope *scope, const edge_type_options *options);

typedef struct edge_try_files_options {
    size_t size;
    const edge_origin *origin;
    /* Templates for paths under the root. One that ends in "/" has to be a directory. */
    const char *const *paths;
    /* When none exists: a template for a URI that is routed afresh, "@name", or "=404". */
    const char *fallback;
} edge_try_files_options;

#define EDGE_TRY_FILES(...) EDGE_OPTIONS(edge_try_files_options, __VA_ARGS__)

/* The first path that exists becomes the request's, for this scope's handler. Not inherited. */
EDGE_API int edge_try_files(edge_scope *scope, const edge_try_files_options *options);

typedef struct edge_file_options {
    size_t size;
    const edge_origin *origin;
    const char *path; /* Such as "memory:/site/index.html". Its directories follow from it. */
    const char *text; /* Either this, a C string unless `length` is set, or `bytes` and `length`. */
    const void *bytes;
    const void *reserved;
    int64_t length;
    int64_t modified; /* For Last-Modified, in seconds since 1970. Default: now. */
    /* Don't copy: the bytes outlast this server, and any that is reloaded from it. Default off. */
    edge_switch lent;
} edge_file_options;

#define EDGE_FILE(...) EDGE_OPTIONS(edge_file_options, __VA_ARGS__)

/*
 * Adds a file that is in no file system. Any setting that names a file to read can name it: a
 * certificate, a key, CAs, users. A root or an alias that starts with "memory:" serves such files
 * as it would others, with an ETag made from their contents, so keep keys out of its directory.
 */
EDGE_API int edge_file_add(edge_server *server, const edge_file_options *options);

/* Each worker has one cache, as large and as long-lived as any scope asks for. */
typedef struct edge_file_cache_options {
    size_t size;
    const edge_origin *origin;
    /* Open files and failed lookups. EDGE_OFF: this scope doesn't use the cache. Default 1000. */
    int64_t entries;
    /* How long a change on disk may go unseen. Default EDGE_OFF: entries are checked before use. */
    int64_t valid_ms;
    int64_t inactive_ms; /* Unused for this long, an entry is dropped. Default 60 s. */
    edge_switch errors;  /* `valid_ms` covers missing and forbidden paths too. Default off. */
} edge_file_cache_options;

#define EDGE_FILE_CACHE(...) EDGE_OPTIONS(edge_file_cache_options, __VA_ARGS__)

EDGE_API int edge_set_file_cache(edge_scope *scope, const edge_file_cache_options *options);

enum {
    EDGE_STORE_PROXY,
    EDGE_STORE_FASTCGI,
    EDGE_STORE_UWSGI,
    EDGE_STORE_SCGI
};

typedef struct edge_store_options {
    size_t size;
    const edge_origin *origin;
    /*
     * With `enabled`: a template for the file, whose variables can't lead out of the directory
     * before them. Default: the request's own file under the scope's root.
     */
    const char *path;
    const void *reserved;
    int64_t gateway;     /* The EDGE_STORE_* value of the gateway that this call is about. */
    edge_switch enabled; /* Default off. */
    int64_t mode;        /* The file's permissions. Default 0600. */
} edge_store_options;

#define EDGE_STORE(...) EDGE_OPTIONS(edge_store_options, __VA_ARGS__)

/*
 * Saves each uncompressed 200 that a gateway passes on whole, with its Last-Modified as the file's
 * time. Nothing limits or removes these files.
 */
EDGE_API int edge_set_store(edge_scope *scope, const edge_store_options *options);

/* What a request for a directory gets, besides its index file. */

enum {
    EDGE_LISTING_HTML = 1,
    EDGE_LISTING_JSON,
    EDGE_LISTING_JSONP, /* The query's `callback` names the function. Without one, it is JSON. */
    EDGE_LISTING_XML,
};

typedef struct edge_listing_options {
    size_t size;
    const edge_origin *origin;
    edge_switch enabled;      /* A directory with no index file is listed. Default off: 403. */
    int64_t format;           /* Default EDGE_LISTING_HTML. */
    edge_switch exact_sizes;  /* For HTML. Off rounds them to K, M or G. Default on. */
    edge_switch local_times;  /* For HTML. Default off, for UTC. */
    edge_switch random_index; /* A directory's index file is any one of its files. Default off. */
} edge_listing_options;

#define EDGE_LISTING(...) EDGE_OPTIONS(edge_listing_options, __VA_ARGS__)

/*
 * For a root or an alias on disk. Names that start with a dot are left out. A directory is read on
 * another thread, and counts against the memory of edge_set_spool() until it has been sent.
 */
EDGE_API int edge_set_listing(edge_scope *scope, const edge_listing_options *options);

#ifdef __cplusplus
}
#endif

#endif
