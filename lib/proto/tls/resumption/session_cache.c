/* Keeps sessions in named caches, each within its size. */
#include "proto/tls/resumption/session_cache.h"

#include "base/table.h"
#include "proto/tls/provider.h"

/* An entry's share of the table just after that has doubled, and the allocator's own bytes. */
#define ENTRY_OVERHEAD (12 * sizeof(void *) + 16)

struct entry {
    struct link link;
    uint64_t expires_at;
    size_t length;
    char digest[SHA256_SIZE];
    char state[];
};

struct cache {
    struct link link;
    struct table entries;
    struct link by_age; /* The oldest first. */
    size_t bytes;
    char name[];
};

static size_t cost_of(size_t length) {
    return sizeof(struct entry) + length + ENTRY_OVERHEAD;
}

static struct entry *oldest(const struct cache *cache) {
    return list_is_empty(&cache->by_age) ? NULL
                                         : CONTAINER_OF(cache->by_age.next, struct entry, link);
}

static void drop(struct cache *cache, struct entry *entry) {
    table_remove(&cache->entries, (struct text){entry->digest, sizeof entry->digest});
    link_remove(&entry->link);
    cache->bytes -= cost_of(entry->length);
    memory_wipe(entry->state, entry->length);
    memory_free(cache->entries.memory, entry);
}

/* Also frees empty caches, which is how a cache that no configuration names goes away. */
static void expire(struct session_caches *caches, uint64_t now, size_t most) {
    LIST_FOR_EACH_SAFE (link, &caches->caches) {
        struct cache *cache = CONTAINER_OF(link, struct cache, link);
        for (size_t i = 0; i < most && oldest(cache) && oldest(cache)->expires_at <= now; i++)
            drop(cache, oldest(cache));
        if (oldest(cache))
            continue;
        link_remove(link);
        table_release(&cache->entries);
        memory_free(caches->memory, cache);
    }
}

bool session_caches_init(struct session_caches *caches, const struct memory *memory) {
    caches->memory = memory;
    list_init(&caches->caches);
    caches->lock = provider_lock_new(memory);
    return caches->lock != NULL;
}

void session_caches_release(struct session_caches *caches) {
    expire(caches, UINT64_MAX, SIZE_MAX);
    provider_lock_free(caches->lock, caches->memory);
}

static struct cache *find_cache(const struct session_caches *caches, struct text name) {
    LIST_FOR_EACH (link, &caches->caches) {
        struct cache *cache = CONTAINER_OF(link, struct cache, link);
        if (text_equal(text_of(cache->name), name))
            return cache;
    }
    return NULL;
}

static struct cache *open_cache(struct session_caches *caches, struct text name) {
    struct cache *cache = find_cache(caches, name);
    if (cache || !(cache = memory_zalloc(caches->memory, sizeof *cache + name.length + 1)))
        return cache;
    memcpy(cache->name, name.data, name.length);
    /* No secret is needed: every key is a digest of an ID that we drew at random. */
    table_init(&cache->entries, caches->memory, 0);
    list_init(&cache->by_age);
    list_append(&caches->caches, &cache->link);
    return cache;
}

static bool insert(struct cache *cache, struct entry *entry, size_t most_bytes) {
    struct text digest = {entry->digest, sizeof entry->digest};
    size_t cost = cost_of(entry->length);
    while (oldest(cache) && cache->bytes + cost > most_bytes)
        drop(cache, oldest(cache));
    if (cost > most_bytes || table_find(&cache->entries, digest) ||
        !table_put(&cache->entries, digest, entry))
        return false;
    list_append(&cache->by_age, &entry->link);
    cache->bytes += cost;
    return true;
}

void session_caches_put(struct session_caches *caches, const struct cache_key *key,
                        struct text state, size_t most_bytes, uint64_t now, uint64_t lifetime) {
    /* Enough to outrun the insertions, and few enough to keep the lock brief. */
    enum {
        MOST_EXPIRED_AT_ONCE = 32
    };
    struct entry *entry = memory_alloc(caches->memory, sizeof *entry + state.length);
    if (!entry)
        return;
    *entry = (struct entry){.expires_at = now + lifetime, .length = state.length};
    memcpy(entry->digest, key->digest, sizeof entry->digest);
    memcpy(entry->state, state.data, state.length);
    bool is_kept = false;
    if (provider_lock(caches->lock)) {
        expire(caches, now, MOST_EXPIRED_AT_ONCE);
        struct cache *cache = open_cache(caches, key->cache);
        is_kept = cache && insert(cache, entry, most_bytes);
        provider_unlock(caches->lock);
    }
    if (!is_kept) {
        memory_wipe(entry->state, state.length);
        memory_free(caches->memory, entry);
    }
}

bool session_caches_get(struct session_caches *caches, const struct cache_key *key, uint64_t now,
                        struct buffer *state) {
    if (!provider_lock(caches->lock))
        return false;
    const struct cache *cache = find_cache(caches, key->cache);
    const struct entry *entry =
        cache ? table_find(&cache->entries, (struct text){key->digest, sizeof key->digest}) : NULL;
    bool is_found = entry && now < entry->expires_at;
    if (is_found)
        buffer_append(state, (struct text){entry->state, entry->length});
    provider_unlock(caches->lock);
    return is_found && !state->failed;
}
