/* A worker's recent lookups, so that a popular file costs no system call to find. */
#pragma once

#include "base/table.h"
#include "files/open_file.h"
#include "loop/loop.h"

struct file_cache {
    struct loop *loop;
    struct table by_key;
    struct link by_recency; /* Least recently used first. */
    struct timer sweeper;
    size_t capacity;
    int64_t inactive_ms;
};

void file_cache_init(struct file_cache *cache, struct loop *loop, uint64_t seed, size_t capacity,
                     int64_t inactive_ms);
void file_cache_release(struct file_cache *cache);

/* The entry, if it was looked up within `valid_ms`. The caller gets no reference. */
struct open_file *file_cache_find(struct file_cache *cache, struct text key, int64_t valid_ms);
/* Takes a reference of its own, if there is memory to. */
void file_cache_add(struct file_cache *cache, struct open_file *file);
