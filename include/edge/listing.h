/* What a request for a directory gets, besides its index file. */
#ifndef EDGE_LISTING_H
#define EDGE_LISTING_H

#include "common.h"

#ifdef __cplusplus
extern "C" {
#endif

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
