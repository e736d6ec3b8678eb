/* Keep-alive pools. The newest idle connection is used first, so that a surplus expires. */
#include "upstream/pool.h"

/*
 * One server's connections, whatever their TLS names: clients may choose those names, and could
 * otherwise leave any number idle. A pool exists for as long as it has connections, idle or not.
 */
struct pool {
    struct pools *pools;
    struct link link; /* In `with_idle`. */
    struct link idle;
    size_t idle_count;
    size_t connection_count;
    struct text name;
    char name_storage[];
};

void pools_init(struct pools *pools, struct loop *loop) {
    pools->loop = loop;
    table_init(&pools->by_server, loop->memory, loop->hash_secret);
    list_init(&pools->with_idle);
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
    if (!table_put(&pools->by_server, pool->name, pool)) {
        memory_free(pools->loop->memory, pool);
        return NULL;
    }
    return pool;
}

static void forget_connection(struct pool *pool) {
    if (--pool->connection_count)
        return;
    table_remove(&pool->pools->by_server, pool->name);
    memory_free(pool->pools->loop->memory, pool);
}

static void leave_idle(struct upstream_connection *connection) {
    struct pool *pool = connection->pool;
    pool->idle_count -= link_is_listed(&connection->idle_link);
    pool->pools->idle_count -= link_is_listed(&connection->idle_link);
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
    forget_connection(connection->pool);
    memory_free(loop->memory, connection);
}

void pool_discard(struct upstream_connection *connection) {
    close_connection(connection, false);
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
    table_release(&pools->by_server);
}

void pools_charge(struct pools *pools, socket_holder holder) {
    socket_budget_charge(&pools->budget, holder);
    while (holder && pools->idle_count &&
           pools->budget.in_use + pools->idle_count > pools->budget.limit)
        discard_oldest_idle(pools);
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

static bool leads_to(const struct upstream_connection *connection,
                     const struct destination *destination) {
    if (!connection->channel.tls || !destination->tls)
        return !connection->channel.tls && !destination->tls;
    return connection->tls_identity == destination->tls->identity &&
           text_equal(text_of(connection->tls_name), destination->tls_name);
}

static struct upstream_connection *newest_idle(struct pools *pools,
                                               const struct destination *destination) {
    struct pool *pool = table_find(&pools->by_server, destination->member->name);
    if (!pool)
        return NULL;
    for (struct link *link = pool->idle.previous; link != &pool->idle; link = link->previous)
        if (leads_to(idle_at(link), destination))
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
    struct buffer name = buffer_over(connection->tls_name, destination->tls_name.length);
    buffer_append(&name, destination->tls_name);
    connection->tls_identity = destination->tls->identity;
    channel->tls = tls_connect(channel->loop->memory, destination->tls->context,
                               destination->tls_name, loop_wall_time(channel->loop));
    /* A ticket is offered once, so a ticket that makes handshakes fail can't go on doing so. */
    struct member *member = destination->member;
    if (channel->tls && member && member->ticket && destination->tls->resumes) {
        tls_offer_ticket(channel->tls, member->ticket);
        tls_ticket_free(member->ticket);
        member->ticket = NULL;
    }
    return channel->tls != NULL;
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
    struct pool *pool = pool_for(pools, member ? member->name : TEXT(""));
    *error = -ENOMEM;
    if (!pool)
        return NULL;
    pool->connection_count++;
    size_t name_size = destination->tls ? destination->tls_name.length + 1 : 0;
    struct upstream_connection *connection =
        memory_zalloc(loop->memory, sizeof *connection + name_size);
    if (connection)
        *error = channel_connect(&connection->channel, loop,
                                 member ? &member->endpoint : destination->endpoint,
                                 destination->connect, on_event);
    if (!connection || *error) {
        memory_free(loop->memory, connection);
        forget_connection(pool);
        return NULL;
    }
    connection->pool = pool;
    connection->idle_timer.expire = on_idle_timeout;
    lend(connection, member, borrower);
    if (!destination->tls || begin_tls(connection, destination))
        return connection;
    *error = -ENOMEM;
    pool_discard(connection);
    return NULL;
}

void pool_return(struct upstream_connection *connection, const edge_pool_options *limits) {
    struct pool *pool = connection->pool;
    struct loop *loop = connection->channel.loop;
    int64_t most = limits->requests_per_connection;
    bool is_spent = most != EDGE_OFF && ++connection->requests >= MIN((uint64_t)most, UINT32_MAX);
    if (limits->idle_connections == EDGE_OFF || is_spent || !is_quiet(connection)) {
        pool_discard(connection);
        return;
    }
    lend(connection, NULL, NULL);
    list_append(&pool->idle, &connection->idle_link);
    link_remove(&pool->link);
    list_append(&pool->pools->with_idle, &pool->link);
    pool->pools->idle_count++;
    timer_set(&loop->timers, &connection->idle_timer, loop_after_ms(loop, limits->idle_timeout_ms));
    if (++pool->idle_count > (size_t)limits->idle_connections)
        pool_discard(idle_at(pool->idle.next));
}
