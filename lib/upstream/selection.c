/* The balancing methods. */
#include "upstream/selection.h"

#include <stdatomic.h>

/* The kinds of server, in the order that they are tried. */
enum tier {
    TIER_PRIMARY,
    TIER_BACKUP,
    TIER_MARKED_DOWN_PRIMARY,
    TIER_MARKED_DOWN_BACKUP
};

/* After this many unusable servers, plain hashing takes any server that is usable. */
enum {
    MOST_REHASHES = 20
};

void selection_begin(struct selection *selection, struct group *group, uint64_t hash,
                     struct task *task) {
    selection->group = group;
    selection->hash = hash;
    selection->route_id = 0;
    selection->task = task;
    selection->waiting = (struct link){0};
    selection->count = 0;
}

static void cancel_reservation(const struct selection *selection) {
    if (selection->count && selection->chosen[selection->count - 1]->reserved)
        member_cancel_reservation(selection->chosen[selection->count - 1]);
}

void selection_end(struct selection *selection) {
    cancel_reservation(selection);
    link_remove(&selection->waiting);
    while (selection->count)
        block_release(&selection->chosen[--selection->count]->block);
}

bool selection_must_wait(struct selection *selection) {
    link_remove(&selection->waiting);
    if (!group_refresh(selection->group))
        return false;
    list_append(&selection->group->waiters, &selection->waiting);
    return true;
}

static bool is_eligible(const struct selection *selection, const struct member *member,
                        enum tier tier) {
    if (member->rank.is_backup != (tier == TIER_BACKUP || tier == TIER_MARKED_DOWN_BACKUP) ||
        !member_is_in_service(member) || member->server->options.drain == EDGE_ON ||
        (member->counts_active && member_is_full(member)) ||
        (tier < TIER_MARKED_DOWN_PRIMARY && member_is_marked_down(member)))
        return false;
    for (size_t i = 0; i < selection->count; i++)
        if (selection->chosen[i] == member)
            return false;
    return true;
}

static size_t first_point_from(const struct group *group, uint32_t position) {
    size_t low = 0;
    size_t high = group->point_count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (group->ring[middle].position < position)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static bool is_consistent(const struct selection *selection) {
    return selection->hash &&
           selection->group->upstream->settings.balance->method == EDGE_BALANCE_CONSISTENT_HASH;
}

static size_t start_of(const struct selection *selection) {
    const struct group *group = selection->group;
    if (is_consistent(selection))
        return first_point_from(group, (uint32_t)selection->hash);
    return selection->hash ? (size_t)(selection->hash % group->point_count) : group->turn;
}

/* All addresses of one name have the same points. Each key keeps to one of those addresses. */
static struct member *best_at_point(const struct selection *selection, enum tier tier,
                                    const struct point *first) {
    const struct group *group = selection->group;
    struct member *best = group->members[first->member];
    for (const struct point *point = first + 1;
         point < group->ring + group->point_count && point->position == first->position; point++) {
        struct member *member = group->members[point->member];
        if (table_hash(member->name, selection->hash) > table_hash(best->name, selection->hash) &&
            is_eligible(selection, member, tier))
            best = member;
    }
    return best;
}

/* A member in its slow start takes only a part of its turns. */
static bool passes_its_turn(struct member *member) {
    if (member->server->options.slow_start_ms <= 0)
        return false;
    member->share_credit += member_share(member);
    bool passes = member->share_credit < FULL_SHARE;
    member->share_credit %= FULL_SHARE;
    return passes;
}

static struct member *next_on_ring(struct selection *selection, enum tier tier) {
    struct group *group = selection->group;
    size_t start = start_of(selection);
    struct member *passed = NULL;
    for (size_t i = 0; i < group->point_count; i++) {
        size_t index = (start + i) % group->point_count;
        struct member *member = group->members[group->ring[index].member];
        if (!is_eligible(selection, member, tier))
            continue;
        if (passes_its_turn(member)) {
            passed = member;
            continue;
        }
        if (!selection->hash)
            group->turn = index + 1;
        return is_consistent(selection) ? best_at_point(selection, tier, &group->ring[index])
                                        : member;
    }
    return passed;
}

static uint64_t hashed_weight(const struct member *member) {
    return member->rank.is_backup ? 0 : (uint64_t)member->rank.weight;
}

/* The primary servers stand in a row, each as wide as its weight, and the hash is a place in it. */
static struct member *next_by_hash(const struct selection *selection) {
    const struct group *group = selection->group;
    bool by_ip = group->upstream->settings.balance->method == EDGE_BALANCE_IP_HASH;
    uint64_t total = 0;
    for (size_t i = 0; i < group->member_count; i++)
        total += hashed_weight(group->members[i]);
    uint32_t number = 0;
    for (unsigned skipped = 0; total && skipped <= MOST_REHASHES; skipped++) {
        number = (by_ip ? balance_rehash_ip : balance_rehash)(selection->hash, skipped, number);
        struct member **member = group->members;
        for (uint64_t place = number % total; place >= hashed_weight(*member); member++)
            place -= hashed_weight(*member);
        if (is_eligible(selection, *member, TIER_PRIMARY))
            return *member;
    }
    return NULL;
}

/* A member in its slow start counts the request in hand too, or an idle one would always win. */
static double load_of(const struct member *member) {
    unsigned share = member_share(member);
    return (double)(atomic_load(&member->health->active) + (share < FULL_SHARE)) /
           (double)(member->rank.weight * share);
}

static bool is_less_busy(const struct member *a, const struct member *b) {
    return load_of(a) < load_of(b);
}

/* `other` may be NULL. Gives NULL if it keeps drawing servers that can't be used. */
static struct member *draw(const struct selection *selection, enum tier tier,
                           const struct member *other) {
    struct group *group = selection->group;
    for (int i = 0; i <= MOST_REHASHES; i++) {
        group->draws++;
        uint64_t number = keyed_hash(text_of_bytes(&group->draws, sizeof group->draws),
                                     group->services->loop->hash_secret);
        struct member *member = group->members[group->ring[number % group->point_count].member];
        if (member != other && is_eligible(selection, member, tier))
            return member;
    }
    return NULL;
}

static struct member *next_at_random(const struct selection *selection, enum tier tier,
                                     bool of_two) {
    struct member *first = draw(selection, tier, NULL);
    struct member *second = first && of_two ? draw(selection, tier, first) : NULL;
    return second && is_less_busy(second, first) ? second : first;
}

/* Starting from whose turn it is, equally busy servers share by their weights. */
static struct member *least_busy(struct selection *selection, enum tier tier, struct member *best) {
    const struct group *group = selection->group;
    for (size_t i = 0; i < group->member_count && atomic_load(&best->health->active); i++)
        if (is_less_busy(group->members[i], best) &&
            is_eligible(selection, group->members[i], tier))
            best = group->members[i];
    return best;
}

static struct member *next_in_tier(struct selection *selection, enum tier tier) {
    int64_t method = selection->group->upstream->settings.balance->method;
    struct member *member = NULL;
    if (method >= EDGE_BALANCE_RANDOM)
        member = next_at_random(selection, tier, method == EDGE_BALANCE_RANDOM_TWO);
    else if (tier == TIER_PRIMARY && selection->hash && !is_consistent(selection))
        member = next_by_hash(selection);
    member = member ? member : next_on_ring(selection, tier);
    return member && method == EDGE_BALANCE_LEAST_CONNECTIONS ? least_busy(selection, tier, member)
                                                              : member;
}

static struct member *bound_member(const struct selection *selection) {
    const struct group *group = selection->group;
    for (size_t i = 0; i < group->member_count; i++) {
        struct member *member = group->members[i];
        if (member->route_id == selection->route_id && member_is_in_service(member) &&
            !member_is_marked_down(member) && !member_is_full(member))
            return member;
    }
    return NULL;
}

static struct member *best_member(struct selection *selection) {
    struct member *member =
        selection->route_id && !selection->count ? bound_member(selection) : NULL;
    /* If all servers are marked down, one is still tried, since it may be back. */
    enum tier last = selection->count ? TIER_BACKUP : TIER_MARKED_DOWN_BACKUP;
    for (enum tier tier = TIER_PRIMARY; !member && tier <= last; tier++)
        member = next_in_tier(selection, tier);
    return member;
}

static struct member *choose(struct selection *selection, struct member *member) {
    block_retain(&member->block);
    shard_add(member->shard, SERVER_REQUESTS);
    selection->chosen[selection->count++] = member;
    return member;
}

struct member *selection_start_with(struct selection *selection, struct member *member) {
    return selection->count ? NULL : choose(selection, member);
}

struct member *selection_next(struct selection *selection) {
    cancel_reservation(selection);
    if (selection->count == MOST_TRIES || selection->group->point_count == 0)
        return NULL;
    struct member *member = best_member(selection);
    while (member && member->counts_active && !member_reserve(member))
        member = best_member(selection);
    return member ? choose(selection, member) : NULL;
}

static struct member *member_at(const struct group *group, const struct address *address) {
    for (size_t i = 0; i < group->member_count; i++)
        if (address_equal(&group->members[i]->endpoint.address, address)) {
            block_retain(&group->members[i]->block);
            return group->members[i];
        }
    /* An address outside the group gets the first server's settings, including its TLS name. */
    static const struct upstream_server plain = {
        .host = TEXT_INIT(""), .options = {.weight = 1, .fail_timeout_ms = 10000}};
    const struct upstream *upstream = group->upstream;
    return member_new(group->services->loop, group->services->health_table, upstream,
                      upstream->servers.count ? upstream->servers.items : &plain,
                      (struct endpoint){.address = *address});
}

struct member *selection_only(struct selection *selection, const struct address *address) {
    struct member *member = selection->count ? NULL : member_at(selection->group, address);
    if (member)
        selection->chosen[selection->count++] = member;
    return member;
}
