/* A chained hash table of entries, which doubles as it fills. */
#include "modules/cache/store/index.h"

#include <assert.h>

enum {
    FIRST_CAPACITY = 64
};

static_assert(sizeof(struct cache_entry) <= 88, "an entry must stay small");

static struct cache_entry **bucket_of(const struct cache_index *index, uint64_t key) {
    return &index->buckets[key & (index->capacity - 1)];
}

bool index_init(struct cache_index *index, const struct memory *memory) {
    *index = (struct cache_index){.memory = memory};
    index->buckets = memory_array(memory, FIRST_CAPACITY, sizeof(struct cache_entry *));
    index->capacity = index->buckets ? FIRST_CAPACITY : 0;
    return index->buckets != NULL;
}

void index_release(struct cache_index *index) {
    memory_free(index->memory, index->buckets);
}

static void put(struct cache_index *index, struct cache_entry *entry) {
    entry->next = *bucket_of(index, entry->id.key);
    *bucket_of(index, entry->id.key) = entry;
}

/* Without memory for more buckets, the chains only get longer. */
static void grow(struct cache_index *index) {
    struct cache_index old = *index;
    struct cache_entry **buckets =
        memory_array(index->memory, 2 * old.capacity, sizeof(struct cache_entry *));
    if (!buckets)
        return;
    index->buckets = buckets;
    index->capacity *= 2;
    for (size_t i = 0; i < old.capacity; i++) {
        for (struct cache_entry *entry = old.buckets[i], *next; entry; entry = next) {
            next = entry->next;
            put(index, entry);
        }
    }
    index_release(&old);
}

void index_add(struct cache_index *index, struct cache_entry *entry) {
    if (++index->count > index->capacity)
        grow(index);
    put(index, entry);
}

void index_remove(struct cache_index *index, struct cache_entry *entry) {
    struct cache_entry **holder = bucket_of(index, entry->id.key);
    while (*holder != entry)
        holder = &(*holder)->next;
    *holder = entry->next;
    index->count--;
}

struct cache_entry *index_find(const struct cache_index *index, uint64_t key, uint64_t variant,
                               uint64_t mask) {
    struct cache_entry *newest = NULL;
    for (struct cache_entry *entry = *bucket_of(index, key); entry; entry = entry->next)
        if (entry->id.key == key && !((entry->id.variant ^ variant) & mask) &&
            (!newest || entry->id.stamp > newest->id.stamp))
            newest = entry;
    return newest;
}

struct cache_entry *index_find_id(const struct cache_index *index, const struct entry_id *id) {
    struct cache_entry *entry = index_find(index, id->key, id->variant, UINT64_MAX);
    return entry && entry->id.stamp == id->stamp ? entry : NULL;
}

static bool is_less_in_demand(const struct cache_entry *a, const struct cache_entry *b) {
    return a->item.uses != b->item.uses ? a->item.uses < b->item.uses : a->id.stamp < b->id.stamp;
}

struct cache_entry *index_find_surplus(const struct cache_index *index, uint64_t key, size_t most) {
    struct cache_entry *least = NULL;
    size_t count = 0;
    for (struct cache_entry *entry = *bucket_of(index, key); entry; entry = entry->next) {
        count += entry->id.key == key;
        if (entry->id.key == key && (!least || is_less_in_demand(entry, least)))
            least = entry;
    }
    return count >= most ? least : NULL;
}
