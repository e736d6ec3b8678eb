/* A worker's life. */
#include "runtime/worker.h"

#include "runtime/tcp_connection.h"

#include <stdatomic.h>

#define COMPLAINT_INTERVAL (60 * SECOND)

static bool open_services(struct worker *worker, struct snapshot *snapshot) {
    struct loop *loop = &worker->loop;
    uint64_t seed = 0;
    bool seeded = loop->io->backend->random(loop->io, &seed, sizeof seed);
    pools_init(&worker->pools, loop);
    file_cache_init(&worker->file_cache, loop, seed,
                    (struct file_cache_limits){snapshot->file_cache_entries,
                                               worker->shared->cached_descriptors,
                                               snapshot->file_cache_inactive_ms});
    encoders_init(&worker->encoders, loop->memory);
    copies_init(&worker->copies, loop->memory, seed);
    log_batch_init(&worker->log_batch, loop, worker->shared->log_writer);
    worker->services = (struct services){
        .loop = loop,
        .regex = regex_scratch_new(loop->memory),
        .pools = &worker->pools,
        .file_cache = &worker->file_cache,
        .encoders = &worker->encoders,
        .copies = &worker->copies,
        .log_batch = &worker->log_batch,
        .file_threads = worker->shared->file_threads,
        .guards = worker->shared->guards,
    };
    list_init(&worker->services.password_checks);
    struct group_services upstreams = {loop, &worker->pools, worker->shared->health,
                                       worker->index == 0};
    worker->lease = lease_new(&upstreams, snapshot);
    return seeded && worker->services.regex && worker->lease;
}

struct worker *worker_new(const struct shared *shared, struct snapshot *snapshot, size_t index) {
    struct worker *worker = memory_zalloc(shared->memory, sizeof *worker);
    struct io *io =
        worker ? shared->io_factory.create(shared->io_factory.user, shared->memory) : NULL;
    if (!io || !loop_init(&worker->loop, io, shared->memory)) {
        memory_free(shared->memory, worker);
        return NULL;
    }
    worker->loop.log = shared->log;
    metrics_join(shared->metrics, &worker->loop.counters);
    worker->index = index;
    worker->shared = shared;
    worker->tls_acceptor =
        (struct tls_acceptor){.select = tcp_select_tls, .ticket_keys = shared->ticket_keys};
    list_init(&worker->connections);
    if (open_services(worker, snapshot))
        return worker;
    worker_free(worker);
    return NULL;
}

void worker_free(struct worker *worker) {
    if (!worker)
        return;
    const struct memory *memory = worker->shared->memory;
    spares_release(&worker->h2_requests, memory);
    if (worker->lease)
        block_release(&worker->lease->block);
    pools_release(&worker->pools);
    file_cache_release(&worker->file_cache);
    encoders_release(&worker->encoders);
    copies_release(&worker->copies);
    log_batch_release(&worker->log_batch);
    if (worker->services.regex)
        regex_scratch_free(worker->services.regex);

    metrics_leave(&worker->loop.counters);
    loop_release(&worker->loop);
    memory_free(memory, worker->ports);
    memory_free(memory, worker);
}

bool worker_open_ports(struct worker *worker, struct listener *listeners) {
    const struct snapshot *snapshot = worker->lease->snapshot;
    worker->ports =
        memory_array(worker->loop.memory, snapshot->bindings.count, sizeof *worker->ports);
    if (!worker->ports)
        return false;
    for (size_t i = 0; i < snapshot->bindings.count; i++) {
        worker->port_count++;
        worker->ports[i] = (struct port){
            .worker = worker, .listener = &listeners[i], .binding = snapshot->bindings.items[i]};
        if (!port_open(&worker->ports[i]))
            return false;
    }
    return true;
}

void worker_close_ports(struct worker *worker) {
    for (size_t i = 0; i < worker->port_count; i++)
        port_close(&worker->ports[i]);
}

static const edge_server_options *server_settings(const struct worker *worker) {
    return worker->lease->snapshot->root.settings.server;
}

bool worker_has_room(const struct worker *worker) {
    return worker->connection_count < worker->shared->connections_per_worker;
}

void worker_add_connection(struct port *port, struct connection *connection,
                           const struct connection_driver *driver) {
    *connection = (struct connection){.driver = driver, .port = port};
    list_append(&port->worker->connections, &connection->link);
    port->worker->connection_count++;
    counter_add(&port->worker->loop.counters, COUNTER_ACCEPTED_TCP + port->binding->quic, 1);
    counter_add(&port->worker->loop.counters, COUNTER_OPEN_TCP + port->binding->quic, 1);
}

void worker_remove_connection(struct connection *connection) {
    link_remove(&connection->link);
    struct port *port = connection->port;
    port->worker->connection_count--;
    counter_add(&port->worker->loop.counters, COUNTER_OPEN_TCP + port->binding->quic, -1);
}

bool worker_may_complain(struct worker *worker) {
    if (worker->loop.now < worker->quiet_until)
        return false;
    worker->quiet_until = worker->loop.now + COMPLAINT_INTERVAL;
    return true;
}

static struct connection *connection_at(struct link *link) {
    return CONTAINER_OF(link, struct connection, link);
}

static void drain(struct worker *worker) {
    struct loop *loop = &worker->loop;
    worker->draining = true;
    /* A QUIC listener's socket is also its connections'. */
    for (size_t i = 0; i < worker->port_count; i++)
        if (!worker->ports[i].quic)
            port_close(&worker->ports[i]);
    LIST_FOR_EACH (link, &worker->connections)
        connection_at(link)->driver->drain(connection_at(link));

    uint64_t deadline = loop_after_ms(loop, server_settings(worker)->shutdown_timeout_ms);
    while (worker->connection_count && loop->now < deadline &&
           atomic_load(worker->shared->stop_requests) < 2)
        loop_turn(loop, deadline);
}

void worker_run(void *argument) {
    struct worker *worker = argument;
    while (atomic_load(worker->shared->stop_requests) == 0)
        loop_turn(&worker->loop, NEVER);
    drain(worker);

    while (!list_is_empty(&worker->connections)) {
        struct connection *connection = connection_at(worker->connections.next);
        connection->driver->close(connection);
    }
    /* The system then gives this worker's datagrams to those that are still draining. */
    worker_close_ports(worker);
    while (worker->loop.jobs)
        loop_turn(&worker->loop, NEVER);
}
