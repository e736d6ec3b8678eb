/* The table of a cache's entries. It holds hashes, and the texts behind them are in the objects. */
#pragma once

#include "modules/cache/store/s3fifo.h"

/* Tells one stored response from every other that there has been. It is also its file's name. */
struct entry_id {
    uint64_t key;
    /* The high half is from what the cache adds to the key, and the low half from Vary. */
    uint64_t variant;
    uint64_t stamp; /* When its fill began, in the cache's own order of events. */
};

#define VARIANT_BEFORE_VARY UINT64_C(0xffffffff00000000)

/* A million of these must fit in 128 MB with the tables around them, so it stays at 88 bytes. */
struct cache_entry {
    struct cache_entry *next;
    struct entry_id id;
    uint64_t checked;            /* No purge up to this stamp covers it. */
    struct s3fifo_item item;     /* Its weight is its file's size in blocks. */
    struct cache_object *object; /* NULL while it is only on disk. */
    uint32_t used_at;            /* In seconds. */
    uint32_t verified;           /* From its file's time stamp when it was last found intact. */
    bool has_file;
    bool is_being_written;
    bool is_being_read;
    bool is_expired; /* By a soft purge. */
    bool lacks_mark; /* Its file doesn't say yet that it is expired. */
};

struct cache_index {
    const struct memory *memory;
    struct cache_entry **buckets; /* All entries of one key are in one bucket. */
    size_t capacity;
    size_t count;
};

MUST_USE bool index_init(struct cache_index *index, const struct memory *memory);
/* The entries are the caller's to free. */
void index_release(struct cache_index *index);

/* Growing only ever moves an entry to a later bucket, so a walk in their order misses none. */
void index_add(struct cache_index *index, struct cache_entry *entry);
void index_remove(struct cache_index *index, struct cache_entry *entry);

/* The newest entry of the key whose variant is the same in the bits of `mask`, or NULL. */
struct cache_entry *index_find(const struct cache_index *index, uint64_t key, uint64_t variant,
                               uint64_t mask);
struct cache_entry *index_find_id(const struct cache_index *index, const struct entry_id *id);
/* If the key has `most` entries or more, the one that is least in demand. Otherwise NULL. */
struct cache_entry *index_find_surplus(const struct cache_index *index, uint64_t key, size_t most);
