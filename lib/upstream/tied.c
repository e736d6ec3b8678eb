/*
 * Connections on which a client has begun to log in with NTLM or Negotiate. The server takes every
 * later request on such a connection for that user's, so it waits for that client alone.
 */
#include "upstream/pool.h"

/* A browser's requests on one HTTP/2 connection may log in side by side. */
enum {
    MOST_TIED_PER_CLIENT = 8
};

static struct link *list_for(struct pools *pools, uint64_t client_number) {
    return &pools->tied[client_number % COUNT_OF(pools->tied)];
}

static struct upstream_connection *tied_at(struct link *link) {
    return CONTAINER_OF(link, struct upstream_connection, idle_link);
}

/* A trusted proxy may send several users' requests on one connection, so their addresses count. */
static uint64_t route_of(const struct pools *pools, const struct destination *destination) {
    return siphash(address_ip_bytes(destination->client), pools->loop->hash_secret,
                   pools_route(pools, destination));
}

bool pool_is_tied_to(struct pools *pools, uint64_t client_number, const struct member *member) {
    LIST_FOR_EACH (link, list_for(pools, client_number))
        if (tied_at(link)->client_number == client_number &&
            (!member || text_equal(tied_at(link)->pool->name, member->name)))
            return true;
    return false;
}

struct upstream_connection *pool_find_tied(struct pools *pools,
                                           const struct destination *destination) {
    struct link *list = list_for(pools, destination->client_number);
    for (struct link *link = list->previous; link != list; link = link->previous) {
        struct upstream_connection *connection = tied_at(link);
        if (connection->client_number == destination->client_number &&
            text_equal(connection->pool->name, destination->member->name) &&
            connection->route == route_of(pools, destination))
            return connection;
    }
    return NULL;
}

static void keep_newest(struct pools *pools, uint64_t client_number, size_t most) {
    struct link *list = list_for(pools, client_number);
    size_t count = 0;
    for (struct link *link = list->previous; link != list;) {
        struct upstream_connection *connection = tied_at(link);
        link = link->previous;
        if (connection->client_number == client_number && ++count > most)
            pool_discard(connection);
    }
}

void pool_tie(struct upstream_connection *connection, const struct destination *destination,
              const edge_pool_options *limits) {
    struct pools *pools = connection->pool->pools;
    socket_holder holder = connection->holder;
    connection->client_number = destination->client_number;
    connection->route = route_of(pools, destination);
    if (!pool_set_aside(connection, list_for(pools, destination->client_number), limits))
        return;
    /* Nothing evicts it, so it still counts against its client's share of the sockets. */
    pool_charge(connection, holder);
    keep_newest(pools, destination->client_number, MOST_TIED_PER_CLIENT);
}

void pools_untie(struct pools *pools, uint64_t client_number) {
    keep_newest(pools, client_number, 0);
}
