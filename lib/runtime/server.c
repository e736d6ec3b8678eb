/* Starting and stopping a server. */
#include "runtime/server.h"

#include "io/error.h"
#include "loop/offload.h"
#include "runtime/admission.h"
#include "runtime/listeners.h"
#include "runtime/metering.h"
#include "runtime/quic_port.h"

#include <stdatomic.h>

/* Everything that one run makes. */
struct run {
    struct edge_server *server;
    struct report report;
    struct snapshot *snapshot;
    struct shared shared;
    struct guard_store guards;
    struct listeners listeners;
    struct crew crew;
};

struct edge_server *server_new(const struct memory *memory, struct io_factory io_factory) {
    struct draft *draft = draft_new(memory);
    struct edge_server *server = draft ? memory_zalloc(memory, sizeof *server) : NULL;
    if (!server) {
        draft_release(draft);
        return NULL;
    }
    server->draft = draft;
    server->io_factory = io_factory;
    server->metrics = metrics_new(&draft->memory);
    if (server->metrics)
        return server;
    server_free(server);
    return NULL;
}

void server_free(struct edge_server *server) {
    struct draft *draft = server->draft;
    metrics_free(server->metrics);
    memory_free(&draft->memory, server);
    draft_release(draft);
}

int server_check(struct edge_server *server, edge_diagnostic_sink *sink, void *user) {
    if (atomic_load(&server->draft->frozen))
        return EDGE_ERROR_STATE;
    struct report report = {.sink = sink, .user = user};
    struct snapshot *snapshot = snapshot_compile(server->draft, &report);
    if (snapshot)
        log_targets_check(snapshot, &report);
    snapshot_release(snapshot);
    server->error = report.first;
    return report.status;
}

void server_stop(struct edge_server *server) {
    atomic_fetch_add(&server->wakes_under_way, 1);
    atomic_fetch_add(&server->stop_requests, 1);
    const struct crew *crew = atomic_load(&server->crew);
    for (size_t i = 0; crew && i < crew->count; i++) {
        struct io *io = crew->workers[i]->loop.io;
        io->backend->wake(io);
    }
    atomic_fetch_sub(&server->wakes_under_way, 1);
}

void server_reopen_logs(struct edge_server *server) {
    atomic_fetch_add(&server->wakes_under_way, 1);
    atomic_store(&server->must_reopen_logs, true);
    const struct crew *crew = atomic_load(&server->crew);
    if (crew && crew->log_writer)
        log_writer_wake(crew->log_writer);
    atomic_fetch_sub(&server->wakes_under_way, 1);
}

/* Read from the draft, since compiling may have warnings for it. */
static struct log log_of(const struct draft *draft) {
    edge_server_options options = *(const edge_server_options *)server_schema.defaults;
    FOR_EACH_CALL (call, &draft->root, &server_schema) {
        edge_server_options later = *(const edge_server_options *)call->options;
        options_inherit(&server_schema, &later, &options);
        options = later;
    }
    return (struct log){options.log, options.log_user, options.log_level};
}

/* Errors are the caller's to show. */
static void log_warning(void *user, const edge_diagnostic *diagnostic) {
    struct problem line;
    describe_with_origin(&line, diagnostic->origin, diagnostic->message);
    if (diagnostic->level != EDGE_LOG_ERROR)
        log_write(user, (int)diagnostic->level, "%s", line.message);
}

static bool fail_to_start(struct run *run, const char *what, int error) {
    struct problem problem;
    problem_set(&problem, "can't %s: %s", what, io_error(error).text);
    report_error(&run->report, error == -ENOMEM ? EDGE_ERROR_MEMORY : EDGE_ERROR_SYSTEM, NULL,
                 problem.message);
    return false;
}

static bool needs_tls(const struct snapshot *snapshot) {
    for (size_t i = 0; i < snapshot->bindings.count; i++)
        if (snapshot->bindings.items[i]->tls)
            return true;
    return false;
}

static bool open_logs(struct run *run) {
    if (!run->snapshot->log_targets.count)
        return true;
    run->crew.log_writer = run->shared.log_writer = log_writer_start(
        run->snapshot, &run->shared.log, &run->server->must_reopen_logs, &run->report);
    return run->shared.log_writer != NULL;
}

static bool make_workers(struct run *run) {
    const edge_server_options *settings = run->snapshot->root.settings.server;
    struct shared *shared = &run->shared;
    size_t count = settings->workers == EDGE_WORKER_PER_CORE
                       ? MIN(thread_core_count(), MOST_WORKERS)
                       : (size_t)settings->workers;
    admission_fit(shared, run->snapshot, count);
    shared->guards = &run->guards;
    shared->file_threads = offload_new(shared->memory, (size_t)settings->file_threads);
    if (needs_tls(run->snapshot) && !(shared->ticket_keys = tls_ticket_keys_new(shared->memory)))
        return fail_to_start(run, "make keys for session tickets", -ENOMEM);
    shared->health = health_board_new(shared->memory);
    if (!shared->file_threads || !shared->health ||
        !metering_prepare(shared->metrics, run->snapshot))
        return fail_to_start(run, "start", -ENOMEM);
    for (; run->crew.count < count; run->crew.count++) {
        errno = ENOMEM;
        run->crew.workers[run->crew.count] = worker_new(shared, run->snapshot, run->crew.count);
        if (!run->crew.workers[run->crew.count])
            return fail_to_start(run, "make a worker", errno == EMFILE ? -EMFILE : -ENOMEM);
    }
    return true;
}

static bool make_quic_hub(struct run *run) {
    struct shared *shared = &run->shared;
    for (size_t i = 0; i < run->snapshot->bindings.count && !shared->quic_hub; i++)
        if (run->snapshot->bindings.items[i]->quic &&
            !(shared->quic_hub = quic_hub_new(shared->memory, run->crew.workers, run->crew.count)))
            return fail_to_start(run, "start", -ENOMEM);
    return true;
}

static bool open_guards(struct run *run) {
    size_t tracked = (size_t)run->snapshot->root.settings.server->tracked_clients;
    return (guard_store_init(&run->guards, run->shared.memory, run->crew.workers[0]->loop.io,
                             tracked) &&
            guard_store_attach(&run->guards, run->snapshot)) ||
           fail_to_start(run, "start", -ENOMEM);
}

static bool open_ports(struct run *run) {
    run->listeners = (struct listeners){.io = run->crew.workers[0]->loop.io,
                                        .memory = run->shared.memory,
                                        .sockets_each = run->crew.count};
    if (!listeners_open(&run->listeners, run->snapshot, &run->report))
        return false;
    for (size_t i = 0; i < run->crew.count; i++)
        if (!worker_open_ports(run->crew.workers[i], run->listeners.items))
            return fail_to_start(run, "start", -ENOMEM);
    return true;
}

static void serve(struct run *run) {
    struct worker **workers = run->crew.workers;
    atomic_store(&run->server->crew, &run->crew);
    struct io *io = workers[0]->loop.io;
    metering_commit(run->shared.metrics, run->snapshot, &run->guards);
    metrics_set(run->shared.metrics, COUNTER_START_TIME, io->backend->wall_time(io) / SECOND);
    metrics_set(run->shared.metrics, COUNTER_WORKERS, run->crew.count);
    size_t started = 1;
    int error = 0;
    while (started < run->crew.count &&
           (error = thread_start(&workers[started]->thread, worker_run, workers[started])) == 0)
        started++;
    if (error) {
        fail_to_start(run, "start a worker's thread", error);
        server_stop(run->server);
    } else {
        listeners_announce(&run->listeners, run->snapshot, &run->shared.log);
        admission_announce(&run->shared, run->snapshot);
    }
    thread_run_without_sigpipe(worker_run, workers[0]);
    while (started > 1)
        thread_join(&workers[--started]->thread);

    atomic_store(&run->server->crew, NULL);
    while (atomic_load(&run->server->wakes_under_way))
        thread_yield();
}

static void end_run(struct run *run) {
    metering_stop(run->shared.metrics);
    /* The first worker's backend is the one that the listeners were opened through. */
    for (size_t i = 0; i < run->crew.count; i++)
        worker_close_ports(run->crew.workers[i]);
    if (run->listeners.io)
        listeners_close(&run->listeners);
    for (size_t i = 0; i < run->crew.count; i++)
        worker_free(run->crew.workers[i]);
    log_writer_stop(run->shared.log_writer);
    quic_hub_free(run->shared.quic_hub);
    guard_store_release(&run->guards);
    offload_free(run->shared.file_threads);
    health_board_free(run->shared.health);
    if (run->shared.ticket_keys)
        tls_ticket_keys_free(run->shared.ticket_keys);
    snapshot_release(run->snapshot);
}

int server_run(struct edge_server *server) {
    struct draft *draft = server->draft;
    if (atomic_exchange(&draft->frozen, true))
        return EDGE_ERROR_STATE;
    struct run run = {
        .server = server,
        .report = {.sink = log_warning, .user = &run.shared.log},
        .shared = {.memory = &draft->memory,
                   .io_factory = server->io_factory,
                   .log = log_of(draft),
                   .metrics = server->metrics,
                   .stop_requests = &server->stop_requests},
    };
    run.snapshot = snapshot_compile(draft, &run.report);
    if (run.snapshot && open_logs(&run) && make_workers(&run) && open_guards(&run) &&
        make_quic_hub(&run) && open_ports(&run))
        serve(&run);
    end_run(&run);
    server->error = run.report.first;
    atomic_store(&server->stop_requests, 0);
    atomic_store(&draft->frozen, false);
    return run.report.status;
}
