/* Variables that put clients into groups: by IP address, or by share. */
#ifndef EDGE_GEO_H
#define EDGE_GEO_H

#include "common.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct edge_geo_options {
    size_t size;
    const edge_origin *origin;
    const char *name; /* Required: the variable that it defines, without the "$". */
    /* A template for the address. What is none counts as 255.255.255.255. Default: the client's. */
    const char *source;
    const char *fallback; /* A plain text, for when no entry matches. Default: empty. */
    /* Networks of proxies. For these, the last address in X-Forwarded-For is looked up instead. */
    const char *const *proxies;
    edge_switch recursive;   /* Take the last one there that is not a proxy's. Default off. */
    edge_switch is_volatile; /* These two are as in edge_map_options. */
    edge_switch for_relays;
} edge_geo_options;

#define EDGE_GEO(...) EDGE_OPTIONS(edge_geo_options, __VA_ARGS__)

/* Defines a variable by a table of networks. It costs nothing until a template uses it. */
EDGE_API edge_scope *edge_geo_add(edge_server *server, const edge_geo_options *options);

typedef struct edge_geo_entry_options {
    size_t size;
    const edge_origin *origin;
    const char *addresses; /* Required: "192.0.2.1", "2001:db8::/32" or "10.0.0.5-10.0.3.9". */
    const char *value;     /* A plain text. NULL removes an earlier entry for the same addresses. */
} edge_geo_entry_options;

#define EDGE_GEO_ENTRY(...) EDGE_OPTIONS(edge_geo_entry_options, __VA_ARGS__)

/* The narrowest entry wins, and of equal ones the last. Ranges may nest, but not partly overlap. */
EDGE_API int edge_geo_entry_add(edge_scope *geo, const edge_geo_entry_options *options);

/* Variables that divide clients into groups of given sizes, as for A/B tests. */

typedef struct edge_split_options {
    size_t size;
    const edge_origin *origin;
    const char *name;   /* Required: the variable that it defines, without the "$". */
    const char *source; /* Required: a template for the key, which is hashed as in nginx. */
    /*
     * Pairs of a share and its value, as in EDGE_LIST("0.5%", "new", "*", "old"). A share has two
     * decimals at most, and "*" is the rest. For a key beyond all shares the value is empty.
     */
    const char *const *shares;
    const void *reserved;
    edge_switch for_relays; /* As in edge_map_options. */
} edge_split_options;

#define EDGE_SPLIT(...) EDGE_OPTIONS(edge_split_options, __VA_ARGS__)

EDGE_API int edge_split_add(edge_server *server, const edge_split_options *options);

#ifdef __cplusplus
}
#endif

#endif
