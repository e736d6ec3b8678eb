/* Counting connections by address, and fitting their number to the descriptor limit. */
#include "runtime/admission.h"

#include "io/file.h"

/* For logs and the host; and for each worker's poller, with its wake-ups. */
enum {
    SPARE_DESCRIPTORS = 16,
    WORKER_DESCRIPTORS = 4
};

size_t admission_fit(const struct shared *shared, const struct snapshot *snapshot, size_t workers) {
    size_t wanted = (size_t)snapshot->root.settings.server->connections_per_worker;
    size_t limit = file_descriptor_limit();
    size_t share = (limit - MIN(limit, SPARE_DESCRIPTORS)) / workers;
    size_t taken = WORKER_DESCRIPTORS + snapshot->bindings.count + shared->file_cache_entries;
    /* A proxied request takes a second one. */
    size_t room = (share - MIN(share, taken)) / (snapshot->upstreams.count ? 2 : 1);
    if (wanted <= room)
        return wanted;
    room = MAX(room, 1);
    log_write(&shared->log, EDGE_LOG_WARNING,
              "connections are lowered to %zu a worker, to fit the limit of %zu descriptors", room,
              limit);
    return room;
}

bool admission_is_trusted(const struct port *port, const struct address *address) {
    const struct network_list *proxies = &port->binding->default_site->scope.trusted_proxies;
    return network_list_find(proxies, address) == LISTED_ALLOWED;
}

bool admission_count(struct connection *connection, const struct address *client) {
    struct worker *worker = connection->port->worker;
    struct guard_store *store = worker->services.guards;
    int64_t most = port_settings(connection->port)->server->connections_per_address;
    if (most == EDGE_OFF || client->family == ADDRESS_UNIX ||
        admission_is_trusted(connection->port, client))
        return true;
    uint64_t key = tally_key(store->connections, address_ip_bytes(client));
    if (key == connection->counted_as)
        return true;
    admission_uncount(connection);
    enum tally_hold hold = tally_hold(store->connections, key, (uint64_t)most);
    if (hold == TALLY_HELD)
        connection->counted_as = key;
    if (hold == TALLY_AT_LIMIT)
        guard_store_count(store, REFUSAL_ADDRESS_FULL);
    /* Refusing would let anyone with enough addresses lock every new client out. */
    if (hold == TALLY_FULL && worker_may_complain(worker))
        log_write(&worker->loop.log, EDGE_LOG_WARNING,
                  "the table of clients is full, so new addresses' connections go uncounted");
    return hold != TALLY_AT_LIMIT;
}

void admission_uncount(struct connection *connection) {
    if (connection->counted_as)
        tally_release(connection->port->worker->services.guards->connections,
                      connection->counted_as);
    connection->counted_as = 0;
}
