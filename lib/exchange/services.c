/* The date, and leases on snapshots. */
#include "exchange/services.h"

struct text services_date(struct services *services) {
    struct loop *loop = services->loop;
    if (loop->now >= services->date_expires) {
        uint64_t wall = loop->io->backend->wall_time(loop->io);
        struct buffer date = buffer_over(services->date, sizeof services->date);
        http_date_write((int64_t)(wall / SECOND), &date);
        services->date_expires = loop->now + SECOND - wall % SECOND;
    }
    return (struct text){services->date, sizeof services->date};
}

static void end_lease(struct block *block) {
    struct lease *lease = CONTAINER_OF(block, struct lease, block);
    if (HAS_UPSTREAMS)
        groups_free(lease->groups);
    for (size_t i = 0; lease->shards && i < lease->snapshot->metric_sets.count; i++)
        shard_close(lease->shards[i]);
    memory_free(lease->memory, lease->shards);
    snapshot_release(lease->snapshot);
    memory_free(lease->memory, lease);
}

struct lease *lease_new(const struct group_services *services, struct snapshot *snapshot,
                        const struct lease *previous) {
    const struct memory *memory = services->loop->memory;
    struct lease *lease = memory_zalloc(memory, sizeof *lease);
    if (HAS_UPSTREAMS && lease)
        lease->groups = groups_new(services, snapshot->upstreams.items, snapshot->upstreams.count,
                                   previous ? previous->groups : NULL);
    if (!lease || (HAS_UPSTREAMS && !lease->groups)) {
        memory_free(memory, lease);
        return NULL;
    }
    lease->block = (struct block){end_lease, 1, BLOCK_IN_MEMORY};
    lease->snapshot = snapshot_retain(snapshot);
    lease->memory = memory;
    return lease;
}

struct series_shard *lease_shard(struct lease *lease, size_t metered) {
    const struct snapshot *snapshot = lease->snapshot;
    if (!lease->shards)
        lease->shards =
            memory_array(lease->memory, snapshot->metric_sets.count, sizeof(struct series_shard *));
    if (!lease->shards)
        return NULL;
    if (!lease->shards[metered])
        lease->shards[metered] =
            shard_open(snapshot->metric_sets.items[metered].series, (struct sampler){0});
    return lease->shards[metered];
}
