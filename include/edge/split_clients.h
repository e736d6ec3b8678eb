/* Variables that divide clients into groups of given sizes, as for A/B tests. */
#ifndef EDGE_SPLIT_CLIENTS_H
#define EDGE_SPLIT_CLIENTS_H

#include "common.h"

#ifdef __cplusplus
extern "C" {
#endif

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
