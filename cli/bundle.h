/* A bundle is all the messages that the root parent has sent for one command. */
#pragma once

#include "pool.h"

#include <edge/edge.h>

/* With this many, hash chains stay short even with a file for each of 10,000 sites. */
enum {
    BUNDLE_BUCKETS = 4096
};

struct bundle {
    struct pool pool;
    struct bundle_item *first; /* In the order of arrival. */
    struct bundle_item *last;
    struct bundle_item *buckets[BUNDLE_BUCKETS];
    int command;
    bool lacks_descriptors; /* Some descriptors were lost to this process's limit. */
};

struct bundle_item {
    const edge_resource *message;
    struct bundle_item *next;
    struct bundle_item *next_in_bucket;
};

void bundle_add(struct bundle *bundle, const edge_resource *message);
/* An edge_resource_finder, whose `user` is a bundle or NULL. */
const edge_resource *bundle_find(void *user, int kind, const char *name);
/* The log's descriptor, which stays the bundle's, or -1. A NULL path is standard error. */
int bundle_find_log(struct bundle *bundle, const char *path);
