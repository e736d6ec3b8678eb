/* Sharing the descriptor limit out among workers. */
#include "server/change.h"

#include "config/draft.h"
#include "io/file.h"
#include "server/runtime.h"

enum {
    /* Descriptors for logs and the host, and for each worker's poller and its wakeups. */
    SPARE_DESCRIPTORS = 16,
    WORKER_DESCRIPTORS = 4,
    /* Cached files may take one descriptor in this many, since connections need the rest. */
    DESCRIPTORS_PER_CACHED_FILE = 4,
    /* A proxy keeps one in this many for files that aren't cached, for probes and for reloads. */
    DESCRIPTORS_PER_RESERVED = 16
};

static size_t wanted_connections(const struct snapshot *snapshot) {
    return (size_t)snapshot->root.settings.server->connections_per_worker;
}

struct capacity capacity_fit(const struct snapshot *snapshot, size_t workers) {
    size_t limit = file_descriptor_limit();
    size_t cached =
        MIN(snapshot->file_cache_entries, limit / DESCRIPTORS_PER_CACHED_FILE / workers);
    size_t set_aside =
        SPARE_DESCRIPTORS + snapshot->held_descriptors + spool_limits_descriptors(snapshot);
    size_t share = (limit - MIN(limit, set_aside)) / workers;
    size_t taken = WORKER_DESCRIPTORS + snapshot->bindings.count + cached;
    size_t room = share - MIN(share, taken);
    /* With no upstreams, only requests that began before a reload need upstream sockets. */
    if (!snapshot->upstreams.count)
        return (struct capacity){MIN(wanted_connections(snapshot), MAX(room, 1)), cached, room};
    room -= MIN(room, limit / DESCRIPTORS_PER_RESERVED / workers);
    /* Every connection can then have an upstream socket, even if all are one client's. */
    size_t fitting =
        (size_t)((double)room * (int)HELD_PER_FREE_SOCKET / (2 * HELD_PER_FREE_SOCKET + 1));
    size_t connections = MIN(wanted_connections(snapshot), MAX(fitting, 1));
    return (struct capacity){connections, cached, MAX(room - MIN(room, connections), 1)};
}

static bool cap_was_chosen(const struct draft *draft) {
    FOR_EACH_CALL (call, &draft->root, &server_schema)
        if (((const edge_server_options *)call->options)->connections_per_worker)
            return true;
    return false;
}

void capacity_announce(const struct log *log, const struct snapshot *snapshot,
                       struct capacity capacity) {
    if (capacity.cached_descriptors < snapshot->file_cache_entries)
        log_write(log, EDGE_LOG_INFO,
                  "each worker's cache keeps %zu files open at most, to fit the descriptor limit",
                  capacity.cached_descriptors);
    if (capacity.connections < wanted_connections(snapshot))
        log_write(log, cap_was_chosen(snapshot->draft) ? EDGE_LOG_WARNING : EDGE_LOG_INFO,
                  "connections are lowered to %zu a worker, to fit the limit of %zu descriptors",
                  capacity.connections, file_descriptor_limit());
}
