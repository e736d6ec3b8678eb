/* A store's life, and adding, evicting and removing its entries. */
#include "modules/cache/store/private.h"

#include "modules/cache/store/disk.h"

#include <stdatomic.h>

/* A client can ask for any number of variants, and must not be able to make a bucket long. */
enum {
    MOST_VARIANTS = 64
};

static bool init_locks(struct store *store) {
    if (!mutex_init(&store->lock))
        return false;
    if (mutex_init(&store->disk.lock)) {
        if (condition_init(&store->disk.has_work))
            return true;
        mutex_destroy(&store->disk.lock);
    }
    mutex_destroy(&store->lock);
    return false;
}

struct store *store_new(const struct memory *memory, const struct log *log, uint64_t secret,
                        const char *folder) {
    struct store *store = memory_zalloc(memory, sizeof *store);
    if (!store || !init_locks(store)) {
        memory_free(memory, store);
        return NULL;
    }
    store->memory = memory;
    store->log = log;
    store->secret = secret;
    s3fifo_init(&store->entries, memory);
    s3fifo_init(&store->objects, memory);
    purge_log_init(&store->purges, memory, secret);
    list_init(&store->disk.waiters);
    for (size_t i = 0; i < CLAIM_LISTS; i++)
        list_init(&store->claims[i]);
    store->bodies = tally_new(memory);
    if (store->bodies && index_init(&store->index, memory) &&
        (!folder || disk_set_folder(store, folder)))
        return store;
    store_free(store);
    return NULL;
}

void store_free(struct store *store) {
    disk_close(store);
    for (size_t i = 0; i < store->index.capacity; i++) {
        for (struct cache_entry *entry = store->index.buckets[i], *next; entry; entry = next) {
            next = entry->next;
            object_release(entry->object);
            memory_free(store->memory, entry);
        }
    }
    index_release(&store->index);
    s3fifo_release(&store->entries);
    s3fifo_release(&store->objects);
    purge_log_release(&store->purges);
    condition_destroy(&store->disk.has_work);
    mutex_destroy(&store->disk.lock);
    mutex_destroy(&store->lock);
    tally_subtract(store->bodies, 1);
    memory_free(store->memory, store->misses);
    memory_free(store->memory, store);
}

void store_set_limits(struct store *store, const struct store_limits *limits) {
    mutex_lock(&store->lock);
    store->limits = *limits;
    store_trim(store);
    condition_wake_one(&store->disk.has_work);
    mutex_unlock(&store->lock);
}

bool store_has_disk(const struct store *store) {
    return store->disk.is_open;
}

void store_count(struct store *store, unsigned value) {
    atomic_fetch_add_explicit(&store->counts[value], 1, memory_order_relaxed);
}

void store_sample(void *source, uint64_t *values) {
    struct store *store = source;
    for (size_t i = 0; i < CACHE_COUNTS; i++)
        values[i] += atomic_load_explicit(&store->counts[i], memory_order_relaxed);
    mutex_lock(&store->lock);
    values[CACHE_ENTRIES] += store->index.count;
    values[CACHE_BYTES] += store->objects.weight * MEMORY_UNIT;
    values[CACHE_BYTES + 1] += store->entries.weight * BLOCK_BYTES * store->disk.is_open;
    values[CACHE_LIMIT_BYTES] += store->limits.memory_bytes;
    if (store->disk.is_open && store->limits.disk_bytes != UINT64_MAX)
        values[CACHE_LIMIT_BYTES + 1] += store->limits.disk_bytes;
    mutex_unlock(&store->lock);
}

static void drop_object(struct store *store, struct cache_entry *entry) {
    if (entry->object)
        s3fifo_remove(&store->objects, &entry->object->item);
    object_release(entry->object);
    entry->object = NULL;
}

void entry_remove(struct store *store, struct cache_entry *entry) {
    index_remove(&store->index, entry);
    s3fifo_remove(&store->entries, &entry->item);
    drop_object(store, entry);
    if (entry->is_being_read)
        waiters_wake_all(&store->disk.waiters, NULL);
    if (!entry->has_file) {
        memory_free(store->memory, entry);
        return;
    }
    entry->next = store->disk.doomed;
    store->disk.doomed = entry;
    if (!entry->next)
        condition_wake_one(&store->disk.has_work);
}

bool store_evict(struct store *store) {
    struct s3fifo_item *item = s3fifo_choose(&store->entries);
    if (!item)
        return false;
    struct cache_entry *entry = CONTAINER_OF(item, struct cache_entry, item);
    s3fifo_remember(&store->entries, hash_of_id(&entry->id));
    entry_remove(store, entry);
    store_count(store, CACHE_EVICTIONS);
    return true;
}

static void evict_from_memory(struct store *store) {
    struct cache_object *object =
        CONTAINER_OF(s3fifo_choose(&store->objects), struct cache_object, item);
    struct cache_entry *entry = index_find_id(&store->index, &object->id);
    s3fifo_remember(&store->objects, hash_of_id(&object->id));
    if (entry->has_file) {
        drop_object(store, entry);
        return;
    }
    entry_remove(store, entry);
    store_count(store, CACHE_EVICTIONS);
}

static bool is_over_on_disk(const struct store *store) {
    return store->disk.is_open &&
           store->entries.weight * BLOCK_BYTES + store->reserved_disk > store->limits.disk_bytes;
}

void store_trim(struct store *store) {
    while ((store->index.count > store->limits.entries || is_over_on_disk(store)) &&
           store_evict(store))
        continue;
    /* With a disk, what fills hold is on its way there, and has a bound of its own. */
    uint64_t reserved = store->disk.is_open ? 0 : store->reserved_memory;
    while (store->objects.count &&
           store->objects.weight * MEMORY_UNIT + reserved > store->limits.memory_bytes)
        evict_from_memory(store);
}

/* A response that is replaced is in demand, so its successor skips the small queues. */
static void make_way(struct store *store, struct cache_entry *older) {
    s3fifo_remember(&store->entries, hash_of_id(&older->id));
    s3fifo_remember(&store->objects, hash_of_id(&older->id));
    entry_remove(store, older);
}

struct cache_entry *entry_add(struct store *store, const struct entry_id *id, uint32_t blocks,
                              uint32_t now) {
    struct cache_entry *older = index_find(&store->index, id->key, id->variant, UINT64_MAX);
    if (older && older->id.stamp >= id->stamp)
        return NULL;
    if (older)
        make_way(store, older);
    struct cache_entry *surplus = index_find_surplus(&store->index, id->key, MOST_VARIANTS);
    if (surplus)
        entry_remove(store, surplus);
    struct cache_entry *entry = memory_alloc(store->memory, sizeof *entry);
    if (!entry)
        return NULL;
    *entry = (struct cache_entry){.id = *id, .checked = id->stamp, .used_at = now};
    index_add(&store->index, entry);
    s3fifo_add(&store->entries, &entry->item, hash_of_id(id), blocks);
    return entry;
}

/* An open file is charged a share of the memory, which bounds how many there are. */
void entry_make_resident(struct store *store, struct cache_entry *entry) {
    struct cache_object *object = entry->object;
    const struct content *content = object->content;
    uint64_t bytes = object_overhead(object) + content_bytes_in_memory(content);
    if (content->file != IO_NO_DESCRIPTOR)
        bytes += store->limits.memory_bytes / store->limits.open_files;
    s3fifo_add(&store->objects, &object->item, hash_of_id(&object->id),
               (uint32_t)MIN((bytes + MEMORY_UNIT - 1) / MEMORY_UNIT, UINT32_MAX));
}

bool entry_is_inactive(const struct store *store, const struct cache_entry *entry, uint32_t now) {
    return now > entry->used_at && now - entry->used_at > store->limits.inactive_seconds;
}

bool entry_meet_purges(struct store *store, struct cache_entry *entry,
                       const struct record *record) {
    enum purge_effect effect = purge_log_judge(&store->purges, record, entry->checked);
    if (effect == PURGE_REMOVES) {
        entry_remove(store, entry);
        return false;
    }
    entry->checked = store->stamp;
    if (effect == PURGE_EXPIRES && !entry->is_expired)
        entry->is_expired = entry->lacks_mark = true;
    return true;
}

bool store_unload(struct store *store, const struct entry_id *id) {
    mutex_lock(&store->lock);
    struct cache_entry *entry = index_find_id(&store->index, id);
    bool stays = entry && entry->is_being_written;
    if (entry && !stays)
        drop_object(store, entry);
    mutex_unlock(&store->lock);
    return !stays;
}

void store_remove(struct store *store, const struct entry_id *id) {
    mutex_lock(&store->lock);
    struct cache_entry *entry = index_find_id(&store->index, id);
    if (entry)
        entry_remove(store, entry);
    mutex_unlock(&store->lock);
}

/* With no disk every entry has its object, so the log can be emptied on the spot. */
static void sweep_memory(struct store *store) {
    for (size_t i = 0; i < store->index.capacity; i++) {
        for (struct cache_entry *entry = store->index.buckets[i], *next; entry; entry = next) {
            next = entry->next;
            entry_meet_purges(store, entry, &entry->object->record);
        }
    }
    uint64_t settled = store_settled_stamp(store);
    bool is_held_up = settled < store->purges.latest;
    purge_log_retire(&store->purges, settled);
    /* A fill that outlasts this many purges is given up, or each further one would cost a sweep. */
    if (is_held_up && store->purges.bytes > PURGE_LOG_BYTES / 4) {
        store->purges.lost = store->stamp;
        purge_log_retire(&store->purges, store->stamp);
    }
}

static void note_purge(struct store *store, const struct purge *purge) {
    purge_log_add(&store->purges, purge, ++store->stamp);
    store->disk.is_unsaved = store->disk.is_open;
    condition_wake_one(&store->disk.has_work);
    if (!store->disk.is_open && store->purges.bytes > PURGE_LOG_BYTES / 2)
        sweep_memory(store);
}

void store_purge(struct store *store, const struct purge *purge) {
    mutex_lock(&store->lock);
    note_purge(store, purge);
    mutex_unlock(&store->lock);
}

bool store_has_purged(struct store *store) {
    mutex_lock(&store->lock);
    bool has_purged = store->purges.latest > 0;
    mutex_unlock(&store->lock);
    return has_purged;
}

void store_invalidate(struct store *store, struct text key) {
    uint64_t hash = keyed_hash(key, store->secret);
    mutex_lock(&store->lock);
    for (struct cache_entry *entry; (entry = index_find(&store->index, hash, 0, 0));)
        entry_remove(store, entry);
    LIST_FOR_EACH (link, &store->claims[hash % CLAIM_LISTS]) {
        struct claim *claim = CONTAINER_OF(link, struct claim, link);
        claim->is_void = claim->is_void || claim->id.key == hash;
    }
    if (store->disk.is_open && !store->disk.is_loaded[folder_of(hash)])
        note_purge(store, &(struct purge){PURGE_KEY, key, false});
    mutex_unlock(&store->lock);
}
