/*
 * A worker's recent lookups, so that a popular file needn't be opened for each request. A request
 * takes a sequence number once it has been read, and may rely on any check that began after that.
 * Requests that arrive together therefore share one check, and no request sees a file as it was
 * before the request came. They share one read of a small file by the same rule.
 */
#pragma once

#include "base/table.h"
#include "files/open_file.h"
#include "loop/loop.h"

struct file_cache_limits {
    size_t entries;
    size_t descriptors;
    int64_t inactive_ms;
};

enum {
    SHARED_READS = 8
};

struct file_cache {
    struct loop *loop;
    struct table by_key;
    struct link by_recency; /* Least recently used first. */
    struct timer sweeper;
    struct file_cache_limits limits;
    size_t descriptors;
    size_t content_bytes;
    uint64_t last_sequence;
    /* The entries that have a `shared_read`. The slots are reused in turn. */
    struct open_file *with_reads[SHARED_READS];
    size_t reads_shared;
};

void file_cache_init(struct file_cache *cache, struct loop *loop, uint64_t seed,
                     struct file_cache_limits limits);
void file_cache_release(struct file_cache *cache);

/* Drops every entry and takes new limits. Sequence numbers stay valid. */
void file_cache_reset(struct file_cache *cache, struct file_cache_limits limits);

static inline uint64_t file_cache_next_sequence(struct file_cache *cache) {
    return ++cache->last_sequence;
}

/* Returns the entry, which may be out of date, or NULL. The caller gets no reference. */
struct open_file *file_cache_find(struct file_cache *cache, struct text key);
/* Records that a check begins now. Call it before the file is opened or checked. */
void file_cache_stamp(const struct file_cache *cache, struct open_file *file);
/* Checks an entry without waiting for the disk. False means that the path must be opened again. */
MUST_USE bool file_cache_confirm(const struct file_cache *cache, struct open_file *file);
/* Adds a file that has just been opened. The cache takes its own reference, if it has room. */
void file_cache_add(struct file_cache *cache, struct open_file *file);
/* Offers bytes that have just been read from a file's start to other requests. */
void file_cache_share_read(struct file_cache *cache, struct open_file *file,
                           const struct slice *bytes);
