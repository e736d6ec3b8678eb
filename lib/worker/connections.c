/* A worker's table of connections. */
#include "worker/worker.h"

#include "base/quota.h"

#define COMPLAINT_INTERVAL (60 * SECOND)

bool worker_has_room(const struct worker *worker) {
    return worker->connection_count < worker->capacity.connections &&
           !quota_is_tight(worker->loop.memory);
}

static void set_connection_count(struct worker *worker, size_t count) {
    worker->connection_count = count;
    atomic_store_explicit(&worker->handoff.connections, count, memory_order_relaxed);
}

void worker_add_entry(struct worker_listener *listener, struct connection *connection,
                      const struct connection_driver *driver) {
    *connection = (struct connection){.driver = driver, .listener = listener};
    list_append(&listener->worker->connections[MAYBE_IDLE], &connection->link);
    listener->connection_count++;
    set_connection_count(listener->worker, listener->worker->connection_count + 1);
}

void worker_remove_entry(struct connection *connection) {
    struct worker *worker = connection->listener->worker;
    link_remove(&connection->link);
    connection->listener->connection_count--;
    set_connection_count(worker, worker->connection_count - 1);
    worker->may_have_unused_listeners |= listener_is_unused(connection->listener);
}

uint64_t worker_number_connection(struct worker *worker) {
    _Atomic uint64_t *accepted = &worker->shared->workers->connections_accepted;
    return atomic_fetch_add_explicit(accepted, 1, memory_order_relaxed) + 1;
}

uint64_t worker_add_connection(struct worker_listener *listener, struct connection *connection,
                               const struct connection_driver *driver) {
    worker_add_entry(listener, connection, driver);
    counter_add(&listener->worker->loop.counters, COUNTER_ACCEPTED_TCP + listener->binding->quic,
                1);
    counter_add(&listener->worker->loop.counters, COUNTER_OPEN_TCP + listener->binding->quic, 1);
    return worker_number_connection(listener->worker);
}

void worker_remove_connection(struct connection *connection) {
    struct worker_listener *listener = connection->listener;
    worker_remove_entry(connection);
    counter_add(&listener->worker->loop.counters, COUNTER_OPEN_TCP + listener->binding->quic, -1);
}

bool worker_may_complain(struct worker *worker) {
    if (worker->loop.now < worker->quiet_until)
        return false;
    worker->quiet_until = worker->loop.now + COMPLAINT_INTERVAL;
    return true;
}

void worker_note_refusal(struct worker *worker, bool is_full) {
    counter_add(&worker->loop.counters, COUNTER_REFUSED_WORKER_FULL, is_full);
    if (worker_may_complain(worker))
        log_write(&worker->loop.log, EDGE_LOG_WARNING, "refusing connections: %s",
                  is_full ? "a worker is at its connection limit, or memory near its own"
                          : "out of memory");
}
