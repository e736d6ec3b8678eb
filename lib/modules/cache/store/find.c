/* Finding the stored response for a request. */
#include "modules/cache/store/private.h"

#include "modules/cache/rules/vary.h"

#include <stdatomic.h>

enum {
    MISSED_KEYS = 1 << 16,
    UNSTORABLE_SECONDS = 10,
    /* No response is stored with a longer selector. */
    SELECTOR_STORAGE = 8 << 10,
};

static uint32_t seconds_of(const struct query *query) {
    return (uint32_t)(query->now / 1000);
}

/* Variants share their key's bucket whatever their hashes, so those need no secret. */
void store_hash(const struct store *store, struct query *query) {
    query->id.key = keyed_hash(query->key, store->secret);
    query->id.variant = checksum(query->variant, query->id.key) & VARIANT_BEFORE_VARY;
}

uint64_t store_variant(const struct store *store, const struct query *query, struct text selector) {
    uint64_t low = selector.length ? keyed_hash(selector, store->secret) | 1 : 0;
    return (query->id.variant & VARIANT_BEFORE_VARY) | (low & ~VARIANT_BEFORE_VARY);
}

void query_write_selector(const struct query *query, struct text vary, struct buffer *out) {
    vary_write_selector(vary, query->request, out);
    if (query->set_fields.count)
        vary_write_selector(vary, &query->set_fields, out);
}

bool object_answers(const struct store *store, const struct cache_object *object,
                    struct query *query) {
    const struct record *record = &object->record;
    char storage[SELECTOR_STORAGE];
    struct buffer selector = buffer_over(storage, sizeof storage);
    query_write_selector(query, record->vary, &selector);
    bool is_selected = !selector.failed && text_equal(buffer_text(&selector), record->selector);
    query->id.variant =
        is_selected ? object->id.variant : store_variant(store, query, buffer_text(&selector));
    return is_selected && text_equal(record->key, query->key) &&
           text_equal(record->variant, query->variant) &&
           (!query->has_credentials || record->freshness.is_for_anyone);
}

static struct finding wait_for_disk(struct store *store, struct waiter *waiter) {
    link_remove(&waiter->link);
    list_append(&store->disk.waiters, &waiter->link);
    return (struct finding){.kind = FOUND_NOT_YET};
}

static bool is_listed(struct store *store, const struct query *query, struct waiter *waiter) {
    size_t folder = folder_of(query->id.key);
    if (!store->disk.is_open || store->disk.is_loaded[folder])
        return true;
    store->disk.is_wanted[folder] = true;
    wait_for_disk(store, waiter);
    return false;
}

/* A large file takes a while to check, so only one request does that. */
static struct finding find_on_disk(struct store *store, struct cache_entry *entry,
                                   struct waiter *waiter) {
    if (entry->is_being_read)
        return wait_for_disk(store, waiter);
    entry->is_being_read = entry->item.weight > LARGEST_RESIDENT_BODY / BLOCK_BYTES;
    return (struct finding){.kind = FOUND_ON_DISK, .file = file_of_entry(entry)};
}

static struct finding use(struct cache_entry *entry, const struct query *query, bool was_read) {
    entry->used_at = seconds_of(query);
    s3fifo_use(&entry->item);
    if (!was_read)
        s3fifo_use(&entry->object->item);
    return (struct finding){FOUND_IN_MEMORY, object_retain(entry->object), entry->is_expired,
                            .file = file_of_entry(entry)};
}

static bool survives(struct store *store, struct cache_entry *entry, const struct query *query) {
    if (entry_is_inactive(store, entry, seconds_of(query))) {
        entry_remove(store, entry);
        return false;
    }
    return !entry->object || entry->checked >= store->purges.latest ||
           entry_meet_purges(store, entry, &entry->object->record);
}

/* The newest variant has the Vary that counts, and that leads to the request's own variant. */
static struct finding find_locked(struct store *store, struct query *query, struct waiter *waiter,
                                  const struct cache_object *just_read) {
    query->generation = store->generations[query->id.key % CLAIM_LISTS];
    if (!is_listed(store, query, waiter))
        return (struct finding){.kind = FOUND_NOT_YET};
    bool knows_vary = query->id.variant & ~VARIANT_BEFORE_VARY;
    uint64_t mask = knows_vary && just_read ? UINT64_MAX : VARIANT_BEFORE_VARY;
    for (struct cache_entry *entry;
         (entry = index_find(&store->index, query->id.key, query->id.variant, mask));) {
        if (!survives(store, entry, query))
            continue;
        if (!entry->object)
            return find_on_disk(store, entry, waiter);
        if (object_answers(store, entry->object, query))
            return use(entry, query, entry->object == just_read);
        if (mask == UINT64_MAX || query->id.variant == entry->id.variant)
            break;
        s3fifo_use(&entry->object->item);
        mask = UINT64_MAX;
    }
    return (struct finding){.kind = FOUND_NOTHING, .has_other_variants = mask == UINT64_MAX};
}

struct finding store_find(struct store *store, struct query *query, struct waiter *waiter) {
    mutex_lock(&store->lock);
    struct finding finding = find_locked(store, query, waiter, NULL);
    mutex_unlock(&store->lock);
    return finding;
}

static void take_in(struct store *store, const struct entry_file *file, struct cache_object *object,
                    bool is_bad) {
    struct cache_entry *entry = index_find_id(&store->index, &file->id);
    if (!entry)
        return;
    if (entry->is_being_read)
        waiters_wake_all(&store->disk.waiters, NULL);
    entry->is_being_read = false;
    if (entry->object || (!object && !is_bad))
        return;
    if (!object) {
        entry_remove(store, entry);
        return;
    }
    entry->object = object_retain(object);
    entry->verified = fold_time(atomic_load(&object->content->file_changed));
    entry->is_expired = entry->is_expired || object->is_marked_expired;
    entry_make_resident(store, entry);
}

struct finding store_finish_reading(struct store *store, const struct entry_file *file,
                                    struct cache_object *object, bool is_bad, struct query *query,
                                    struct waiter *waiter) {
    struct finding finding = {.kind = FOUND_NOTHING};
    mutex_lock(&store->lock);
    take_in(store, file, object, is_bad);
    if (query && (object || is_bad))
        finding = find_locked(store, query, waiter, object);
    store_trim(store);
    mutex_unlock(&store->lock);
    return finding;
}

bool store_is_ready(struct store *store, const struct query *query, struct waiter *waiter) {
    mutex_lock(&store->lock);
    bool is_ready = is_listed(store, query, waiter);
    mutex_unlock(&store->lock);
    return is_ready;
}

bool store_is_waiting(struct store *store, const struct waiter *waiter) {
    mutex_lock(&store->lock);
    bool is_waiting = link_is_listed(&waiter->link);
    mutex_unlock(&store->lock);
    return is_waiting;
}

void store_stop_waiting(struct store *store, struct waiter *waiter) {
    mutex_lock(&store->lock);
    link_remove(&waiter->link);
    mutex_unlock(&store->lock);
    waiter_release(waiter);
}

/* Notes are about a key as a whole, since its Vary may not be known yet. */
static uint64_t hash_for_notes(const struct query *query) {
    return hash_of_id(&(struct entry_id){query->id.key, query->id.variant >> 32, 0});
}

static struct key_note *note_for(struct key_note *notes, size_t count, const struct query *query,
                                 bool takes_over) {
    uint64_t hash = hash_for_notes(query);
    struct key_note *note = &notes[hash % count];
    if (note->fingerprint != (uint32_t)(hash >> 32) && takes_over)
        *note = (struct key_note){(uint32_t)(hash >> 32), 0};
    return note->fingerprint == (uint32_t)(hash >> 32) ? note : NULL;
}

void store_note_storability(struct store *store, const struct query *query, bool is_storable) {
    mutex_lock(&store->lock);
    struct key_note *note = note_for(store->unstorable, UNSTORABLE_KEYS, query, !is_storable);
    if (note)
        note->value = is_storable ? 0 : seconds_of(query);
    mutex_unlock(&store->lock);
}

bool store_was_unstorable(struct store *store, const struct query *query) {
    mutex_lock(&store->lock);
    const struct key_note *note = note_for(store->unstorable, UNSTORABLE_KEYS, query, false);
    bool was = note && note->value && seconds_of(query) - note->value < UNSTORABLE_SECONDS;
    mutex_unlock(&store->lock);
    return was;
}

uint32_t store_count_miss(struct store *store, const struct query *query) {
    mutex_lock(&store->lock);
    if (!store->misses)
        store->misses = memory_array(store->memory, MISSED_KEYS, sizeof *store->misses);
    struct key_note *note =
        store->misses ? note_for(store->misses, MISSED_KEYS, query, true) : NULL;
    uint32_t count = note ? (note->value += note->value < UINT32_MAX) : 1;
    mutex_unlock(&store->lock);
    return count;
}
