/* Copies of requests, sent to other locations, whose answers are thrown away. */
#ifndef EDGE_MIRROR_H
#define EDGE_MIRROR_H

#include "common.h"

#ifdef __cplusplus
extern "C" {
#endif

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
