/*
 * The metrics that have no label from the configuration. To add a counter, name it here, give it a
 * row in families.c and a line in docs/reference/metrics.md, and call
 * counter_add(&loop->counters, ...).
 */
#pragma once

#include "base/list.h"

#include <stdatomic.h>
#include <stdint.h>

enum {
    PROTOCOL_LABELS = 3, /* HTTP/1, 2 and 3. */
    STATUS_CLASSES = 5
};

/* The counters of one family are consecutive, in the order of its label's values. */
enum counter {
    COUNTER_ACCEPTED_TCP,
    COUNTER_ACCEPTED_QUIC,
    COUNTER_OPEN_TCP,
    COUNTER_OPEN_QUIC,
    COUNTER_REFUSED_WORKER_FULL,
    COUNTER_REFUSED_ADDRESS_FULL,
    COUNTER_REFUSED_PROXY_PROTOCOL,
    COUNTER_EVICTED_TCP,
    COUNTER_EVICTED_QUIC,
    COUNTER_EVICTED_UDP,

    COUNTER_REQUESTS,
    COUNTER_RESPONSES = COUNTER_REQUESTS + PROTOCOL_LABELS,
    COUNTER_READING = COUNTER_RESPONSES + PROTOCOL_LABELS * STATUS_CLASSES,
    COUNTER_SERVING,
    COUNTER_REQUEST_BYTES,
    COUNTER_RESPONSE_BYTES,
    COUNTER_REFUSED_RATE,
    COUNTER_REFUSED_CONCURRENCY,
    COUNTER_REFUSED_PASSWORD_RATE,
    COUNTER_REFUSED_PASSWORD_QUEUE,
    COUNTER_REFUSED_UPSTREAM_SOCKETS,
    COUNTER_COMPRESSION_REFUSALS,
    COUNTER_SPOOL_MEMORY,
    COUNTER_SPOOL_DISK,
    COUNTER_SPOOL_FILES,
    COUNTER_SPOOL_MEMORY_LIMIT,
    COUNTER_SPOOL_DISK_LIMIT,
    COUNTER_SPOOL_FILE_LIMIT,
    COUNTER_SPOOL_OVER_BUDGET,
    COUNTER_SPOOL_OVER_SHARE,
    COUNTER_SPOOL_DISK_FAILED,
    COUNTER_QUIC_STEERED,
    COUNTER_SESSIONS,
    COUNTER_SESSIONS_OPEN,
    COUNTER_WEBTRANSPORT_STREAMS,
    COUNTER_DATAGRAMS_RECEIVED,
    COUNTER_DATAGRAMS_DROPPED,

    COUNTER_RELOADS_SUCCEEDED,
    COUNTER_RELOADS_FAILED,
    COUNTER_CERTIFICATES_OBTAINED,
    COUNTER_CERTIFICATES_FAILED,
    COUNTER_WORKERS,
    COUNTER_START_TIME,
    COUNTER_BUILD,
    COUNTER_KINDS,
};

/* One thread's counters. Only that thread writes them, and any thread may read them. */
struct counters {
    struct metrics *metrics; /* NULL until metrics_join(). */
    struct link link;
    _Atomic uint64_t values[COUNTER_KINDS];
};

/* With one writer there is no need for a locked instruction. */
static inline void cell_add(_Atomic uint64_t *cell, uint64_t amount) {
    atomic_store_explicit(cell, atomic_load_explicit(cell, memory_order_relaxed) + amount,
                          memory_order_relaxed);
}

/* The amount is negative when a gauge goes down. */
static inline void counter_add(struct counters *counters, unsigned counter, int64_t amount) {
    cell_add(&counters->values[counter], (uint64_t)amount);
}
