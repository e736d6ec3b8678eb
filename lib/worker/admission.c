/* Counting connections by address. */
#include "worker/admission.h"

bool admission_is_trusted(const struct worker_listener *listener, const struct address *address) {
    const struct network_list *proxies = &listener->binding->default_site->scope.trusted_proxies;
    return network_list_find(proxies, address) == LISTED_ALLOWED;
}

enum admission admission_count(const struct worker_listener *listener,
                               const struct address *client) {
    struct worker *worker = listener->worker;
    struct limit_table *connections = worker->shared->connections_by_address;
    const struct settings *settings = listener_settings(listener);
    int64_t own = listener->binding->relay ? settings->relaying->connections_per_address : 0;
    int64_t most = own ? own : settings->server->connections_per_address;
    if (most == EDGE_OFF || client->family == ADDRESS_UNIX ||
        admission_is_trusted(listener, client))
        return ADMISSION_UNCOUNTED;
    uint64_t key = limit_table_key(connections, address_ip_bytes(client));
    enum limit_table_hold hold = limit_table_hold(connections, key, (uint64_t)most);
    if (hold == LIMIT_TABLE_HELD)
        return ADMISSION_COUNTED;
    if (hold == LIMIT_TABLE_AT_LIMIT) {
        counter_add(&worker->loop.counters, COUNTER_REFUSED_ADDRESS_FULL, 1);
        return ADMISSION_REFUSED;
    }
    /* Refusing would let anyone with enough addresses lock every new client out. */
    if (worker_may_complain(worker))
        log_write(&worker->loop.log, EDGE_LOG_WARNING,
                  "the table of clients is full, so new addresses' connections go uncounted");
    return ADMISSION_UNCOUNTED;
}

void admission_uncount(const struct worker_listener *listener, const struct address *client) {
    struct limit_table *connections = listener->worker->shared->connections_by_address;
    limit_table_release(connections, limit_table_key(connections, address_ip_bytes(client)));
}
