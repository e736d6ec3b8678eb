/* A worker's recent lookups, so that a popular file costs no system call to find. */
#pragma once

#include "base/table.h"
#include "files/open_file.h"
#include "loop/loop.h"

struct file_cache_limits {
    size_t entries;
    size_t descriptors;
    int64_t inactive_ms;
};

struct file_cache {
    struct loop *loop;
    struct table by_key;
    struct link by_recency; /* Least recently used first. */
    struct timer sweeper;
    struct file_cache_limits limits;
    size_t descriptors;
    size_t content_bytes;
};

void file_cache_init(struct file_cache *cache, struct loop *loop, uint64_t seed,
                     struct file_cache_limits limits);
void file_cache_release(struct file_cache *cache);

/* The entry, if it was looked up within `valid_ms`. The caller gets no reference. */
struct open_file *file_cache_find(struct file_cache *cache, struct text key, int64_t valid_ms);
/* For a file that has just been opened. Takes a reference of its own, if there is memory to. */
void file_cache_add(struct file_cache *cache, struct open_file *file);
