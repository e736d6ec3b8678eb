/* Responses on their way in: sharing them among requests, making room, and publishing them. */
#include "modules/cache/store/private.h"

#include <stdatomic.h>

static struct link *claims_for(struct store *store, uint64_t key) {
    return &store->claims[key % CLAIM_LISTS];
}

static struct claim *claim_at(const struct link *link) {
    return CONTAINER_OF(link, struct claim, link);
}

static bool is_relevant(const struct claim *claim, const struct query *query) {
    return claim->id.key == query->id.key && claim->is_shared && !claim->is_void &&
           !((claim->id.variant ^ query->id.variant) & VARIANT_BEFORE_VARY);
}

static struct claim *find_arriving(struct store *store, struct query *query, uint64_t since) {
    LIST_FOR_EACH (link, claims_for(store, query->id.key)) {
        struct claim *claim = claim_at(link);
        const struct cache_object *object = claim->object;
        if (object && atomic_load(&claim->advanced_at) >= since && is_relevant(claim, query) &&
            object_answers(store, object, query) &&
            purge_log_judge(&store->purges, &object->record, claim->id.stamp) == PURGE_MISSES &&
            freshness_left(&object->record.freshness, query->now) > 0)
            return claim;
    }
    return NULL;
}

static struct claim *find_newest(struct store *store, const struct query *query) {
    const struct link *claims = claims_for(store, query->id.key);
    for (const struct link *link = claims->previous; link != claims; link = link->previous)
        if (is_relevant(claim_at(link), query) && claim_at(link)->id.variant == query->id.variant)
            return claim_at(link);
    return NULL;
}

static bool may_wait_for(const struct claim *other, const struct query *query,
                         const struct sharing *sharing) {
    return sharing->waiter && !other->object &&
           sharing->now < other->began_at + sharing->patience &&
           !(sharing->has_waited && sharing->waited_variant == query->id.variant);
}

static struct claiming claim_locked(struct store *store, struct query *query,
                                    const struct sharing *sharing, struct claim *claim) {
    if (sharing->checks_generation &&
        query->generation != store->generations[query->id.key % CLAIM_LISTS])
        return (struct claiming){.kind = CLAIM_OUTDATED};
    struct claim *other = sharing->follower && !sharing->yields
                              ? find_arriving(store, query, sharing->follows_since)
                              : NULL;
    if (other) {
        other->is_in_demand = true;
        content_follow(other->object->content, sharing->follower);
        return (struct claiming){CLAIM_JOINED, object_retain(other->object), other->began_at};
    }
    other = find_newest(store, query);
    if (other && sharing->yields)
        return (struct claiming){.kind = CLAIM_YIELDED};
    if (other && may_wait_for(other, query, sharing)) {
        list_append(&other->waiters, &sharing->waiter->link);
        return (struct claiming){CLAIM_WAITING, .began_at = other->began_at};
    }
    claim->id = (struct entry_id){query->id.key, query->id.variant, ++store->stamp};
    claim->began_at = sharing->now;
    list_init(&claim->waiters);
    list_append(claims_for(store, query->id.key), &claim->link);
    return (struct claiming){.kind = CLAIM_MADE};
}

struct claiming store_claim(struct store *store, struct query *query, const struct sharing *sharing,
                            struct claim *claim) {
    mutex_lock(&store->lock);
    struct claiming claiming = claim_locked(store, query, sharing, claim);
    mutex_unlock(&store->lock);
    return claiming;
}

uint64_t store_settled_stamp(const struct store *store) {
    uint64_t stamp = store->stamp;
    for (size_t i = 0; i < CLAIM_LISTS; i++)
        if (!list_is_empty(&store->claims[i]))
            stamp = MIN(stamp, claim_at(store->claims[i].next)->id.stamp);
    return stamp;
}

static void set_reservation(struct store *store, struct claim *claim, uint64_t memory,
                            uint64_t disk) {
    store->reserved_memory += memory - claim->memory_bytes;
    store->reserved_disk += disk - claim->disk_bytes;
    claim->memory_bytes = memory;
    claim->disk_bytes = disk;
}

/*
 * Large responses, or many at once, could empty the main queue before the policy had any say. So
 * they may take only a tenth of the cache from it, unless they have been asked for before.
 */
static bool is_admitted(struct store *store, struct claim *claim, uint64_t reserved) {
    bool has_disk = store->disk.is_open;
    struct s3fifo *policy = has_disk ? &store->entries : &store->objects;
    uint64_t limit = has_disk ? store->limits.disk_bytes : store->limits.memory_bytes;
    uint64_t in_main =
        (policy->weight - policy->small_weight) * (has_disk ? BLOCK_BYTES : MEMORY_UNIT);
    uint64_t hash =
        hash_of_id(&(struct entry_id){claim->id.key, claim->id.variant & VARIANT_BEFORE_VARY, 0});
    claim->is_in_demand = claim->is_in_demand || claim->stale || !list_is_empty(&claim->waiters) ||
                          s3fifo_remembers(policy, hash);
    if (claim->is_in_demand || in_main + reserved <= limit ||
        in_main + reserved - limit <= limit / 10)
        return true;
    s3fifo_remember(policy, hash);
    return false;
}

/* One response may take half of a cache that has only memory, so that it can't empty it. */
static bool reserve_locked(struct store *store, struct claim *claim, size_t overhead,
                           uint64_t body_bytes) {
    const struct store_limits *limits = &store->limits;
    bool has_disk = store->disk.is_open;
    uint64_t memory = overhead + (has_disk ? MIN(body_bytes, FILL_WINDOW) : body_bytes);
    uint64_t blocks = has_disk ? blocks_of(overhead + body_bytes) : 0;
    uint64_t most_memory = has_disk ? limits->unwritten_bytes : limits->memory_bytes;
    uint64_t all_memory = store->reserved_memory - claim->memory_bytes + memory;
    uint64_t all_disk = store->reserved_disk - claim->disk_bytes + blocks * BLOCK_BYTES;
    /* Slow clients keep evicted bodies alive, and may keep as much again as the store has. */
    bool is_pinned =
        !has_disk && (atomic_load(&store->bodies->bytes) + all_memory) / 2 > most_memory;
    if (is_pinned || blocks == UINT32_MAX || memory > most_memory / 2 || all_memory > most_memory ||
        all_disk > limits->disk_bytes ||
        !is_admitted(store, claim, has_disk ? all_disk : all_memory))
        return false;
    set_reservation(store, claim, memory, blocks * BLOCK_BYTES);
    store_trim(store);
    return true;
}

bool store_reserve(struct store *store, struct claim *claim, size_t overhead, uint64_t body_bytes) {
    mutex_lock(&store->lock);
    bool has_room = reserve_locked(store, claim, overhead, body_bytes);
    mutex_unlock(&store->lock);
    return has_room;
}

void store_charge(struct store *store, struct content *content) {
    if (!store->disk.is_open)
        content_charge(content, store->bodies);
}

void store_announce(struct store *store, struct claim *claim, struct cache_object *object,
                    const struct loop *here) {
    mutex_lock(&store->lock);
    claim->object = object;
    claim->id.variant = object->id.variant;
    waiters_wake_all(&claim->waiters, here);
    mutex_unlock(&store->lock);
}

static void settle_in(struct store *store, struct cache_entry *entry, struct cache_object *object,
                      bool awaits_file) {
    entry->object = object_retain(object);
    entry->is_being_written = awaits_file;
    if (!awaits_file)
        entry_make_resident(store, entry);
    store->generations[entry->id.key % CLAIM_LISTS]++;
}

/* A variant that the new response hides must not come back into view when that one goes. */
static void remove_hidden(struct store *store, const struct entry_id *id) {
    bool varies = id->variant & ~VARIANT_BEFORE_VARY;
    for (struct cache_entry *entry = store->index.buckets[id->key & (store->index.capacity - 1)],
                            *next;
         entry; entry = next) {
        next = entry->next;
        uint64_t difference = entry->id.variant ^ id->variant;
        if (entry->id.key == id->key && difference && !(difference & VARIANT_BEFORE_VARY) &&
            entry->id.stamp < id->stamp && (!varies || !(entry->id.variant & ~VARIANT_BEFORE_VARY)))
            entry_remove(store, entry);
    }
}

static bool publish_locked(struct store *store, struct claim *claim) {
    struct cache_object *object = claim->object;
    link_remove(&claim->link);
    set_reservation(store, claim, store->disk.is_open ? claim->memory_bytes : 0, 0);
    if (claim->is_void ||
        purge_log_judge(&store->purges, &object->record, claim->id.stamp) == PURGE_REMOVES)
        return false;
    remove_hidden(store, &object->id);
    uint32_t blocks = store->disk.is_open ? object_blocks(object) : 1;
    struct cache_entry *entry =
        entry_add(store, &object->id, blocks, (uint32_t)(claim->now / 1000));
    if (!entry)
        return false;
    settle_in(store, entry, object, store->disk.is_open);
    bool stays = entry_meet_purges(store, entry, &object->record);
    store_trim(store);
    return stays;
}

bool store_publish(struct store *store, struct claim *claim) {
    mutex_lock(&store->lock);
    bool is_published = publish_locked(store, claim);
    mutex_unlock(&store->lock);
    return is_published;
}

static bool refresh_locked(struct store *store, const struct claim *claim,
                           struct cache_object *object, struct entry_file *file) {
    struct cache_entry *entry = index_find_id(&store->index, &object->id);
    /* A hard purge may cover a tag that only the old head has. */
    if (!entry || claim->is_void || !entry_meet_purges(store, entry, &claim->stale->record))
        return false;
    bool rewrites = entry->has_file;
    bool awaits_file = rewrites || entry->is_being_written;
    if (entry->object)
        s3fifo_remove(&store->objects, &entry->object->item);
    s3fifo_remember(&store->objects, hash_of_id(&entry->id));
    object_release(entry->object);
    settle_in(store, entry, object, awaits_file);
    entry->checked = claim->id.stamp;
    entry->is_expired = entry->lacks_mark = false;
    *file = file_of_entry(entry);
    bool stays = entry_meet_purges(store, entry, &object->record);
    store_trim(store);
    return stays && rewrites;
}

bool store_refresh(struct store *store, const struct claim *claim, struct cache_object *object,
                   struct entry_file *file) {
    mutex_lock(&store->lock);
    bool rewrites = refresh_locked(store, claim, object, file);
    mutex_unlock(&store->lock);
    return rewrites;
}

/* A small response that the disk has refused stays for as long as memory holds it. */
void store_finish_writing(struct store *store, const struct cache_object *object, bool is_written) {
    mutex_lock(&store->lock);
    struct cache_entry *entry = index_find_id(&store->index, &object->id);
    if (entry && entry->is_being_written && entry->object->content == object->content) {
        entry->is_being_written = false;
        if (is_written)
            entry->verified = fold_time(atomic_load(&object->content->file_changed));
        if (is_written || (!entry->has_file && object->content->length <= LARGEST_RESIDENT_BODY))
            entry_make_resident(store, entry);
        else
            entry_remove(store, entry);
        store_trim(store);
    }
    mutex_unlock(&store->lock);
}

void store_withdraw(struct store *store, struct claim *claim, const struct loop *here) {
    mutex_lock(&store->lock);
    link_remove(&claim->link);
    claim->object = NULL;
    set_reservation(store, claim, 0, 0);
    waiters_wake_all(&claim->waiters, here);
    mutex_unlock(&store->lock);
}
