/*
 * The eviction policy, S3-FIFO. A new item waits in a small queue, and moves to the main queue only
 * if it is used there, so a scan passes through without flushing the items that are in demand. An
 * item that comes back soon after it left goes straight to the main queue.
 */
#pragma once

#include "base/list.h"
#include "base/memory.h"

#include <stdint.h>

struct s3fifo_item {
    struct link link;
    uint32_t weight;
    uint8_t uses;
    bool is_in_main;
};

struct s3fifo {
    const struct memory *memory;
    struct link small, main;
    uint64_t small_weight;
    uint64_t weight;
    size_t count;
    /* Fingerprints of the items that have left, each at a place that its hash picks. */
    uint32_t *ghosts;
    size_t ghost_capacity;
};

void s3fifo_init(struct s3fifo *policy, const struct memory *memory);
void s3fifo_release(struct s3fifo *policy);

/* `hash` tells the item from others, and is the same each time that it comes. */
void s3fifo_add(struct s3fifo *policy, struct s3fifo_item *item, uint64_t hash, uint32_t weight);
/* Does nothing to an item that isn't in the policy. */
void s3fifo_remove(struct s3fifo *policy, struct s3fifo_item *item);
/* The item that should go next, which the caller then removes. NULL if there is none. */
struct s3fifo_item *s3fifo_choose(struct s3fifo *policy);
/* Remembers an item that is being evicted or replaced. */
void s3fifo_remember(struct s3fifo *policy, uint64_t hash);
bool s3fifo_remembers(const struct s3fifo *policy, uint64_t hash);

enum {
    S3FIFO_MOST_USES = 3
};

static inline void s3fifo_use(struct s3fifo_item *item) {
    if (item->uses < S3FIFO_MOST_USES)
        item->uses++;
}
