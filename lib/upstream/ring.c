/*
 * A group's ring. Each member has points in proportion to its weight: evenly spaced, so that going
 * round gives a smooth mix; or, for consistent hashing, where its address as written hashes to.
 */
#include "upstream/selection.h"

#include <stdlib.h>

/* With this many for each unit of weight, servers' shares are within about a tenth. */
enum {
    HASHED_POINTS_PER_WEIGHT = 160
};
/* Beyond it weights are scaled down, which bounds a ring to about 2 MB. */
enum {
    MOST_POINTS = 1 << 18
};

static int compare_points(const void *first, const void *second) {
    const struct point *a = first;
    const struct point *b = second;
    if (a->position != b->position)
        return a->position < b->position ? -1 : 1;
    return (a->member > b->member) - (a->member < b->member);
}

static bool is_hashed(const struct group *group) {
    return group->upstream->settings.balance->method == EDGE_BALANCE_CONSISTENT_HASH;
}

static uint64_t wanted_points(const struct group *group, size_t index) {
    uint64_t weight = (uint64_t)group->members[index]->rank.weight;
    return is_hashed(group) ? weight * HASHED_POINTS_PER_WEIGHT : weight;
}

static void place_member(struct group *group, size_t index, uint64_t count) {
    uint32_t position = 0;
    for (uint64_t i = 0; i < count; i++) {
        position = is_hashed(group) ? ketama_point(group->members[index]->server->written, position)
                                    : (uint32_t)(((2 * i + 1) << 31) / count);
        group->ring[group->point_count++] = (struct point){position, (uint32_t)index};
    }
}

bool group_build_ring(struct group *group) {
    uint64_t total = 0;
    for (size_t i = 0; i < group->member_count; i++)
        total += wanted_points(group, i);
    const struct memory *memory = group->services->loop->memory;
    memory_free(memory, group->ring);
    group->point_count = 0;
    size_t room = total > MOST_POINTS ? MOST_POINTS + group->member_count : (size_t)total;
    group->ring = memory_array(memory, room, sizeof *group->ring);
    if (!group->ring)
        return false;
    for (size_t i = 0; i < group->member_count; i++) {
        uint64_t wanted = wanted_points(group, i);
        place_member(group, i, total > MOST_POINTS ? MAX(wanted * MOST_POINTS / total, 1) : wanted);
    }
    qsort(group->ring, group->point_count, sizeof *group->ring, compare_points);
    return true;
}
