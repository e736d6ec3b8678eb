/*
 * A bounded table of numbers that all workers share. It is split into shards with a lock each, and
 * takes memory as it fills. One tally is used in one of the three ways below.
 */
#pragma once

#include "base/memory.h"
#include "base/text.h"

struct tally;

/* `seed` must be random, since peers choose the keys. */
MUST_USE struct tally *tally_new(const struct memory *memory, size_t capacity, uint64_t seed);
void tally_free(struct tally *tally);

/* What stands for a key of any length. Never zero. */
uint64_t tally_key(const struct tally *tally, struct text key);

struct tally_usage {
    size_t keys;
    size_t capacity;
    uint64_t evictions; /* Keys that were forgotten while they still counted. */
    uint64_t overflows; /* Keys that found no room. */
};

struct tally_usage tally_usage(struct tally *tally);

/* Buckets. A full tally forgets its least recently used key. */
struct pace {
    uint64_t interval;
    uint64_t burst;
};

/*
 * Takes a turn if it is at most a burst away, and says how far away it is in either case. Without
 * memory for the key, it fails.
 */
MUST_USE bool tally_take_turn(struct tally *tally, uint64_t key, struct pace pace, uint64_t now,
                              uint64_t *wait);
void tally_return_turn(struct tally *tally, uint64_t key, struct pace pace);

/* Marks that expire. A full tally forgets its least recently used key. */
void tally_mark(struct tally *tally, uint64_t key, uint64_t now, uint64_t lifetime);
bool tally_is_marked(struct tally *tally, uint64_t key, uint64_t now);

/* Counts. A key is kept until its count is back at zero. */
enum tally_hold {
    TALLY_HELD,
    TALLY_AT_LIMIT,
    TALLY_FULL
};

MUST_USE enum tally_hold tally_hold(struct tally *tally, uint64_t key, uint64_t most);
void tally_release(struct tally *tally, uint64_t key);
