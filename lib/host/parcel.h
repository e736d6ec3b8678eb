/* Bytes on their way from a host's thread to a worker, copied or lent, and a bounded queue. */
#pragma once

#include "base/slice.h"
#include "host/handle.h"

#include <edge/handler.h>

/* The bytes as the public structs give them. */
struct payload {
    struct text bytes;
    edge_release_callback *release;
    void *release_user;
};

/* Fills in `bytes`. False if the three don't go together. */
MUST_USE bool payload_read(struct payload *payload, const char *text, const void *bytes,
                           int64_t length);

/* Any thread makes one; once the worker has it, it is a block like any other. */
struct parcel {
    struct block block;
    struct parcel *next;
    struct memory memory;
    struct payload lent;
    size_t length; /* Of `own`: the prefix, and then the payload unless that is lent. */
    char own[];
};

/* The caller writes the prefix. */
MUST_USE struct parcel *parcel_new(const struct memory *memory, size_t prefix_length,
                                   const struct payload *payload);
/* For one that no worker took, or NULL: lent bytes are the host's again, with no callback. */
void parcel_discard(struct parcel *parcel);

/* Guarded by its handle's lock. Zeroed but for `limit`, it is empty. */
struct parcel_queue {
    struct parcel *first, *last;
    size_t bytes; /* With each parcel's own size, so that empty ones count too. */
    size_t limit;
    bool has_refused;
};

/* False if `limit` bytes are waiting already. */
MUST_USE bool parcel_queue_admits(struct parcel_queue *queue);
void parcel_queue_push(struct parcel_queue *queue, struct parcel *parcel);
/* NULL when it is empty. */
MUST_USE struct parcel *parcel_queue_pop(struct parcel_queue *queue);
/* Whether the host is owed word that there is room again. Clear `has_refused` on giving it. */
static inline bool parcel_queue_has_recovered(const struct parcel_queue *queue) {
    return queue->has_refused && queue->bytes <= queue->limit / 2;
}
/* On the worker, once the handle is closed, and without the lock. */
void parcel_queue_release(struct parcel_queue *queue);

/* What is left to send of one parcel. It is the worker's; zeroed, it is empty. */
struct parcel_reader {
    struct slice own;
    struct slice lent;
};

/* The reader must be empty. It takes references of its own, from `skipped` bytes in. */
void parcel_reader_open(struct parcel_reader *reader, struct parcel *parcel, size_t skipped);
struct slice parcel_reader_cut(struct parcel_reader *reader, size_t limit);
void parcel_reader_release(struct parcel_reader *reader);

static inline bool parcel_reader_is_empty(const struct parcel_reader *reader) {
    return !reader->own.length && !reader->lent.length;
}
