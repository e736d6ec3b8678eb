/* S3-FIFO's two queues, and its memory of the items that have left. */
#include "modules/cache/store/s3fifo.h"

enum {
    SMALL_QUEUE_PARTS = 10,
    FEWEST_GHOSTS = 64
};

void s3fifo_init(struct s3fifo *policy, const struct memory *memory) {
    *policy = (struct s3fifo){.memory = memory};
    list_init(&policy->small);
    list_init(&policy->main);
}

void s3fifo_release(struct s3fifo *policy) {
    memory_free(policy->memory, policy->ghosts);
}

static uint32_t fingerprint_of(uint64_t hash) {
    return (uint32_t)(hash >> 32) | 1;
}

static uint32_t *ghost_of(const struct s3fifo *policy, uint64_t hash) {
    return &policy->ghosts[hash & (policy->ghost_capacity - 1)];
}

/* There are about as many ghosts as items. Without memory for more, the policy only does worse. */
static void make_room_for_ghosts(struct s3fifo *policy) {
    size_t capacity = MAX(policy->ghost_capacity, FEWEST_GHOSTS);
    while (capacity < policy->count)
        capacity *= 2;
    uint32_t *ghosts = capacity > policy->ghost_capacity
                           ? memory_array(policy->memory, capacity, sizeof *ghosts)
                           : NULL;
    if (!ghosts)
        return;
    memory_free(policy->memory, policy->ghosts);
    policy->ghosts = ghosts;
    policy->ghost_capacity = capacity;
}

void s3fifo_remember(struct s3fifo *policy, uint64_t hash) {
    make_room_for_ghosts(policy);
    if (policy->ghosts)
        *ghost_of(policy, hash) = fingerprint_of(hash);
}

bool s3fifo_remembers(const struct s3fifo *policy, uint64_t hash) {
    return policy->ghosts && *ghost_of(policy, hash) == fingerprint_of(hash);
}

static bool take_ghost(struct s3fifo *policy, uint64_t hash) {
    bool is_remembered = s3fifo_remembers(policy, hash);
    if (is_remembered)
        *ghost_of(policy, hash) = 0;
    return is_remembered;
}

void s3fifo_add(struct s3fifo *policy, struct s3fifo_item *item, uint64_t hash, uint32_t weight) {
    *item = (struct s3fifo_item){.weight = weight, .is_in_main = take_ghost(policy, hash)};
    list_append(item->is_in_main ? &policy->main : &policy->small, &item->link);
    policy->small_weight += item->is_in_main ? 0 : weight;
    policy->weight += weight;
    policy->count++;
}

void s3fifo_remove(struct s3fifo *policy, struct s3fifo_item *item) {
    if (!link_is_listed(&item->link))
        return;
    link_remove(&item->link);
    policy->small_weight -= item->is_in_main ? 0 : item->weight;
    policy->weight -= item->weight;
    policy->count--;
}

static struct link *queue_to_shorten(struct s3fifo *policy) {
    bool is_long = policy->small_weight * SMALL_QUEUE_PARTS > policy->weight;
    return is_long || list_is_empty(&policy->main) ? &policy->small : &policy->main;
}

struct s3fifo_item *s3fifo_choose(struct s3fifo *policy) {
    while (policy->count) {
        struct s3fifo_item *item =
            CONTAINER_OF(queue_to_shorten(policy)->next, struct s3fifo_item, link);
        if (!item->uses)
            return item;
        policy->small_weight -= item->is_in_main ? 0 : item->weight;
        item->uses = item->is_in_main ? (uint8_t)(item->uses - 1) : 0;
        item->is_in_main = true;
        link_remove(&item->link);
        list_append(&policy->main, &item->link);
    }
    return NULL;
}
