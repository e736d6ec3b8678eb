/* Making and freeing what outlives a configuration. */
#include "server/runtime.h"

#include "frontend/frontend.h"
#include "io/backends.h"
#include "loop/offload.h"
#include "server/handover/handover.h"
#include "server/server.h"
#include "spool/budget.h"

struct runtime *runtime_new(struct edge_server *server, enum run_mode mode,
                            const edge_loop_options *loop) {
    const struct memory *memory = &server->draft->memory;
    struct runtime *runtime = memory_zalloc(memory, sizeof *runtime);
    if (!runtime)
        return NULL;
    runtime->server = server;
    runtime->mode = mode;
    succession_init(&runtime->succession);
    if (loop)
        runtime->host_loop = *loop;
    runtime->shared = (struct shared){.memory = memory,
                                      .log = server_log(server),
                                      .workers = &runtime->workers,
                                      .file_threads = offload_new(memory, 1),
                                      .spool_budget = spool_budget_new(memory),
                                      .health = health_table_new(memory),
                                      .metrics = server->metrics,
                                      .host_work = &server->host_work,
                                      .succession = &runtime->succession,
                                      .overrides = &runtime->overrides,
                                      .modules = runtime->modules.of,
                                      .stop_requests = &server->stop_requests,
                                      .stop_within_ms = &server->stop_within_ms};
    if (modules_init(&runtime->modules, memory) && runtime->shared.file_threads &&
        runtime->shared.spool_budget && runtime->shared.health &&
        listeners_init(&runtime->listeners, memory) &&
        server_overrides_init(&runtime->overrides, memory))
        return runtime;
    runtime_free(runtime);
    return NULL;
}

void runtime_join(struct runtime *runtime) {
    for (size_t i = 0; i < runtime->workers.count; i++)
        worker_join(runtime->workers.items[i]);
}

void runtime_free(struct runtime *runtime) {
    struct shared *shared = &runtime->shared;
    runtime_free_new_workers(runtime);
    for (size_t i = 0; i < runtime->workers.count; i++)
        worker_free(runtime->workers.items[i]);
    metrics_show(shared->metrics, NULL, 0);
    metrics_set(shared->metrics, COUNTER_WORKERS, 0);
    snapshot_release(runtime->snapshot);
    modules_release(&runtime->modules);
    listeners_release(&runtime->listeners);
    server_overrides_release(&runtime->overrides);
    succession_release(&runtime->succession);
    quic_router_free(shared->quic_router);
    limit_table_free(shared->connections_by_address);
    offload_free(shared->file_threads);
    spool_budget_free(shared->spool_budget);
    health_table_free(shared->health);
    if (shared->resumption)
        tls_resumption_free(shared->resumption);
    memory_free(shared->memory, runtime);
}

static struct worker *make_worker(struct runtime *runtime, size_t index) {
    const struct io_factory *factory = &runtime->server->io_factory;
    struct io *io = index == 0 && runtime->mode == RUN_IN_HOST_LOOP
                        ? host_backend_new(runtime->shared.memory, &runtime->host_loop)
                        : factory->create(factory->user, runtime->shared.memory);
    return io ? worker_new(&runtime->shared, io, index) : NULL;
}

static bool provide_workers(struct runtime *runtime, size_t count, struct report *report) {
    for (size_t index = runtime->workers.made; index < count; index = ++runtime->workers.made) {
        errno = ENOMEM;
        runtime->workers.items[index] = make_worker(runtime, index);
        if (!runtime->workers.items[index])
            return report_failure(report, "make a worker", errno == EMFILE ? -EMFILE : -ENOMEM);
    }
    return true;
}

void runtime_free_new_workers(struct runtime *runtime) {
    while (runtime->workers.made > runtime->workers.count)
        worker_free(runtime->workers.items[--runtime->workers.made]);
}

static bool provide_keys(struct shared *shared, const struct snapshot *snapshot, struct io *io) {
    for (size_t i = 0; i < snapshot->bindings.count; i++) {
        const struct binding *binding = snapshot->bindings.items[i];
        if (binding->tls && !shared->resumption &&
            !(shared->resumption = tls_resumption_new(shared->memory)))
            return false;
        if (binding->quic && !shared->quic_router &&
            !(shared->quic_router = quic_router_new(shared->memory, io)))
            return false;
    }
    return true;
}

/* The first snapshot decides how many clients the server's tables hold. */
static bool provide_client_tables(struct runtime *runtime, const struct snapshot *snapshot,
                                  struct io *io) {
    struct module_context *context = &runtime->modules.context;
    struct shared *shared = &runtime->shared;
    if (runtime->snapshot)
        return true;
    context->log = &shared->log;
    context->metrics = shared->metrics;
    context->overrides = shared->overrides;
    context->resumption = &shared->resumption;
    context->tracked_clients = (size_t)snapshot->root.settings.server->tracked_clients;
    if (io->backend->random(io, &context->seed, sizeof context->seed))
        shared->connections_by_address =
            limit_table_new(shared->memory, context->tracked_clients, context->seed);
    return shared->connections_by_address != NULL;
}

static bool provide_series(const struct shared *shared, struct snapshot *snapshot) {
    bool added = true;
    for (size_t i = 0; added && i < snapshot->sites.count; i++) {
        struct site *site = snapshot->sites.items[i];
        if (site->relay)
            continue;
        site->metered = snapshot->metric_sets.count;
        added = snapshot_add_series(snapshot, shared->metrics, SERIES_SITE, site->name, TEXT_NONE,
                                    (struct sampler){0});
    }
    for (size_t i = 0; added && i < snapshot->upstreams.count; i++) {
        struct upstream *upstream = snapshot->upstreams.items[i];
        upstream->metered = snapshot->metric_sets.count;
        added = snapshot_add_series(snapshot, shared->metrics, SERIES_UPSTREAM, upstream->identity,
                                    TEXT_NONE, (struct sampler){0});
    }
    return added &&
           snapshot_add_series(
               snapshot, shared->metrics, SERIES_CLIENT_TABLE, TEXT("connections"), TEXT_NONE,
               (struct sampler){limit_table_sample, shared->connections_by_address});
}

bool runtime_provide(struct runtime *runtime, struct snapshot *snapshot, size_t workers,
                     struct report *report) {
    if (!provide_workers(runtime, workers, report))
        return false;
    struct io *io = runtime->workers.items[0]->loop.io;
    if (provide_client_tables(runtime, snapshot, io) &&
        provide_series(&runtime->shared, snapshot) &&
        modules_prepare(&runtime->modules, snapshot, report) &&
        provide_keys(&runtime->shared, snapshot, io) && spool_limits_prepare(runtime, snapshot, io))
        return true;
    return report->status == EDGE_OK && report_failure(report, "start", -ENOMEM);
}
