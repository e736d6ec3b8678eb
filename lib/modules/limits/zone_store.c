/* The module's life cycle. A zone of the same name, kind and size keeps its table on reload. */
#include "modules/limits/limits.h"

#include "modules/fleet/exported.h"

/* A zone's table, which lasts for as long as some snapshot has the zone. */
struct stored_zone {
    struct zone_store *store;
    size_t users;
    struct limit_table *table;
    struct text identity;
    char identity_storage[];
};

static bool start(void *state, const struct module_context *context) {
    struct zone_store *store = state;
    table_init(&store->by_identity, context->memory, 0);
    store->context = mutex_init(&store->lock) ? context : NULL;
    return store->context != NULL;
}

static void stop(void *state) {
    struct zone_store *store = state;
    table_release(&store->by_identity);
    if (store->context)
        mutex_destroy(&store->lock);
}

static void free_zone(struct stored_zone *stored) {
    limit_table_free(stored->table);
    memory_free(stored->store->context->memory, stored);
}

static void leave_zone(void *object) {
    struct stored_zone *stored = object;
    struct zone_store *store = stored->store;
    mutex_lock(&store->lock);
    if (--stored->users == 0) {
        table_remove(&store->by_identity, stored->identity);
        free_zone(stored);
    }
    mutex_unlock(&store->lock);
}

static struct stored_zone *add_zone(struct zone_store *store, struct text identity,
                                    const struct zone *zone) {
    const struct module_context *context = store->context;
    struct stored_zone *stored = memory_zalloc(context->memory, sizeof *stored + identity.length);
    if (!stored)
        return NULL;
    identity.data = memcpy(stored->identity_storage, identity.data, identity.length);
    stored->store = store;
    stored->identity = identity;
    stored->table = zone->is_shared
                        ? limit_table_new_shared(context->memory, zone->capacity, context->seed,
                                                 zone->interval != 0)
                        : limit_table_new(context->memory, zone->capacity, context->seed);
    if (stored->table && table_put(&store->by_identity, identity, stored))
        return stored;
    free_zone(stored);
    return NULL;
}

/* A zone that changes its kind, size or sharing has a new identity, and so starts empty. */
static struct stored_zone *join_zone(struct zone_store *store, const struct zone *zone,
                                     struct arena *arena) {
    const uint64_t shape[] = {zone->interval != 0, zone->capacity, zone->is_shared};
    struct text identity =
        arena_join(arena, zone->name, (struct text){(const char *)shape, sizeof shape});
    if (!identity.data)
        return NULL;
    mutex_lock(&store->lock);
    struct stored_zone *stored = table_find(&store->by_identity, identity);
    if (!stored)
        stored = add_zone(store, identity, zone);
    if (stored)
        stored->users++;
    mutex_unlock(&store->lock);
    return stored;
}

static bool prepare(void *state, struct snapshot *snapshot, struct report *report) {
    (void)report;
    struct zone_store *store = state;
    const struct zones *zones = snapshot->modules[MODULE_LIMITS];
    for (size_t i = 0; i < zones->all.count; i++) {
        struct zone *zone = zones->all.items[i];
        struct stored_zone *stored = join_zone(store, zone, &snapshot->arena);
        if (!stored || !arena_on_release(&snapshot->arena, leave_zone, stored))
            return false;
        zone->table = stored->table;
        struct fleet_zone shared = {zone->name, zone->table, zone->capacity, zone->interval != 0};
        if (HAS_MODULE_FLEET && zone->is_shared && !fleet_add_zone(snapshot, shared))
            return false;
        if (!snapshot_add_series(snapshot, store->context->metrics, SERIES_ZONE, zone->name,
                                 zone->interval ? TEXT("rate") : TEXT("concurrency"),
                                 (struct sampler){limit_table_sample, zone->table}))
            return false;
    }
    return true;
}

const struct module limits_module = {
    .serves_relays = true,
    .variables = limit_variables,
    .settings_size = sizeof(struct limit_settings),
    .snapshot_size = sizeof(struct zones),
    .server_size = sizeof(struct zone_store),
    .compile = limits_compile,
    .start = start,
    .prepare = prepare,
    .stop = stop,
    .watch_tunnel = limits_watch_tunnel,
};
