/* Taking a draft into service: everything that can fail, and then the swap. */
#include "server/runtime.h"

#include "io/error.h"
#include "io/system.h"
#include "loop/offload.h"
#include "server/handover/handover.h"
#include "server/server.h"
#include "sites/sites.h"

struct reload {
    struct runtime *runtime;
    struct report *report;
    struct worker_change change;
};

static const edge_server_options *settings_of(const struct reload *reload) {
    return reload->change.snapshot->root.settings.server;
}

static bool refuse(struct reload *reload, int status, const char *message) {
    report_error(reload->report, status, NULL, message);
    return false;
}

static bool describe_change(struct reload *reload) {
    struct worker_change *change = &reload->change;
    const struct memory *memory = reload->runtime->shared.memory;
    change->workers = runtime_workers_for(change->snapshot);
    change->capacity = capacity_fit(change->snapshot, change->workers);
    change->listeners = memory_array(memory, change->snapshot->bindings.count, sizeof(void *));
    return change->listeners || report_failure(reload->report, "start", -ENOMEM);
}

static bool hold_listeners(struct reload *reload) {
    struct runtime *runtime = reload->runtime;
    struct listening listening = {&runtime->listeners, runtime->workers.items[0]->loop.io,
                                  reload->change.snapshot, reload->change.workers, reload->report};
    return listeners_hold_all(&listening, reload->change.listeners);
}

static bool check_account(struct reload *reload) {
    struct runtime *runtime = reload->runtime;
    struct account account = {0};
    bool has_account = settings_of(reload)->user != NULL;
    if (!server_find_account(reload->change.snapshot, &account, reload->report))
        return false;
    if (!runtime->snapshot) {
        runtime->account = account;
        runtime->has_account = has_account;
    }
    return !has_account ||
           (runtime->has_account && memcmp(&account, &runtime->account, sizeof account) == 0) ||
           refuse(reload, EDGE_ERROR_STATE, "the user can't change while the server runs");
}

static bool give_up_root(struct reload *reload) {
    struct runtime *runtime = reload->runtime;
    if (runtime->snapshot || !runtime->has_account || account_is_current(&runtime->account))
        return true;
    if (!process_is_root()) {
        report_warning(reload->report, NULL, "the user stays as it is, since it isn't root");
        return true;
    }
    if (!modules_hand_over(reload->change.snapshot, &runtime->account, NULL, reload->report))
        return false;
    int error = account_become(&runtime->account, settings_of(reload)->user);
    return !error || report_failure(reload->report, "give up root", error);
}

/* The workers run the command at the same time, and go on serving until the next command. */
static void send_to_all(struct worker_set *workers, mailbox_command *command,
                        const void *argument) {
    for (size_t i = workers->count; i-- > 0;)
        mailbox_send(&workers->items[i]->mailbox, command, argument);
    for (size_t i = 0; i < workers->count; i++)
        mailbox_await(&workers->items[i]->mailbox);
}

static bool wake_worker(struct reload *reload, struct worker *worker) {
    struct runtime *runtime = reload->runtime;
    worker_join(worker);
    bool needs_thread = worker->index > 0 || runtime->mode == RUN_ON_THREAD;
    int error = needs_thread ? thread_start(&worker->thread, worker_run, worker) : 0;
    worker->has_thread = needs_thread && !error;
    if (error)
        return report_failure(reload->report, "start a worker's thread", error);
    worker->is_awake = true;
    worker->has_drained = false;
    atomic_fetch_add(&runtime->workers.unfinished, 1);
    return true;
}

static bool prepare_workers(struct reload *reload) {
    struct worker_set *workers = &reload->runtime->workers;
    enum readiness outcomes[MOST_WORKERS] = {READY};
    workers->count = workers->made;
    send_to_all(workers, change_prepare, &(struct preparation){&reload->change, outcomes});
    for (size_t i = 0; i < workers->count; i++) {
        if (outcomes[i] == UNREADY_FOR_STOPPING)
            return refuse(reload, EDGE_ERROR_STATE, "the server is stopping");
        if (outcomes[i] == UNREADY_FOR_MEMORY)
            return report_failure(reload->report, "start", -ENOMEM);
    }
    /* Wake the first worker last, so that a failed start leaves the caller no worker to run. */
    for (size_t i = workers->count; i-- > 0;)
        if (outcomes[i] == READY_ONCE_AWAKE && !wake_worker(reload, workers->items[i]))
            return false;
    return true;
}

static const char *scheme_of(const struct binding *binding) {
    if (binding->relay)
        return binding->udp ? "udp" : "tcp";
    return binding->tls ? "https" : "http";
}

/* A socket that the host has given keeps the host's options, unless the configuration has some. */
static void set_socket_options(struct runtime *runtime, const struct shared_listener *listener,
                               const struct binding *binding) {
    bool is_ours_to_reset = (listener->is_in_service || listener->is_inherited) && !listener->udp &&
                            !listener->is_adopted;
    int error = 0;
    for (size_t i = 0; i < listener->socket_count; i++) {
        if (is_ours_to_reset)
            socket_set_backlog(listener->sockets[i], binding->backlog);
        if (binding->tuning || is_ours_to_reset)
            error = socket_tune(listener->sockets[i],
                                binding->tuning ? binding->tuning : &(struct socket_tuning){0});
    }
    if (error)
        log_write(&runtime->shared.log, EDGE_LOG_WARNING, "can't set the options of %s: %s",
                  binding->name.data, io_error(error).text);
}

static void put_in_service(struct runtime *runtime, struct shared_listener *listener,
                           const struct binding *binding) {
    if (runtime->workers.items[0]->loop.io->backend->has_system_sockets)
        set_socket_options(runtime, listener, binding);
    if (listener->is_in_service)
        return;
    listener->is_in_service = true;
    char storage[ENDPOINT_TEXT_SIZE];
    struct buffer name = buffer_over(storage, sizeof storage);
    endpoint_write(&listener->endpoint, &name);
    log_write(&runtime->shared.log, EDGE_LOG_INFO, "listening on %s://%.*s%s", scheme_of(binding),
              TEXT_ARGUMENTS(buffer_text(&name)), binding->quic ? " (QUIC)" : "");
}

static void announce(struct reload *reload, const struct snapshot *snapshot) {
    struct runtime *runtime = reload->runtime;
    for (size_t i = 0; i < snapshot->bindings.count; i++)
        put_in_service(runtime, reload->change.listeners[i], snapshot->bindings.items[i]);
    capacity_announce(&runtime->shared.log, snapshot, reload->change.capacity);
    if (snapshot->root.settings.server->tracked_clients !=
        (int64_t)runtime->modules.context.tracked_clients)
        report_warning(reload->report, NULL,
                       "the number of tracked clients will change only at the next start");
}

static void publish(struct reload *reload) {
    struct runtime *runtime = reload->runtime;
    for (size_t i = 0; i < reload->change.snapshot->bindings.count; i++)
        reload->change.snapshot->bindings.items[i]->bound_port =
            reload->change.listeners[i]->endpoint.address.port;
    struct snapshot *fresh = snapshot_retain(reload->change.snapshot);
    mutex_lock(&runtime->server->state);
    SWAP(struct snapshot *, runtime->snapshot, fresh);
    mutex_unlock(&runtime->server->state);
    snapshot_release(fresh);
}

static void show_metrics(const struct reload *reload) {
    const struct runtime *runtime = reload->runtime;
    struct metrics *metrics = runtime->shared.metrics;
    struct io *io = runtime->workers.items[0]->loop.io;
    metrics_show(metrics, reload->change.snapshot->metric_sets.items,
                 reload->change.snapshot->metric_sets.count);
    metrics_set(metrics, COUNTER_WORKERS, reload->change.workers);
    if (!runtime->snapshot)
        metrics_set(metrics, COUNTER_START_TIME, io->backend->wall_time(io) / SECOND);
}

static void commit(struct reload *reload) {
    struct runtime *runtime = reload->runtime;
    runtime->shared.log.level = settings_of(reload)->log_level;
    offload_set_most_threads(runtime->shared.file_threads,
                             (size_t)settings_of(reload)->file_threads);
    if (runtime->snapshot)
        edge_reopen_logs(runtime->server);
    spool_limits_commit(runtime, reload->change.snapshot);
    show_metrics(reload);
    publish(reload);
    send_to_all(&runtime->workers, change_commit, &reload->change);
    FOR_EACH_MODULE (module, id, built_modules)
        if (module->commit)
            module->commit(runtime->modules.of[id], reload->change.snapshot);
    announce(reload, reload->change.snapshot);
}

static void end_reload(struct reload *reload) {
    struct runtime *runtime = reload->runtime;
    struct worker_change *change = &reload->change;
    for (size_t i = 0;
         change->listeners && runtime->workers.made && i < change->snapshot->bindings.count; i++)
        shared_listener_drop(change->listeners[i], runtime->workers.items[0]->loop.io);
    /* A takeover still needs the first worker's backend, to close the sockets that it holds. */
    if (!runtime->server->takeover)
        runtime_free_new_workers(runtime);
    memory_free(runtime->shared.memory, change->listeners);
    snapshot_release(change->snapshot);
}

void runtime_apply(struct runtime *runtime, struct draft *draft, struct report *report) {
    struct reload reload = {.runtime = runtime, .report = report};
    struct worker_change *change = &reload.change;
    change->snapshot = snapshot_compile_in(runtime->shared.memory, draft, report);
    if (!change->snapshot)
        return;
    bool is_provided = describe_change(&reload) && check_account(&reload) &&
                       runtime_provide(runtime, change->snapshot, change->workers, report) &&
                       takeover_receive(runtime, change->snapshot, report) &&
                       hold_listeners(&reload) && give_up_root(&reload) &&
                       takeover_await_turn(runtime, report);
    FOR_EACH_MODULE (module, id, built_modules)
        if (is_provided && module->review)
            module->review(change->snapshot, report);
    if (is_provided && prepare_workers(&reload))
        commit(&reload);
    else if (is_provided)
        send_to_all(&runtime->workers, change_abandon, change);
    end_reload(&reload);
}
