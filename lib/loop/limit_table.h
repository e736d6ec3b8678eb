/*
 * A bounded table of numbers that all workers share. It is split into shards with a lock each, and
 * takes memory as it fills. Each table is used in only one of the three ways below.
 */
#pragma once

#include "base/duration.h"
#include "base/memory.h"
#include "base/text.h"

struct limit_table;

/* `seed` must be random, since peers choose the keys. */
MUST_USE struct limit_table *limit_table_new(const struct memory *memory, size_t capacity,
                                             uint64_t seed);
void limit_table_free(struct limit_table *table);

/* Hashes a key of any length to the number that stands for it, which is never zero. */
uint64_t limit_table_key(const struct limit_table *table, struct text key);

struct limit_table_usage {
    size_t keys;
    size_t capacity;
    uint64_t evictions; /* Keys that were forgotten while they still counted. */
    uint64_t overflows; /* Keys that found no room. */
};

struct limit_table_usage limit_table_usage(struct limit_table *table);
/* The `read` of a sampler, which shows that usage in the metrics. */
void limit_table_sample(void *table, uint64_t *values);

/* Rate buckets. A full table forgets its least recently used key. */
struct pace {
    uint64_t interval;
    uint64_t burst;
};

/*
 * Takes a turn from the key's bucket if the turn is at most a burst away. Either way it reports how
 * long the wait for that turn is. It fails if there is no memory for the key.
 */
MUST_USE bool limit_table_take_turn(struct limit_table *table, uint64_t key, struct pace pace,
                                    uint64_t now, uint64_t *wait);
void limit_table_return_turn(struct limit_table *table, uint64_t key, struct pace pace);

/* Marks that expire. A full table forgets its least recently used key. */
void limit_table_mark(struct limit_table *table, uint64_t key, uint64_t now, uint64_t lifetime);
bool limit_table_is_marked(struct limit_table *table, uint64_t key, uint64_t now);

/* Counts. A key is kept until its count is back at zero. */
enum limit_table_hold {
    LIMIT_TABLE_HELD,
    LIMIT_TABLE_AT_LIMIT,
    LIMIT_TABLE_FULL
};

MUST_USE enum limit_table_hold limit_table_hold(struct limit_table *table, uint64_t key,
                                                uint64_t most);
void limit_table_release(struct limit_table *table, uint64_t key);

/*
 * Rate buckets or counts that other servers have too. The table decides as any other does, and
 * notes which keys are used. One thread collects those, and later says what the others have used.
 */
MUST_USE struct limit_table *limit_table_new_shared(const struct memory *memory, size_t capacity,
                                                    uint64_t seed, bool is_for_rates);

struct limit_report {
    uint64_t id;     /* Stands for the key, and is the same on every server. */
    uint64_t amount; /* The time that the turns since the last report take up, or else the count. */
    uint64_t age;    /* Of the first such turn. */
    /* For limit_table_learn(): how long until the shared bucket is full, or the others' count. */
    uint64_t answer;
};

/* A count that isn't zero is reported at least this often. */
#define LIMIT_REPORT_INTERVAL (2 * SECOND)

/* Begins a round, in which each key is collected once at most. */
void limit_table_begin_round(struct limit_table *table);
/* Returns how many reports it made. Fewer than `most` means that the round is complete. */
size_t limit_table_collect(struct limit_table *table, uint64_t now, struct limit_report *reports,
                           size_t most);
void limit_table_learn(struct limit_table *table, uint64_t now, const struct limit_report *reports,
                       size_t count);
