/* Making the guards' tables, and finding a zone's. */
#include "guards/store.h"

/* Hashing gets half of the cores at most, so that a flood of passwords leaves workers the rest. */
enum {
    MOST_VERIFIERS = 4
};

static void free_tally(void *tally) {
    tally_free(tally);
}

static struct tally *new_tally(struct guard_store *store, size_t capacity) {
    struct tally *tally = tally_new(store->arena.memory, capacity, store->secrets.seed);
    return tally && arena_on_release(&store->arena, free_tally, tally) ? tally : NULL;
}

bool guard_store_init(struct guard_store *store, const struct memory *memory, struct io *io,
                      size_t tracked_clients) {
    if (!mutex_init(&store->zones_lock))
        return false;
    arena_init(&store->arena, memory, SIZE_MAX);
    list_init(&store->zones);
    table_init(&store->zones_by_identity, memory, 0);
    if (!io->backend->random(io, &store->secrets, sizeof store->secrets))
        return false;
    size_t half = thread_core_count() / 2;
    store->verifiers = offload_new(memory, half ? MIN(half, MOST_VERIFIERS) : 1);
    store->connections = new_tally(store, tracked_clients);
    store->password_turns = new_tally(store, tracked_clients);
    store->good_passwords = new_tally(store, tracked_clients);
    return store->verifiers && store->connections && store->password_turns && store->good_passwords;
}

void guard_store_release(struct guard_store *store) {
    if (!store->arena.memory)
        return;
    offload_free(store->verifiers);
    table_release(&store->zones_by_identity);
    mutex_destroy(&store->zones_lock);
    arena_release(&store->arena);
    memory_wipe(&store->secrets, sizeof store->secrets);
}

static void free_zone(struct stored_zone *stored) {
    if (stored->tally)
        tally_free(stored->tally);
    buffer_release(&stored->identity);
    memory_free(stored->store->arena.memory, stored);
}

static void leave_zone(void *object) {
    struct stored_zone *stored = object;
    struct guard_store *store = stored->store;
    mutex_lock(&store->zones_lock);
    if (--stored->users == 0) {
        table_remove(&store->zones_by_identity, buffer_text(&stored->identity));
        link_remove(&stored->link);
        free_zone(stored);
    }
    mutex_unlock(&store->zones_lock);
}

/* A zone that changes its kind or its size starts afresh. */
static struct stored_zone *new_zone(struct guard_store *store, const struct zone *zone) {
    struct stored_zone *stored = memory_zalloc(store->arena.memory, sizeof *stored);
    if (!stored)
        return NULL;
    stored->store = store;
    stored->identity = buffer_growing(NULL, 0, store->arena.memory, SIZE_MAX / 2);
    buffer_append(&stored->identity, zone->name);
    buffer_append(&stored->identity, zone->interval ? TEXT("\nrate ") : TEXT("\nconcurrency "));
    buffer_append_number(&stored->identity, zone->capacity);
    stored->name = text_head(buffer_text(&stored->identity), zone->name.length);
    if (!stored->identity.failed)
        return stored;
    free_zone(stored);
    return NULL;
}

static bool add_zone(struct guard_store *store, struct stored_zone *stored, size_t capacity) {
    stored->tally = tally_new(store->arena.memory, capacity, store->secrets.seed);
    if (!stored->tally ||
        !table_put(&store->zones_by_identity, buffer_text(&stored->identity), stored))
        return false;
    list_append(&store->zones, &stored->link);
    return true;
}

static struct stored_zone *join_zone(struct guard_store *store, const struct zone *zone) {
    struct stored_zone *fresh = new_zone(store, zone);
    if (!fresh)
        return NULL;
    mutex_lock(&store->zones_lock);
    struct stored_zone *stored =
        table_find(&store->zones_by_identity, buffer_text(&fresh->identity));
    if (!stored && add_zone(store, fresh, zone->capacity))
        stored = fresh;
    if (stored)
        stored->users++;
    mutex_unlock(&store->zones_lock);
    if (stored != fresh)
        free_zone(fresh);
    return stored;
}

bool guard_store_attach(struct guard_store *store, struct snapshot *snapshot) {
    for (size_t i = 0; i < snapshot->zones.count; i++) {
        struct zone *zone = snapshot->zones.items[i];
        struct stored_zone *stored = join_zone(store, zone);
        if (!stored || !arena_on_release(&snapshot->arena, leave_zone, stored))
            return false;
        zone->tally = stored->tally;
    }
    return true;
}
