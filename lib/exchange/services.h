/* What a worker provides to its exchanges. */
#pragma once

#include "config/snapshot.h"
#include "http/date.h"
#include "loop/loop.h"
#include "metrics/registry.h"
#include "upstream/group.h"

/* The time as logs write it, in C strings. */
struct stamps {
    char iso8601[sizeof "1970-01-01T00:00:00+00:00"];
    char local[sizeof "01/Jan/1970:00:00:00 +0000"];
    uint64_t expire;
};

struct services {
    struct loop *loop;
    struct regex_scratch *regex;
    struct pools *pools;
    struct file_cache *file_cache;
    struct offload *file_threads;          /* Shared by all workers. */
    struct spool_budget *spool_budget;     /* Shared by all workers. */
    const _Atomic unsigned *stop_requests; /* NULL if no server runs. */
    void *modules[MODULE_COUNT];           /* Each module's state for this worker. */
    uint64_t seed;                         /* Random, for tables whose keys clients choose. */
    uint64_t collected_bytes; /* What gateways hold of request bodies that stated no length. */
    struct link detached;     /* The subrequests that may outlive their clients. */
    size_t detached_count;

    char date[HTTP_DATE_LENGTH];
    uint64_t date_expires;
    struct stamps stamps;
};

/* The value of a Date header. Its bytes change as time passes, but its length doesn't. */
struct text services_date(struct services *services);

/*
 * A worker's reference to a snapshot. Its count isn't atomic, so taking a reference touches no
 * memory that another worker uses. It is a block so that slices can point into the snapshot.
 */
struct lease {
    struct block block;
    struct snapshot *snapshot;
    const struct memory *memory;
    struct groups *groups;
    struct series_shard *
        *shards; /* For the snapshot's metric sets, each opened when first needed. */
};

/* `previous` may be NULL. */
MUST_USE struct lease *lease_new(const struct group_services *services, struct snapshot *snapshot,
                                 const struct lease *previous);
/* `metered` is a site's or an upstream's index in the metric sets. NULL when memory is out. */
struct series_shard *lease_shard(struct lease *lease, size_t metered);
