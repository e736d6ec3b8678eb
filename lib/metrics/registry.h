/*
 * All of a server's metrics; any thread may call these functions. A series is the metrics of
 * something with a name, such as a site. It is found by its labels, so it survives reloads. Each
 * worker writes to its own shard of a series, and reading sums the shards.
 */
#pragma once

#include "base/duration.h"
#include "base/memory.h"
#include "base/text.h"
#include "metrics/counters.h"

enum series_kind {
    SERIES_SITE,
    SERIES_UPSTREAM,
    SERIES_SERVER,
    SERIES_ZONE,
    SERIES_CLIENT_TABLE,
    SERIES_LOG,
    SERIES_CERTIFICATE,
    SERIES_CACHE,
    SERIES_FLEET,
    SERIES_KINDS,
};

/* A histogram is a count for each bound, one for the rest, and the sum in microseconds. */
enum {
    HISTOGRAM_BOUNDS = 14,
    HISTOGRAM_SUM = HISTOGRAM_BOUNDS + 1,
    HISTOGRAM_VALUES
};

struct bound {
    uint64_t most;
    const char *label;
};

extern const struct bound histogram_bounds[HISTOGRAM_BOUNDS + 1];

/* The indexes of each kind's values. */
enum {
    SITE_DURATION = 0,
    SITE_RESPONSES = HISTOGRAM_VALUES,
    MOST_SERIES_VALUES = SITE_RESPONSES + STATUS_CLASSES,

    UPSTREAM_DURATION = 0,

    SERVER_REQUESTS = 0,
    SERVER_FAILURES,
    SERVER_ACTIVE,
    SERVER_HEALTHY,
    SERVER_RESTING,
    SERVER_IS_DOWN,
    SERVER_FAILS_CHECKS,
    SERVER_HAS_JOINED,

    TABLE_KEYS = 0,
    TABLE_CAPACITY,
    TABLE_EVICTIONS,
    TABLE_OVERFLOWS,

    LOG_DROPS = 0,

    CERTIFICATE_EXPIRY = 0,

    CACHE_REQUESTS = 0, /* One for each of seven outcomes. */
    CACHE_EVICTIONS = 7,
    CACHE_PURGES,
    CACHE_DISK_ERRORS,
    CACHE_COUNTS,
    CACHE_ENTRIES = CACHE_COUNTS,
    CACHE_BYTES, /* In memory, and then on disk. */
    CACHE_LIMIT_BYTES = CACHE_BYTES + 2,

    FLEET_CONNECTED = 0,
    FLEET_INSTANCES,
    FLEET_FAILURES,
};

/* Adds values that are kept elsewhere to a series. It runs on any thread, under the lock. */
struct sampler {
    void (*read)(void *source, uint64_t *values);
    void *source;
};

enum {
    CACHE_LINE = 64
};

struct series_shard {
    struct link link;
    struct series *series;
    struct sampler sampler;
    char gap_before[CACHE_LINE];
    _Atomic uint64_t values[MOST_SERIES_VALUES];
    char gap_after[CACHE_LINE];
};

/* Finds or makes a series. `second` is empty for the kinds that have one label. */
MUST_USE struct series *series_acquire(struct metrics *metrics, enum series_kind kind,
                                       struct text first, struct text second);
void series_release(struct series *series);

/* A shard retains its series. The sampler, which may be zero, is used until the shard closes. */
MUST_USE struct series_shard *shard_open(struct series *series, struct sampler sampler);
/* Adds the shard's counts to the series' totals. `shard` may be NULL. */
void shard_close(struct series_shard *shard);

static inline void shard_add(struct series_shard *shard, unsigned value) {
    cell_add(&shard->values[value], 1);
}

static inline void shard_observe(struct series_shard *shard, unsigned histogram,
                                 uint64_t duration) {
    unsigned bucket = 0;
    while (duration > histogram_bounds[bucket].most)
        bucket++;
    shard_add(shard, histogram + bucket);
    cell_add(&shard->values[histogram + HISTOGRAM_SUM], duration / 1000);
}

MUST_USE struct metrics *metrics_new(const struct memory *memory);
/* Call this after every snapshot and worker is gone. `metrics` may be NULL. */
void metrics_free(struct metrics *metrics);

/* What a thread has counted is kept when it leaves. */
void metrics_join(struct metrics *metrics, struct counters *counters);
void metrics_leave(struct counters *counters);

/* These take the lock, and are for the counters that no worker owns. */
void metrics_add(struct metrics *metrics, enum counter counter, uint64_t amount);
void metrics_set(struct metrics *metrics, enum counter counter, uint64_t value);

/* Fills in COUNTER_KINDS values. */
void metrics_sum(struct metrics *metrics, uint64_t *values);

struct metric_set {
    struct series *series;
    struct sampler sampler;
};

/*
 * Makes these series visible to readers, along with those of upstream servers that have a shard.
 * Once it returns, the previous call's samplers are no longer used.
 */
void metrics_show(struct metrics *metrics, const struct metric_set *metric_sets, size_t count);
