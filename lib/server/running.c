/* The exported calls that start, reload and stop a server, and reach its runtime meanwhile. */
#include "server/server.h"

#include "io/account.h"
#include "server/handover/handover.h"

#include <limits.h>

/* Errors aren't logged, since the caller gets them. */
static void log_warning(void *user, const edge_diagnostic *diagnostic) {
    struct problem line;
    describe_with_origin(&line, diagnostic->origin, diagnostic->message);
    if (diagnostic->level != EDGE_LOG_ERROR)
        log_write(user, (int)diagnostic->level, "%s", line.message);
}

static void set_runtime(struct edge_server *server, struct runtime *runtime) {
    mutex_lock(&server->state);
    server->runtime = runtime;
    mutex_unlock(&server->state);
}

void server_end_runtime(struct edge_server *server) {
    mutex_lock(&server->changing);
    struct runtime *runtime = server->runtime;
    /* The runtime stays visible until the join, so that a second stop can reach the workers. */
    if (runtime)
        runtime_join(runtime);
    set_runtime(server, NULL);
    mutex_unlock(&server->changing);
    while (atomic_load(&server->wakes_under_way))
        thread_yield();
    if (runtime)
        runtime_free(runtime);
    atomic_store(&server->stop_requests, 0);
    atomic_store(&server->stop_within_ms, 0);
    atomic_store(&server->draft->frozen, false);
}

static int start(edge_server *server, enum run_mode mode, const edge_loop_options *loop) {
    if (!server)
        return EDGE_ERROR_INVALID;
    if (atomic_exchange(&server->draft->frozen, true))
        return server_refuse(server, EDGE_ERROR_STATE, "the server is running already");
    server_enter(server);
    server->process = process_id();
    server->draft->refusal = NULL;
    mutex_lock(&server->changing);
    struct runtime *runtime = runtime_new(server, mode, loop);
    struct report report = {.sink = log_warning, .user = runtime ? &runtime->shared.log : NULL};
    set_runtime(server, runtime);
    if (runtime)
        runtime_apply(runtime, server->draft, &report);
    else
        report_failure(&report, "start", -ENOMEM);
    takeover_finish(server, runtime, &report);
    server->error = report.first;
    mutex_unlock(&server->changing);
    if (report.status != EDGE_OK)
        server_end_runtime(server);
    return server_leave(server, report.status);
}

int edge_open(edge_server *server) {
    return start(server, RUN_ON_CALLER, NULL);
}

int edge_start(edge_server *server) {
    return start(server, RUN_ON_THREAD, NULL);
}

int edge_run(edge_server *server) {
    int status = edge_open(server);
    return status == EDGE_OK ? edge_wait(server) : status;
}

int edge_attach(edge_server *server, const edge_loop_options *loop) {
    edge_loop_options own;
    struct problem problem;
    if (!server)
        return EDGE_ERROR_INVALID;
    if (!loop || !options_resize(&own, sizeof own, loop, &problem) || !own.watch || !own.timer ||
        own.budget_us < 0) {
        problem_set(&server->error, "edge_attach: it takes EDGE_LOOP() with `watch` and `timer`");
        return EDGE_ERROR_INVALID;
    }
    return start(server, RUN_IN_HOST_LOOP, &own);
}

/* The caller has added itself to `wakes_under_way`. */
static int wake_workers(struct edge_server *server) {
    const struct runtime *runtime = server->runtime;
    if (runtime)
        workers_wake(&runtime->workers);
    atomic_fetch_sub(&server->wakes_under_way, 1);
    return EDGE_OK;
}

int edge_stop(edge_server *server) {
    if (!server)
        return EDGE_ERROR_INVALID;
    atomic_fetch_add(&server->wakes_under_way, 1);
    atomic_fetch_add(&server->stop_requests, 1);
    return wake_workers(server);
}

int edge_stop_within(edge_server *server, int64_t timeout_ms) {
    if (!server)
        return EDGE_ERROR_INVALID;
    if (timeout_ms < 0)
        return server_refuse(server, EDGE_ERROR_INVALID, "edge_stop_within: the time is negative");
    atomic_fetch_add(&server->wakes_under_way, 1);
    unsigned wanted = (unsigned)MIN(MAX(timeout_ms, 1), UINT_MAX);
    unsigned known = 0;
    while (!atomic_compare_exchange_weak(&server->stop_within_ms, &known, wanted) &&
           (!known || wanted < known))
        continue;
    unsigned no_requests = 0;
    atomic_compare_exchange_strong(&server->stop_requests, &no_requests, 1);
    return wake_workers(server);
}

static int publish(struct edge_server *server, const struct publish_call *call) {
    if (!server)
        return EDGE_ERROR_INVALID;
    /* This comes first so that busy publishers can't keep the count below from reaching zero. */
    if (!server->runtime)
        return server_refuse(server, EDGE_ERROR_STATE, NOT_RUNNING);
    if (server_check_process(server) != EDGE_OK)
        return EDGE_ERROR_STATE;
    atomic_fetch_add(&server->wakes_under_way, 1);
    const struct runtime *runtime = server->runtime;
    const struct module *topics = built_modules[MODULE_TOPICS];
    const char *why = topics ? NOT_RUNNING : "this libedge is built without the module \"topics\"";
    int status = runtime && topics ? topics->publish(runtime->modules.of[MODULE_TOPICS], call, &why)
                                   : EDGE_ERROR_STATE;
    if (status != EDGE_OK)
        server_refuse(server, status, why);
    atomic_fetch_sub(&server->wakes_under_way, 1);
    return status;
}

int edge_publish(edge_server *server, const char *topic, const edge_message *message) {
    return publish(server, &(struct publish_call){.topic = topic, .message = message});
}

int edge_publish_event(edge_server *server, const char *topic, const edge_event *event) {
    return publish(server, &(struct publish_call){.topic = topic, .event = event});
}

int edge_reopen_logs(edge_server *server) {
    if (!server)
        return EDGE_ERROR_INVALID;
    atomic_fetch_add(&server->wakes_under_way, 1);
    const struct runtime *runtime = server->runtime;
    FOR_EACH_MODULE (module, id, built_modules)
        if (runtime && module->reopen_files)
            module->reopen_files(runtime->modules.of[id]);
    atomic_fetch_sub(&server->wakes_under_way, 1);
    return EDGE_OK;
}

int edge_log_replace(edge_server *server, const char *path, int descriptor) {
    if (!server || !path)
        return EDGE_ERROR_INVALID;
    if (server_is_called_by_a_worker(server))
        return server_refuse(server, EDGE_ERROR_STATE, "a callback can't replace a log");
    mutex_lock(&server->changing);
    const struct runtime *runtime = server->runtime;
    int error = -ENOENT;
    FOR_EACH_MODULE (module, id, built_modules)
        if (runtime && module->replace_file && error == -ENOENT)
            error = module->replace_file(runtime->modules.of[id], path, descriptor);
    mutex_unlock(&server->changing);
    if (!runtime)
        return server_refuse(server, EDGE_ERROR_STATE, NOT_RUNNING);
    if (error == -ENOENT)
        return server_refuse(server, EDGE_ERROR_INVALID, "no log has that path");
    return error ? server_refuse(server, EDGE_ERROR_SYSTEM, "the log's descriptor can't be used")
                 : EDGE_OK;
}

struct snapshot *server_hold_snapshot(struct edge_server *server, struct runtime **runtime) {
    mutex_lock(&server->state);
    *runtime = server->runtime;
    struct snapshot *snapshot =
        *runtime && (*runtime)->snapshot ? snapshot_retain((*runtime)->snapshot) : NULL;
    atomic_fetch_add(&server->wakes_under_way, snapshot != NULL);
    mutex_unlock(&server->state);
    return snapshot;
}

void server_drop_snapshot(struct edge_server *server, struct snapshot *snapshot) {
    snapshot_release(snapshot);
    atomic_fetch_sub(&server->wakes_under_way, 1);
}

bool server_is_called_by_a_worker(struct edge_server *server) {
    mutex_lock(&server->state);
    const struct runtime *runtime = server->runtime;
    bool found = false;
    for (size_t i = 0; runtime && i < runtime->workers.count; i++)
        found = found || mailbox_is_attached_here(&runtime->workers.items[i]->mailbox);
    mutex_unlock(&server->state);
    return found;
}

static int refuse_reload(struct edge_server *source, const char *why) {
    problem_set(&source->error, "can't reload: %s", why);
    return EDGE_ERROR_STATE;
}

static int reload_alone(struct edge_server *server, struct edge_server *source) {
    struct runtime *runtime = server->runtime;
    if (!runtime || !runtime->snapshot)
        return refuse_reload(source, NOT_RUNNING);
    if (server_is_stopping(server))
        return refuse_reload(source, "the server is stopping");
    if (source == server && runtime->snapshot->draft != server->draft)
        return refuse_reload(source, "a draft has replaced the server's own configuration");
    struct report report = {.sink = log_warning, .user = &runtime->shared.log};
    runtime_apply(runtime, source->draft, &report);
    source->error = report.first;
    if (report.status == EDGE_OK)
        log_write(&runtime->shared.log, EDGE_LOG_INFO, "the configuration is reloaded");
    return report.status;
}

static int try_reload(struct edge_server *server, struct edge_server *source) {
    if (source != server && atomic_load(&source->draft->frozen))
        return server_refuse(source, EDGE_ERROR_STATE, "can't reload: the draft is running itself");
    if (server_check_process(server) != EDGE_OK)
        return refuse_reload(source, server->draft->refusal);
    if (server_is_called_by_a_worker(server))
        return refuse_reload(source, "a callback can't wait for its own worker");
    server_enter(server);
    server_enter(source);
    mutex_lock(&server->changing);
    int status = reload_alone(server, source);
    mutex_unlock(&server->changing);
    return server_leave(server, server_leave(source, status));
}

int edge_reload(edge_server *server, struct edge_server *source) {
    if (!server)
        return EDGE_ERROR_INVALID;
    int status = source
                     ? try_reload(server, source)
                     : server_refuse(server, EDGE_ERROR_INVALID, "can't reload: the draft is NULL");
    metrics_add(server->metrics, status ? COUNTER_RELOADS_FAILED : COUNTER_RELOADS_SUCCEEDED, 1);
    return status;
}

static void describe(const struct binding *binding, edge_listener_info *info) {
    struct endpoint endpoint = binding_bound_endpoint(binding);
    *info = (edge_listener_info){.size = info->size,
                                 .port = binding->bound_port,
                                 .tls = binding->tls ? EDGE_ON : EDGE_OFF,
                                 .udp = binding->udp ? EDGE_ON : EDGE_OFF};
    struct buffer address = buffer_over(info->address, sizeof info->address - 1);
    endpoint_write(&endpoint, &address);
}

int edge_listener_describe(edge_server *server, size_t index, edge_listener_info *info) {
    if (!server || !info || info->size < sizeof *info)
        return EDGE_ERROR_INVALID;
    mutex_lock(&server->state);
    const struct runtime *runtime = server->runtime;
    int status = !runtime || !runtime->snapshot
                     ? server_refuse(server, EDGE_ERROR_STATE, NOT_RUNNING)
                 : index >= runtime->snapshot->bindings.count ? EDGE_ERROR_INVALID
                                                              : EDGE_OK;
    if (status == EDGE_OK)
        describe(runtime->snapshot->bindings.items[index], info);
    mutex_unlock(&server->state);
    return status;
}

int edge_port(edge_server *server) {
    edge_listener_info info = {.size = sizeof info};
    int status = edge_listener_describe(server, 0, &info);
    return status == EDGE_OK ? (int)info.port : status;
}
