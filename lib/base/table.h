/* A hash table from byte strings to pointers. Keys are not copied: they must outlive their entry.
 */
#pragma once

#include "base/memory.h"
#include "base/text.h"

struct table {
    const struct memory *memory;
    struct table_slot *slots;
    size_t capacity;
    size_t count;
    uint64_t seed;
};

/* Where peers choose the keys, `seed` must be random, and the caller must bound `count`. */
void table_init(struct table *table, const struct memory *memory, uint64_t seed);
void table_release(struct table *table);
void *table_find(const struct table *table, struct text key);
/* Adds or replaces an entry. `value` is not NULL. */
MUST_USE bool table_put(struct table *table, struct text key, void *value);
void table_remove(struct table *table, struct text key);

uint64_t table_hash(struct text key, uint64_t seed);
