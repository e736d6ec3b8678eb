/* Keep-alive pools. The newest idle connection is used first, so that a surplus expires. */
#include "upstream/pool.h"

#include "upstream/shared_connection.h"

void pools_init(struct pools *pools, struct loop *loop) {
    pools->loop = loop;
    table_init(&pools->by_server, loop->memory, loop->hash_secret);
    list_init(&pools->with_idle);
    list_init(&pools->shared);
    list_init(&pools->idle_shared);
    for (size_t i = 0; i < COUNT_OF(pools->tied); i++)
        list_init(&pools->tied[i]);
    pools->budget.limit = SIZE_MAX;
}

static struct pool *pool_for(struct pools *pools, struct text name) {
    struct pool *pool = table_find(&pools->by_server, name);
    if (pool)
        return pool;
    pool = memory_zalloc(pools->loop->memory, sizeof *pool + name.length);
    if (!pool)
        return NULL;
    pool->pools = pools;
    pool->name = (struct text){memcpy(pool->name_storage, name.data, name.length), name.length};
    list_init(&pool->idle);
    list_init(&pool->shared);
    if (!table_put(&pools->by_server, pool->name, pool)) {
        memory_free(pools->loop->memory, pool);
        return NULL;
    }
    return pool;
}

struct pool *pool_add_connection(struct pools *pools, struct text name) {
    struct pool *pool = pool_for(pools, name);
    if (pool)
        pool->connection_count++;
    return pool;
}

void pool_remove_connection(struct pool *pool) {
    if (--pool->connection_count)
        return;
    table_remove(&pool->pools->by_server, pool->name);
    memory_free(pool->pools->loop->memory, pool);
}

static void leave_idle(struct upstream_connection *connection) {
    struct pool *pool = connection->pool;
    bool was_pooled = link_is_listed(&connection->idle_link) && !connection->client_number;
    pool->idle_count -= was_pooled;
    pool->pools->idle_count -= was_pooled;
    link_remove(&connection->idle_link);
    if (!pool->idle_count)
        link_remove(&pool->link);
    connection->idle_timer.deadline = NEVER;
}

static void lend(struct upstream_connection *connection, struct member *member,
                 struct task *borrower) {
    if (connection->member)
        member_end_use(connection->member);
    if (member)
        member_begin_use(member);
    socket_budget_refund(&connection->pool->pools->budget, connection->holder);
    connection->holder = 0;
    connection->member = member;
    connection->borrower = borrower;
}

static void close_connection(struct upstream_connection *connection, bool reset) {
    struct loop *loop = connection->channel.loop;
    lend(connection, NULL, NULL);
    leave_idle(connection);
    timer_cancel(&loop->timers, &connection->idle_timer);
    channel_close(&connection->channel, reset);
    pool_remove_connection(connection->pool);
    memory_free(loop->memory, connection);
}

void pool_discard(struct upstream_connection *connection) {
    close_connection(connection, false);
}

void pool_share(struct upstream_connection *connection) {
    lend(connection, NULL, connection->borrower);
}

void pool_reset(struct upstream_connection *connection) {
    close_connection(connection, true);
}

static struct upstream_connection *idle_at(struct link *link) {
    return CONTAINER_OF(link, struct upstream_connection, idle_link);
}

static void discard_oldest_idle(struct pools *pools) {
    pool_discard(idle_at(CONTAINER_OF(pools->with_idle.next, struct pool, link)->idle.next));
}

void pools_release(struct pools *pools) {
    while (pools->idle_count)
        discard_oldest_idle(pools);
    for (size_t i = 0; i < COUNT_OF(pools->tied); i++)
        while (!list_is_empty(&pools->tied[i]))
            pool_discard(idle_at(pools->tied[i].next));
    shared_close_all(pools);
    table_release(&pools->by_server);
}

void pools_charge(struct pools *pools, socket_holder holder) {
    socket_budget_charge(&pools->budget, holder);
    while (holder && pools->idle_count + pools->idle_shared_count &&
           pools->budget.in_use + pools->idle_count + pools->idle_shared_count >
               pools->budget.limit)
        (pools->idle_count ? discard_oldest_idle : shared_evict_idle)(pools);
}

void pool_charge(struct upstream_connection *connection, socket_holder holder) {
    connection->holder = holder;
    pools_charge(connection->pool->pools, holder);
}

/* An idle connection is unusable once the server sends anything or closes it. */
static bool is_quiet(struct upstream_connection *connection) {
    struct text bytes;
    return channel_peek(&connection->channel, &bytes) == CHANNEL_WAIT &&
           !channel_is_blocked(&connection->channel);
}

static void on_event(struct task *task) {
    struct upstream_connection *connection =
        CONTAINER_OF(task, struct upstream_connection, channel.task);
    if (connection->borrower)
        loop_schedule(connection->channel.loop, connection->borrower);
    else if (!is_quiet(connection))
        pool_discard(connection);
}

static void on_idle_timeout(struct timer *timer) {
    pool_discard(CONTAINER_OF(timer, struct upstream_connection, idle_timer));
}

/* Clients may choose names and source addresses, so the hash is keyed. */
uint64_t pools_route(const struct pools *pools, const struct destination *destination) {
    const struct connect_options *connect = destination->connect;
    uint64_t secret = pools->loop->hash_secret;
    uint64_t route =
        destination->tls ? siphash(destination->tls_name, secret, destination->tls->identity) : 0;
    if (!connect)
        return route;
    uint64_t rest = (uint64_t)connect->source.port << 2 | (uint64_t)connect->is_transparent << 1 |
                    connect->keepalive;
    return siphash(address_ip_bytes(&connect->source), secret ^ rest, route);
}

static struct upstream_connection *newest_idle(struct pools *pools,
                                               const struct destination *destination) {
    struct upstream_connection *tied = pool_find_tied(pools, destination);
    struct pool *pool = tied ? NULL : table_find(&pools->by_server, destination->member->name);
    if (!pool)
        return tied;
    uint64_t route = pools_route(pools, destination);
    for (struct link *link = pool->idle.previous; link != &pool->idle; link = link->previous)
        if (idle_at(link)->route == route)
            return idle_at(link);
    return NULL;
}

struct upstream_connection *pool_borrow(struct pools *pools, const struct destination *destination,
                                        struct task *borrower, bool must_be_alive) {
    for (struct upstream_connection *connection; (connection = newest_idle(pools, destination));) {
        if (must_be_alive || connection->may_get_stray_body)
            connection->channel.readable = true;
        if (is_quiet(connection)) {
            leave_idle(connection);
            lend(connection, destination->member, borrower);
            connection->reused = true;
            return connection;
        }
        pool_discard(connection);
    }
    return NULL;
}

static bool begin_tls(struct upstream_connection *connection,
                      const struct destination *destination) {
    struct channel *channel = &connection->channel;
    channel->tls = tls_connect(channel->loop->memory, destination->tls->context,
                               destination->tls_name, loop_wall_time(channel->loop));
    /* A ticket is offered once, so a ticket that makes handshakes fail can't go on doing so. */
    struct member *member = destination->member;
    if (channel->tls && member && member->ticket && destination->tls->resumes) {
        tls_offer_ticket(channel->tls, member->ticket);
        tls_ticket_free(member->ticket);
        member->ticket = NULL;
    }
    return channel->tls &&
           (!destination->protocols || tls_offer_protocols(channel->tls, destination->protocols));
}

void pool_keep_ticket(const struct upstream_connection *connection,
                      const struct destination *destination) {
    if (destination->tls && destination->tls->resumes && !connection->reused) {
        struct tls_ticket *ticket = tls_copy_ticket(connection->channel.tls);
        if (ticket && destination->member->ticket)
            tls_ticket_free(destination->member->ticket);
        if (ticket)
            destination->member->ticket = ticket;
    }
}

struct upstream_connection *pool_connect(struct pools *pools, const struct destination *destination,
                                         struct task *borrower, int *error) {
    struct loop *loop = pools->loop;
    struct member *member = destination->member;
    struct pool *pool = pool_add_connection(pools, member ? member->name : TEXT(""));
    *error = -ENOMEM;
    if (!pool)
        return NULL;
    struct upstream_connection *connection = memory_zalloc(loop->memory, sizeof *connection);
    if (connection)
        *error = channel_connect(&connection->channel, loop,
                                 member ? &member->endpoint : destination->endpoint,
                                 destination->connect, on_event);
    if (!connection || *error) {
        memory_free(loop->memory, connection);
        pool_remove_connection(pool);
        return NULL;
    }
    connection->pool = pool;
    connection->route = pools_route(pools, destination);
    connection->opened_at = loop->now;
    connection->idle_timer.expire = on_idle_timeout;
    lend(connection, member, borrower);
    if (!destination->tls || begin_tls(connection, destination))
        return connection;
    *error = -ENOMEM;
    pool_discard(connection);
    return NULL;
}

bool pool_is_spent(const edge_pool_options *limits, uint64_t requests, uint64_t age) {
    int64_t most = limits->requests_per_connection;
    return (most != EDGE_OFF && requests >= MIN((uint64_t)most, UINT32_MAX)) ||
           (limits->lifetime_ms != EDGE_OFF && age >= (uint64_t)limits->lifetime_ms * MILLISECOND);
}

bool pool_set_aside(struct upstream_connection *connection, struct link *list,
                    const edge_pool_options *limits) {
    struct loop *loop = connection->channel.loop;
    if (limits->idle_connections == EDGE_OFF || !is_quiet(connection)) {
        pool_discard(connection);
        return false;
    }
    lend(connection, NULL, NULL);
    list_append(list, &connection->idle_link);
    timer_set(&loop->timers, &connection->idle_timer, loop_after_ms(loop, limits->idle_timeout_ms));
    return true;
}

void pool_return(struct upstream_connection *connection, const edge_pool_options *limits) {
    struct pool *pool = connection->pool;
    uint64_t age = connection->channel.loop->now - connection->opened_at;
    if (pool_is_spent(limits, ++connection->requests, age)) {
        pool_discard(connection);
        return;
    }
    if (!pool_set_aside(connection, &pool->idle, limits))
        return;
    link_remove(&pool->link);
    list_append(&pool->pools->with_idle, &pool->link);
    pool->pools->idle_count++;
    if (++pool->idle_count > (size_t)limits->idle_connections)
        pool_discard(idle_at(pool->idle.next));
}
