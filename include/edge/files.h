/* Static files. A scope with a root and no other handler serves them; one with neither, 404. */
#ifndef EDGE_FILES_H
#define EDGE_FILES_H

#include "common.h"

#ifdef __cplusplus
extern "C" {
#endif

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
    edge_switch inherit_types; /* Off: this scope knows only its own types. Not inherited. */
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

#ifdef __cplusplus
}
#endif

#endif
