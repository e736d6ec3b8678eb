/* A table of open files that drops the least recently used. */
#include "files/cache.h"

/* A larger file is cheaper to send with sendfile than from memory. */
#define LARGEST_LOADED_FILE (32 * KIB)
/* So the cache's memory follows from its number of entries: 8 MiB by default. */
#define CONTENT_PER_ENTRY (8 * KIB)

static size_t loaded_bytes(const struct open_file *file) {
    return file->content ? (size_t)file->status.size : 0;
}

static struct open_file *oldest(const struct file_cache *cache) {
    return list_is_empty(&cache->by_recency)
               ? NULL
               : CONTAINER_OF(cache->by_recency.next, struct open_file, recency);
}

static void evict(struct file_cache *cache, struct open_file *file) {
    table_remove(&cache->by_key, file->key);
    link_remove(&file->recency);
    cache->descriptors -= open_file_has_descriptor(file);
    cache->content_bytes -= loaded_bytes(file);
    block_release(&file->block);
}

static void sweep(struct timer *timer) {
    struct file_cache *cache = CONTAINER_OF(timer, struct file_cache, sweeper);
    uint64_t inactive = (uint64_t)cache->limits.inactive_ms * MILLISECOND;
    struct open_file *file;
    while ((file = oldest(cache)) && file->used_at + inactive <= cache->loop->now)
        evict(cache, file);
    if (file)
        timer_set(&cache->loop->timers, timer, file->used_at + inactive);
}

void file_cache_init(struct file_cache *cache, struct loop *loop, uint64_t seed,
                     struct file_cache_limits limits) {
    *cache = (struct file_cache){.loop = loop, .sweeper.expire = sweep, .limits = limits};
    table_init(&cache->by_key, loop->memory, seed);
    list_init(&cache->by_recency);
}

void file_cache_release(struct file_cache *cache) {
    for (struct open_file *file; (file = oldest(cache));)
        evict(cache, file);
    timer_cancel(&cache->loop->timers, &cache->sweeper);
    table_release(&cache->by_key);
}

struct open_file *file_cache_find(struct file_cache *cache, struct text key, int64_t valid_ms) {
    struct open_file *file = table_find(&cache->by_key, key);
    if (!file || file->opened_at + (uint64_t)valid_ms * MILLISECOND <= cache->loop->now)
        return NULL;
    file->used_at = cache->loop->now;
    link_remove(&file->recency);
    list_append(&cache->by_recency, &file->recency);
    return file;
}

static bool lacks_descriptor_for(const struct file_cache *cache, const struct open_file *file) {
    return open_file_has_descriptor(file) && cache->descriptors >= cache->limits.descriptors;
}

static bool can_load(const struct file_cache *cache, const struct open_file *file) {
    uint64_t size = file->status.size;
    return size > 0 && size <= LARGEST_LOADED_FILE &&
           cache->content_bytes + size <= (uint64_t)cache->limits.entries * CONTENT_PER_ENTRY;
}

/* Bytes in memory miss an edit in place, so they are only for want of a descriptor. */
static bool make_room(struct file_cache *cache, struct open_file *file) {
    if (cache->by_key.count >= cache->limits.entries && oldest(cache))
        evict(cache, oldest(cache));
    if (lacks_descriptor_for(cache, file) && can_load(cache, file))
        open_file_load(file);
    while (lacks_descriptor_for(cache, file) && oldest(cache))
        evict(cache, oldest(cache));
    return cache->by_key.count < cache->limits.entries && !lacks_descriptor_for(cache, file);
}

void file_cache_add(struct file_cache *cache, struct open_file *file) {
    struct open_file *stale = table_find(&cache->by_key, file->key);
    if (stale)
        evict(cache, stale);
    if (!make_room(cache, file) || !table_put(&cache->by_key, file->key, file))
        return;
    if (!cache->sweeper.holder)
        timer_set(&cache->loop->timers, &cache->sweeper,
                  loop_after_ms(cache->loop, cache->limits.inactive_ms));
    cache->descriptors += open_file_has_descriptor(file);
    cache->content_bytes += loaded_bytes(file);
    block_retain(&file->block);
    list_append(&cache->by_recency, &file->recency);
}
