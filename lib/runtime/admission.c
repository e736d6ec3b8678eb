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

enum admission admission_count(const struct port *port, const struct address *client) {
    struct worker *worker = port->worker;
    struct guard_store *store = worker->services.guards;
    int64_t most = port_settings(port)->server->connections_per_address;
    if (most == EDGE_OFF || client->family == ADDRESS_UNIX || admission_is_trusted(port, client))
        return ADMISSION_UNCOUNTED;
    uint64_t key = tally_key(store->connections, address_ip_bytes(client));
    enum tally_hold hold = tally_hold(store->connections, key, (uint64_t)most);
    if (hold == TALLY_HELD)
        return ADMISSION_COUNTED;
    if (hold == TALLY_AT_LIMIT) {
        guard_store_count(store, REFUSAL_ADDRESS_FULL);
        return ADMISSION_REFUSED;
    }
    /* Refusing would let anyone with enough addresses lock every new client out. */
    if (worker_may_complain(worker))
        log_write(&worker->loop.log, EDGE_LOG_WARNING,
                  "the table of clients is full, so new addresses' connections go uncounted");
    return ADMISSION_UNCOUNTED;
}

void admission_uncount(const struct port *port, const struct address *client) {
    struct tally *connections = port->worker->services.guards->connections;
    tally_release(connections, tally_key(connections, address_ip_bytes(client)));
}
