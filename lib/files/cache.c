/* A table of open files that drops the least recently used. */
#include "files/cache.h"

static struct open_file *oldest(const struct file_cache *cache) {
    return list_is_empty(&cache->by_recency)
               ? NULL
               : CONTAINER_OF(cache->by_recency.next, struct open_file, recency);
}

static void evict(struct file_cache *cache, struct open_file *file) {
    table_remove(&cache->by_key, file->key);
    link_remove(&file->recency);
    block_release(&file->block);
}

static void sweep(struct timer *timer) {
    struct file_cache *cache = CONTAINER_OF(timer, struct file_cache, sweeper);
    uint64_t inactive = (uint64_t)cache->inactive_ms * MILLISECOND;
    struct open_file *file;
    while ((file = oldest(cache)) && file->used_at + inactive <= cache->loop->now)
        evict(cache, file);
    if (file)
        timer_set(&cache->loop->timers, timer, file->used_at + inactive);
}

void file_cache_init(struct file_cache *cache, struct loop *loop, uint64_t seed, size_t capacity,
                     int64_t inactive_ms) {
    *cache = (struct file_cache){
        .loop = loop, .sweeper.expire = sweep, .capacity = capacity, .inactive_ms = inactive_ms};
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

void file_cache_add(struct file_cache *cache, struct open_file *file) {
    if (cache->capacity == 0)
        return;
    struct open_file *displaced = table_find(&cache->by_key, file->key);
    if (!displaced && cache->by_key.count >= cache->capacity)
        displaced = oldest(cache);
    if (displaced)
        evict(cache, displaced);
    if (!table_put(&cache->by_key, file->key, file))
        return;
    if (!cache->sweeper.holder)
        timer_set(&cache->loop->timers, &cache->sweeper,
                  loop_after_ms(cache->loop, cache->inactive_ms));
    block_retain(&file->block);
    list_append(&cache->by_recency, &file->recency);
}
