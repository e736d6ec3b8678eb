/* The oldest connection with room is used first, so that a surplus falls idle and expires. */
#include "upstream/shared_connection.h"

#include "upstream/client_stream.h"

enum {
    /* What a server is taken to allow until it says. RFC 9113, 6.5.2, recommends no fewer. */
    ASSUMED_STREAM_LIMIT = 100,
    /* Servers end a connection that cancels many streams, and other clients' requests with it. */
    MOST_CANCELLATIONS = 100,
    /* After this many refusals a request gets a connection to itself, so that it can't starve. */
    MOST_SHARED_TRIES = 2,
    /* For all servers together, since variables may name any number of them. */
    MOST_IDLE_CONNECTIONS = 256,
};

static void leave_idle(struct shared_connection *connection) {
    connection->pools->idle_shared_count -= connection->is_idle;
    connection->is_idle = false;
    connection->idle_timer.deadline = NEVER;
    link_remove(&connection->in_worker);
    list_append(&connection->pools->shared, &connection->in_worker);
}

static void charge(struct shared_connection *connection, socket_holder holder) {
    socket_budget_refund(&connection->pools->budget, connection->holder);
    connection->holder = holder;
    pools_charge(connection->pools, holder);
}

static void destroy(struct shared_connection *connection) {
    struct pool *pool = connection->pool;
    leave_idle(connection);
    link_remove(&connection->in_worker);
    link_remove(&connection->in_pool);
    charge(connection, 0);
    task_cancel(&connection->closing);
    timer_cancel(&connection->pools->loop->timers, &connection->idle_timer);
    connection->driver->close(connection);
    pool_remove_connection(pool);
}

static void on_closing(struct task *task) {
    destroy(CONTAINER_OF(task, struct shared_connection, closing));
}

static bool is_in_use(const struct shared_connection *connection) {
    return connection->waiting_count || !list_is_empty(&connection->started);
}

void shared_retire(struct shared_connection *connection) {
    link_remove(&connection->in_pool);
    if (is_in_use(connection))
        return;
    leave_idle(connection);
    loop_schedule(connection->pools->loop, &connection->closing);
}

static void on_idle_timeout(struct timer *timer) {
    shared_retire(CONTAINER_OF(timer, struct shared_connection, idle_timer));
}

void shared_evict_idle(struct pools *pools) {
    shared_retire(CONTAINER_OF(pools->idle_shared.next, struct shared_connection, in_worker));
}

void shared_close_all(struct pools *pools) {
    while (pools->idle_shared_count)
        shared_evict_idle(pools);
    while (!list_is_empty(&pools->shared))
        destroy(CONTAINER_OF(pools->shared.next, struct shared_connection, in_worker));
}

static bool has_room(const struct shared_connection *connection, const struct request *request) {
    const struct shared_driver *driver = connection->driver;
    if (!connection->is_ready) {
        size_t known = connection->pool->stream_limit;
        return connection->waiting_count < (known ? known : ASSUMED_STREAM_LIMIT);
    }
    return connection->waiting_count < driver->vacancies(connection) &&
           !driver->is_congested(connection, request);
}

static struct shared_connection *find_connection(const struct transaction *transaction,
                                                 const struct shared_driver *driver) {
    const struct transaction_options *options = &transaction->options;
    const struct destination *destination = &transaction->destination;
    struct pool *pool = table_find(&options->pools->by_server, destination->member->name);
    if (!pool)
        return NULL;
    uint64_t route = pools_route(options->pools, destination);
    LIST_FOR_EACH (link, &pool->shared) {
        struct shared_connection *connection =
            CONTAINER_OF(link, struct shared_connection, in_pool);
        if (connection->driver == driver && connection->route == route &&
            has_room(connection, &transaction->request))
            return connection;
    }
    return NULL;
}

static int open_connection(struct client_stream *stream, const struct shared_driver *driver,
                           bool is_private) {
    struct transaction *transaction = stream->transaction;
    struct pools *pools = transaction->options.pools;
    if (!transaction_has_socket_to_spare(transaction))
        return -EMFILE;
    struct pool *pool = pool_add_connection(pools, transaction->destination.member->name);
    if (!pool)
        return -ENOMEM;
    struct shared_connection *connection = NULL;
    int error = driver->connect(transaction, &connection);
    if (error) {
        pool_remove_connection(pool);
        return error;
    }
    *connection = (struct shared_connection){.driver = driver,
                                             .pools = pools,
                                             .pool = pool,
                                             .closing.run = on_closing,
                                             .idle_timer.expire = on_idle_timeout,
                                             .opened_at = pools->loop->now,
                                             .route = pools_route(pools, &transaction->destination),
                                             .is_private = is_private};
    list_init(&connection->waiting);
    list_init(&connection->started);
    if (!is_private)
        list_append(&pool->shared, &connection->in_pool);
    stream->connection = connection;
    return 0;
}

int shared_attach(struct client_stream *stream, const struct shared_driver *driver) {
    const struct transaction_options *options = &stream->transaction->options;
    bool is_private =
        !options->pool || stream->has_large_head || stream->stale_tries >= MOST_SHARED_TRIES;
    stream->connection = is_private ? NULL : find_connection(stream->transaction, driver);
    int error = stream->connection ? 0 : open_connection(stream, driver, is_private);
    if (error)
        return error;
    struct shared_connection *connection = stream->connection;
    bool was_unused = !is_in_use(connection);
    list_append(&connection->waiting, &stream->link);
    connection->waiting_count++;
    if (was_unused) {
        leave_idle(connection);
        charge(connection, options->holder);
    }
    if (!is_private && pool_is_spent(options->pool, ++connection->requests,
                                     connection->pools->loop->now - connection->opened_at))
        shared_retire(connection);
    return 0;
}

void shared_note_start(struct client_stream *stream) {
    struct shared_connection *connection = stream->connection;
    link_remove(&stream->link);
    list_append(&connection->started, &stream->link);
    connection->waiting_count--;
    connection->has_started = true;
}

static bool may_stay_idle(const struct shared_connection *connection,
                          const edge_pool_options *limits) {
    if (!link_is_listed(&connection->in_pool) || !connection->has_started)
        return false;
    int64_t idle_count = 0;
    LIST_FOR_EACH (link, &connection->pool->shared)
        idle_count += CONTAINER_OF(link, struct shared_connection, in_pool)->is_idle;
    return idle_count < limits->idle_connections;
}

static void enter_idle(struct shared_connection *connection, const edge_pool_options *limits) {
    struct pools *pools = connection->pools;
    charge(connection, 0);
    connection->is_idle = true;
    link_remove(&connection->in_worker);
    list_append(&pools->idle_shared, &connection->in_worker);
    timer_set(&pools->loop->timers, &connection->idle_timer,
              loop_after_ms(pools->loop, limits->idle_timeout_ms));
    if (++pools->idle_shared_count > MOST_IDLE_CONNECTIONS)
        shared_evict_idle(pools);
}

void shared_detach(struct client_stream *stream) {
    struct shared_connection *connection = stream->connection;
    const struct transaction *transaction = stream->transaction;
    if (!connection)
        return;
    connection->cancellations += stream->framing && connection->driver->leave(stream);
    connection->waiting_count -= !transaction->head_is_sent;
    link_remove(&stream->link);
    stream->connection = NULL;
    stream->framing = NULL;
    /* A connection that has been cut without a word looks just like a slow server. */
    if (connection->cancellations >= MOST_CANCELLATIONS || transaction->failure == FAILURE_TIMEOUT)
        link_remove(&connection->in_pool);
    if (is_in_use(connection))
        return;
    if (may_stay_idle(connection, transaction->options.pool))
        enter_idle(connection, transaction->options.pool);
    else
        shared_retire(connection);
}

void shared_update(struct shared_connection *connection, bool is_ready, bool is_going_away) {
    if (is_ready && !connection->is_ready)
        connection->pool->stream_limit = connection->driver->vacancies(connection);
    connection->is_ready = is_ready;
    connection->is_going_away = is_going_away;
    if (is_going_away)
        shared_retire(connection);
    if (!is_ready)
        return;
    LIST_FOR_EACH (link, &connection->waiting)
        client_stream_wake(CONTAINER_OF(link, struct client_stream, link));
}

static void fail_streams(struct link *streams, enum failure failure, const char *reason) {
    for (struct link *link; (link = list_pop(streams));) {
        struct client_stream *stream = CONTAINER_OF(link, struct client_stream, link);
        const struct shared_connection *connection = stream->connection;
        bool is_stale =
            failure == FAILURE_ERROR && connection->has_answered && !stream->response.field_bytes;
        client_stream_fail(stream, is_stale ? FAILURE_STALE : failure, reason);
        if (stream->framing)
            connection->driver->leave(stream);
        stream->connection = NULL;
        stream->framing = NULL;
    }
}

void shared_fail(struct shared_connection *connection, enum failure failure, const char *reason) {
    fail_streams(&connection->waiting, failure, reason);
    fail_streams(&connection->started, failure, reason);
    destroy(connection);
}
