/* A table of open files that drops the least recently used. */
#include "files/cache.h"

#include "base/quota.h"

/* A larger file is cheaper to send with sendfile than from memory. */
#define LARGEST_LOADED_FILE (32 * KIB)
/* This makes the cache's memory follow from its number of entries: 8 MiB by default. */
#define CONTENT_PER_ENTRY (8 * KIB)
/* Time stamps are coarse, so a file this new could be rewritten and keep its time stamp. */
#define SETTLING_TIME (1 * SECOND)

static size_t loaded_bytes(const struct open_file *file) {
    return file->content ? (size_t)file->status.size : 0;
}

static struct open_file *oldest(const struct file_cache *cache) {
    return list_is_empty(&cache->by_recency)
               ? NULL
               : CONTAINER_OF(cache->by_recency.next, struct open_file, recency);
}

static void drop_shared_read(struct open_file **slot) {
    if (*slot)
        slice_release(&(*slot)->shared_read);
    *slot = NULL;
}

static void evict(struct file_cache *cache, struct open_file *file) {
    for (size_t i = 0; file->shared_read.length && i < SHARED_READS; i++)
        if (cache->with_reads[i] == file)
            drop_shared_read(&cache->with_reads[i]);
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
    file_cache_reset(cache, cache->limits);
    table_release(&cache->by_key);
}

void file_cache_reset(struct file_cache *cache, struct file_cache_limits limits) {
    for (struct open_file *file; (file = oldest(cache));)
        evict(cache, file);
    timer_cancel(&cache->loop->timers, &cache->sweeper);
    cache->limits = limits;
}

struct open_file *file_cache_find(struct file_cache *cache, struct text key) {
    struct open_file *file = table_find(&cache->by_key, key);
    if (!file)
        return NULL;
    file->used_at = cache->loop->now;
    link_remove(&file->recency);
    list_append(&cache->by_recency, &file->recency);
    return file;
}

void file_cache_stamp(const struct file_cache *cache, struct open_file *file) {
    file->checked_at = cache->loop->now;
    file->checked_sequence = cache->last_sequence;
}

static bool is_same_version(const struct file_status *a, const struct file_status *b) {
    return a->device == b->device && a->inode == b->inode && a->changed == b->changed &&
           a->size == b->size && a->modified == b->modified;
}

bool file_cache_confirm(const struct file_cache *cache, struct open_file *file) {
    struct file_status current;
    bool is_missing = file->error == -ENOENT || file->error == -ENOTDIR;
    if ((!is_missing && !file->is_settled) ||
        file_stat_at_once(&file->name, &current) != file->error ||
        (!is_missing && !is_same_version(&current, &file->status)))
        return false;
    file_cache_stamp(cache, file);
    return true;
}

static bool lacks_descriptor_for(const struct file_cache *cache, const struct open_file *file) {
    return open_file_has_descriptor(file) && cache->descriptors >= cache->limits.descriptors;
}

static bool can_load(const struct file_cache *cache, const struct open_file *file) {
    uint64_t size = file->status.size;
    return size > 0 && size <= LARGEST_LOADED_FILE &&
           cache->content_bytes + size <= (uint64_t)cache->limits.entries * CONTENT_PER_ENTRY;
}

/* The page cache already has the bytes, so they are copied only when descriptors run short. */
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
    struct io *io = cache->loop->io;
    uint64_t checked = io->backend->wall_time(io) - (io->backend->now(io) - file->checked_at);
    file->is_settled = !file->error && file->status.changed + SETTLING_TIME <= checked;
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

void file_cache_share_read(struct file_cache *cache, struct open_file *file,
                           const struct slice *bytes) {
    /* The copy would count against a quota for as long as the entry stays. */
    if (!bytes->length || bytes->length != file->status.size ||
        bytes->length > LARGEST_LOADED_FILE || !link_is_listed(&file->recency) ||
        quota_applies(cache->loop->memory))
        return;
    if (!file->shared_read.length) {
        struct open_file **slot = &cache->with_reads[cache->reads_shared++ % SHARED_READS];
        drop_shared_read(slot);
        *slot = file;
    }
    slice_release(&file->shared_read);
    file->shared_read = slice_share(bytes->owner, slice_text(bytes));
    file->read_sequence = cache->last_sequence;
}
