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
    arena_init(&store->arena, memory, SIZE_MAX);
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
    arena_release(&store->arena);
    memory_wipe(&store->secrets, sizeof store->secrets);
}

static struct tally *add_zone(struct guard_store *store, const struct zone *zone,
                              struct text identity) {
    struct text kept = arena_copy(&store->arena, identity);
    struct stored_zone stored = {text_head(kept, zone->name.length),
                                 new_tally(store, zone->capacity)};
    bool added = kept.data && stored.tally && VECTOR_PUSH(&store->arena, &store->zones, stored) &&
                 table_put(&store->zones_by_identity, kept, stored.tally);
    return added ? stored.tally : NULL;
}

/* A zone that changes its kind or its size starts afresh. */
static struct tally *tally_for(struct guard_store *store, const struct zone *zone) {
    struct buffer identity = buffer_growing(NULL, 0, store->arena.memory, SIZE_MAX / 2);
    buffer_append(&identity, zone->name);
    buffer_append(&identity, zone->interval ? TEXT("\nrate ") : TEXT("\nconcurrency "));
    buffer_append_number(&identity, zone->capacity);
    struct tally *tally = table_find(&store->zones_by_identity, buffer_text(&identity));
    if (!tally && !identity.failed)
        tally = add_zone(store, zone, buffer_text(&identity));
    buffer_release(&identity);
    return tally;
}

bool guard_store_attach(struct guard_store *store, struct snapshot *snapshot) {
    for (size_t i = 0; i < snapshot->zones.count; i++) {
        struct zone *zone = snapshot->zones.items[i];
        zone->tally = tally_for(store, zone);
        if (!zone->tally)
            return false;
    }
    return true;
}
