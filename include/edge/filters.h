/*
 * Filters that change a response's content. They run in the order of this header, before
 * compression. An edited response has no stated length, and is never sent in ranges.
 */
#ifndef EDGE_FILTERS_H
#define EDGE_FILTERS_H

#include "common.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct edge_gunzip_options {
    size_t size;
    const edge_origin *origin;
    edge_switch enabled; /* Default off. */
} edge_gunzip_options;

#define EDGE_GUNZIP(...) EDGE_OPTIONS(edge_gunzip_options, __VA_ARGS__)

/* Decodes gzip responses for the clients that the scope would not send gzip to. */
EDGE_API int edge_set_gunzip(edge_scope *scope, const edge_gunzip_options *options);

typedef struct edge_addition_options {
    size_t size;
    const edge_origin *origin;
    /* Each is a path with any query, whose body is put there. Default "", for none. */
    const char *before;
    const char *after;
    const char *const *types; /* They may start or end with "*". Default: "text/html". */
    const void *reserved;
} edge_addition_options;

#define EDGE_ADDITION(...) EDGE_OPTIONS(edge_addition_options, __VA_ARGS__)

/* Adds other locations' bodies to each 200 that is not compressed. They meet no guard. */
EDGE_API int edge_set_addition(edge_scope *scope, const edge_addition_options *options);

typedef struct edge_substitution_options {
    size_t size;
    const edge_origin *origin;
    const char *match;       /* Required: a template for the text, which ignores ASCII case. */
    const char *replacement; /* Required: a template, which may be empty. */
} edge_substitution_options;

#define EDGE_SUBSTITUTION(...) EDGE_OPTIONS(edge_substitution_options, __VA_ARGS__)

/*
 * Replaces a text in bodies that are not compressed. Of two matches, the one that starts first
 * wins, and then the one that was added first. A scope that adds any, up to 255, inherits none.
 */
EDGE_API int edge_substitution_add(edge_scope *scope, const edge_substitution_options *options);

typedef struct edge_substitutions_options {
    size_t size;
    const edge_origin *origin;
    const char *const *types; /* They may start or end with "*". Default: "text/html". */
    const void *reserved;
    edge_switch once;            /* Each text is replaced only where it first occurs. Default on. */
    edge_switch keep_validators; /* Keeps Last-Modified, and ETag as a weak one. Default off. */
} edge_substitutions_options;

#define EDGE_SUBSTITUTIONS(...) EDGE_OPTIONS(edge_substitutions_options, __VA_ARGS__)

EDGE_API int edge_set_substitutions(edge_scope *scope, const edge_substitutions_options *options);

typedef struct edge_ssi_options {
    size_t size;
    const edge_origin *origin;
    const char *const *types; /* They may start or end with "*". Default: "text/html". */
    const void *reserved;
    edge_switch enabled;         /* Default off. */
    edge_switch silent_errors;   /* A faulty command is logged, but leaves no mark. Default off. */
    edge_switch keep_validators; /* Keeps Last-Modified, and ETag as a weak one. Default off. */
    int64_t value_bytes;         /* The longest value of a command's parameter. Default 256. */
} edge_ssi_options;

#define EDGE_SSI(...) EDGE_OPTIONS(edge_ssi_options, __VA_ARGS__)

/*
 * Runs the server-side include commands in bodies that are not compressed. Whoever writes such a
 * body can read every variable, and include any of the site's locations past its guards.
 */
EDGE_API int edge_set_ssi(edge_scope *scope, const edge_ssi_options *options);

#ifdef __cplusplus
}
#endif

#endif
