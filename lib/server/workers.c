/* A worker's life: making it, running it, draining it and putting it to sleep. */
#include "server/workers.h"

#include "frontend/frontend.h"
#include "pipeline/endless.h"
#include "pipeline/subrequest.h"
#include "server/handover/handover.h"
#include "server/modules.h"
#include "worker/tunnel.h"

/* How long tunnels and event streams get at a stop that has no timeout. */
#define ENDLESS_GRACE (10 * SECOND)
/* Cutting is repeated, since a request that was under way may become a tunnel later. */
#define ENDLESS_SWEEP_INTERVAL SECOND

void workers_wake(const struct worker_set *workers) {
    for (size_t i = 0; i < atomic_load(&workers->count); i++) {
        struct io *io = workers->items[i]->loop.io;
        io->backend->wake(io);
    }
}

static void open_caches(struct worker *worker) {
    struct loop *loop = &worker->loop;
    pools_init(&worker->pools, loop);
    worker->pools.budget.seed = loop->hash_secret;
    file_cache_init(&worker->file_cache, loop, loop->hash_secret, (struct file_cache_limits){0});
    FOR_EACH_MODULE (module, id, built_modules)
        if (module->open_worker && worker->services.modules[id])
            module->open_worker(worker->services.modules[id], worker->shared->modules[id],
                                &worker->services);
}

static void release_caches(struct worker *worker) {
    FOR_EACH_MODULE (module, id, built_modules)
        if (module->close_worker && worker->services.modules[id])
            module->close_worker(worker->services.modules[id]);
    reclaim_now(worker);
    pools_release(&worker->pools);
    file_cache_release(&worker->file_cache);
}

static bool open_services(struct worker *worker) {
    struct loop *loop = &worker->loop;
    worker->services = (struct services){
        .loop = loop,
        .regex = regex_scratch_new(loop->memory),
        .pools = &worker->pools,
        .file_cache = &worker->file_cache,
        .file_threads = worker->shared->file_threads,
        .spool_budget = worker->shared->spool_budget,
        .stop_requests = worker->shared->stop_requests,
        .seed = loop->hash_secret,
    };
    list_init(&worker->services.detached);
    bool allocated = true;
    FOR_EACH_MODULE (module, id, built_modules)
        if (module->worker_size)
            allocated &=
                !!(worker->services.modules[id] = memory_zalloc(loop->memory, module->worker_size));
    open_caches(worker);
    return allocated && worker->services.regex != NULL;
}

static bool open_loop(struct worker *worker, struct io *io, const struct memory *memory) {
    if (!loop_init(&worker->loop, io, memory))
        return false;
    if (mailbox_init(&worker->mailbox, worker, io))
        return true;
    loop_release(&worker->loop);
    return false;
}

struct worker *worker_new(const struct shared *shared, struct io *io, size_t index) {
    struct worker *worker = memory_zalloc(shared->memory, sizeof *worker);
    if (!worker)
        io->backend->destroy(io);
    if (!worker || !open_loop(worker, io, shared->memory)) {
        memory_free(shared->memory, worker);
        return NULL;
    }
    metrics_join(shared->metrics, &worker->loop.counters);
    worker->index = index;
    worker->shared = shared;
    worker->tls_acceptor.select = tcp_select_tls;
    worker->tls_acceptor.find_validation = tcp_find_validation;
    worker->tls_acceptor.keeps_offer = listener_keeps_offer;
    list_init(&worker->listeners);
    list_init(&worker->open_slabs);
    list_init(&worker->connections[MAYBE_IDLE]);
    list_init(&worker->connections[BUSY]);
    if (open_services(worker) && handoff_init(&worker->handoff))
        return worker;
    worker_free(worker);
    return NULL;
}

void worker_free(struct worker *worker) {
    release_caches(worker);
    for (size_t id = 0; id < MODULE_COUNT; id++)
        memory_free(worker->loop.memory, worker->services.modules[id]);
    if (worker->services.regex)
        regex_scratch_free(worker->services.regex);
    handoff_release(&worker->handoff);
    mailbox_release(&worker->mailbox);
    metrics_leave(&worker->loop.counters);
    loop_release(&worker->loop);
    memory_free(worker->shared->memory, worker);
}

static void free_unused_listeners(struct worker *worker) {
    worker->may_have_unused_listeners = false;
    LIST_FOR_EACH_SAFE (link, &worker->listeners)
        if (listener_is_unused(listener_at(link)))
            listener_free(listener_at(link));
}

static void close_connections(struct worker *worker) {
    while (worker->connection_count) {
        bool has_busy = !list_is_empty(&worker->connections[BUSY]);
        struct connection *connection =
            connection_at(worker->connections[has_busy ? BUSY : MAYBE_IDLE].next);
        connection->driver->close(connection);
    }
}

static void cut_endless(struct worker *worker) {
    worker->endless_end = worker->loop.now + ENDLESS_SWEEP_INTERVAL;
    LIST_FOR_EACH (link, &worker->listeners)
        endless_cut_all(&listener_at(link)->drain);
    for (size_t i = 0; i < CONNECTION_LISTS; i++)
        LIST_FOR_EACH_SAFE (link, &worker->connections[i])
            if (connection_is_tunnel(connection_at(link)))
                connection_at(link)->driver->close(connection_at(link));
}

/* A worker that drains for a successor comes here again if it is then asked to stop. */
static void begin_draining(struct worker *worker, bool is_patient) {
    const edge_server_options *settings = worker->lease->snapshot->root.settings.server;
    loop_update_time(&worker->loop);
    bool has_timeout = settings->shutdown_timeout_ms != EDGE_OFF;
    bool is_handed_over = worker->shared->succession->is_handed_over;
    if (!worker->draining) {
        worker->drain_end =
            has_timeout ? loop_after_ms(&worker->loop, settings->shutdown_timeout_ms) : NEVER;
        handoff_close(worker);
        if (is_handed_over && worker->index == 0)
            succession_watch(worker);
    }
    worker->draining = true;
    worker->is_patient = is_patient;
    worker->endless_end = has_timeout || is_patient ? NEVER : worker->loop.now + ENDLESS_GRACE;
    LIST_FOR_EACH (link, &worker->listeners) {
        if (is_handed_over)
            listener_hand_over(listener_at(link), !has_timeout);
        if (!is_patient)
            listener_drain(listener_at(link), false);
    }
}

static void finish_draining(struct worker *worker) {
    close_connections(worker);
    detached_subrequests_cancel(&worker->services);
    worker->has_drained = true;
    if (atomic_fetch_sub(&worker->shared->workers->unfinished, 1) == 1)
        workers_wake(worker->shared->workers);
}

/* Datagrams for any worker's connections may arrive on this worker's sockets. */
static bool receives_for_others(const struct worker *worker) {
    LIST_FOR_EACH (link, &worker->listeners)
        if (listener_at(link)->socket_count)
            return true;
    return false;
}

/* The first worker may be on the host's thread, which would otherwise block joining the rest. */
static bool awaits_others(const struct worker *worker) {
    return (worker->index == 0 || receives_for_others(worker)) &&
           atomic_load(&worker->shared->workers->unfinished) > 0;
}

/* A subrequest on this worker may be feeding the clients of another. */
static bool has_clients(struct worker *worker) {
    return worker->connection_count || detached_subrequests_are_awaited(&worker->services);
}

/* Says whether there is more to wait for. */
static bool drain(struct worker *worker) {
    bool is_patient = !atomic_load(worker->shared->stop_requests);
    if (!worker->draining || worker->is_patient != is_patient)
        begin_draining(worker, is_patient);
    unsigned within_ms = atomic_load(worker->shared->stop_within_ms);
    if (within_ms) {
        loop_update_time(&worker->loop);
        worker->drain_end = MIN(worker->drain_end, loop_after_ms(&worker->loop, within_ms));
    }
    if (worker->loop.now >= worker->endless_end)
        cut_endless(worker);
    if (!worker->has_drained && (!has_clients(worker) || worker->loop.now >= worker->drain_end ||
                                 atomic_load(worker->shared->stop_requests) > 1))
        finish_draining(worker);
    return !worker->has_drained || worker->loop.jobs || awaits_others(worker);
}

/* A second stop, or one with a time limit, doesn't wait for the delay. */
static bool delays_stop(struct worker *worker) {
    int64_t delay_ms = worker->lease->snapshot->root.settings.server->shutdown_delay_ms;
    const struct shared *shared = worker->shared;
    if (worker->draining || delay_ms == EDGE_OFF || *shared->stop_requests != 1 ||
        *shared->stop_within_ms)
        return false;
    loop_update_time(&worker->loop);
    if (!worker->delay_end)
        worker->delay_end = loop_after_ms(&worker->loop, delay_ms);
    return worker->loop.now < worker->delay_end;
}

static bool is_needed(struct worker *worker) {
    if (!worker->lease)
        return false;
    if (worker->shared->succession->is_handed_over ||
        (atomic_load(worker->shared->stop_requests) && !delays_stop(worker)))
        return drain(worker);
    if (worker->may_have_unused_listeners)
        free_unused_listeners(worker);
    return worker->is_configured || !list_is_empty(&worker->listeners) || has_clients(worker);
}

static void go_to_sleep(struct worker *worker) {
    handoff_close(worker);
    if (!worker->has_drained)
        finish_draining(worker);
    while (!list_is_empty(&worker->listeners))
        listener_free(listener_at(worker->listeners.next));
    if (worker->index == 0)
        succession_unwatch(worker->shared->succession);
    if (worker->index == 0 && worker->lease)
        host_work_end_all(worker->shared->host_work);
    if (HAS_UPSTREAMS && worker->lease)
        groups_stop_checks(worker->lease->groups);
    while (worker->loop.jobs)
        loop_turn(&worker->loop, NEVER);
    if (worker->lease)
        block_release(&worker->lease->block);
    worker->lease = NULL;
    release_caches(worker);
    open_caches(worker);
    worker->is_awake = false;
}

bool worker_maintain(struct worker *worker) {
    mailbox_run_pending(&worker->mailbox);
    reclaim_note_load(worker);
    if (worker->index == 0 && worker->lease)
        host_work_take(worker->shared->host_work, worker);
    if (worker->staged || is_needed(worker))
        return true;
    go_to_sleep(worker);
    return false;
}

uint64_t worker_deadline(const struct worker *worker) {
    if (!worker->draining && worker->delay_end)
        return worker->delay_end;
    return worker->draining && !worker->has_drained ? MIN(worker->drain_end, worker->endless_end)
                                                    : NEVER;
}

void worker_run(void *argument) {
    struct worker *worker = argument;
    if (!mailbox_attach(&worker->mailbox))
        return;
    while (worker_maintain(worker))
        loop_turn(&worker->loop, worker_deadline(worker));
    mailbox_detach(&worker->mailbox);
}

void worker_join(struct worker *worker) {
    if (worker->has_thread)
        thread_join(&worker->thread);
    worker->has_thread = false;
}
