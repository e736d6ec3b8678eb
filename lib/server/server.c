/* Making, configuring, checking and freeing a server. */
#include "server/server.h"

#include "base/quota.h"
#include "io/account.h"
#include "io/backends.h"
#include "server/handover/handover.h"
#include "sites/sites.h"

static bool open_locks(struct edge_server *server, const struct memory *memory) {
    if (!mutex_init(&server->changing))
        return false;
    if (mutex_init(&server->state)) {
        if (host_work_queue_init(&server->host_work, memory))
            return true;
        mutex_destroy(&server->state);
    }
    mutex_destroy(&server->changing);
    return false;
}

struct edge_server *server_new(const struct memory *memory, struct io_factory io_factory) {
    struct draft *draft = draft_new(memory, built_modules);
    struct edge_server *server = draft ? memory_zalloc(memory, sizeof *server) : NULL;
    if (!server || !open_locks(server, &draft->memory)) {
        memory_free(memory, server);
        draft_release(draft);
        return NULL;
    }
    server->draft = draft;
    server->io_factory = io_factory;
    server->metrics = metrics_new(&draft->memory);
    if (server->metrics)
        return server;
    edge_server_free(server);
    return NULL;
}

int server_check_process(struct edge_server *server) {
    if (!server->runtime || server->process == process_id())
        return EDGE_OK;
    return server_refuse(server, EDGE_ERROR_STATE,
                         "the server was started before fork(), and runs only in the parent");
}

/* The call that is under way will use the server again, and its caller may free it afterwards. */
static void refuse_to_free(struct edge_server *server) {
    static const char message[] =
        "edge_server_free() was called in a callback or during another call, so the server is "
        "stopped but not freed; call edge_stop() there, and free it once the run has ended";
    struct log log = server_log(server);
    log_write(&log, EDGE_LOG_ERROR, "%s", message);
    server_refuse(server, EDGE_ERROR_STATE, message);
    if (server->runtime)
        edge_stop(server);
}

void edge_server_free(edge_server *server) {
    /* A forked child has none of the threads, and must leave the parent's sockets and files alone.
     */
    if (!server || server_check_process(server) != EDGE_OK)
        return;
    if (server->calls_under_way || server_is_called_by_a_worker(server)) {
        refuse_to_free(server);
        return;
    }
    if (server->runtime) {
        edge_stop(server);
        edge_stop(server);
        edge_wait(server);
    }
    struct draft *draft = server->draft;
    server_enter(server);
    handover_free(server->takeover, &draft->memory, NULL);
    host_work_queue_release(&server->host_work);
    mutex_destroy(&server->changing);
    mutex_destroy(&server->state);
    metrics_free(server->metrics);
    memory_free(&draft->memory, server);
    draft_release(draft);
}

bool server_find_account(const struct snapshot *snapshot, struct account *account,
                         struct report *report) {
    const edge_server_options *settings = snapshot->root.settings.server;
    struct problem problem;
    if (settings->user ? account_find(settings->user, settings->group, account, &problem)
                       : !settings->group || problem_set(&problem, "`group` goes with `user`"))
        return true;
    size_t field = offsetof(edge_server_options, user);
    report_error(report, EDGE_ERROR_INVALID,
                 draft_origin_of(&snapshot->draft->root, &server_schema, field), problem.message);
    return false;
}

int edge_check(edge_server *server, edge_diagnostic_sink *sink, void *user) {
    if (!server)
        return EDGE_ERROR_INVALID;
    if (atomic_load(&server->draft->frozen))
        return server_refuse(server, EDGE_ERROR_STATE, "a running server can't be checked");
    server_enter(server);
    struct report report = {.sink = sink, .user = user};
    struct snapshot *snapshot = snapshot_compile(server->draft, &report);
    struct account account;
    if (snapshot && server_find_account(snapshot, &account, &report))
        FOR_EACH_MODULE (module, id, built_modules)
            if (module->check)
                module->check(snapshot, &report);
    snapshot_release(snapshot);
    server->error = report.first;
    return server_leave(server, report.status);
}

/* The log's settings are read from the draft, since compiling it may already log warnings. */
struct log server_log(const struct edge_server *server) {
    edge_server_options options = *(const edge_server_options *)server_schema.defaults;
    FOR_EACH_CALL (call, &server->draft->root, &server_schema) {
        edge_server_options later = *(const edge_server_options *)call->options;
        options_inherit(&server_schema, &later, &options);
        options = later;
    }
    return (struct log){.sink = options.log, .user = options.log_user, .level = options.log_level};
}

const char *edge_version(void) {
    return PROJECT_VERSION;
}

const char *edge_strerror(int code) {
    static const char *const messages[] = {
        [EDGE_OK] = "success",
        [-EDGE_ERROR_INVALID] = "an argument or the configuration is wrong",
        [-EDGE_ERROR_MEMORY] = "out of memory",
        [-EDGE_ERROR_STATE] = "the call is not allowed now",
        [-EDGE_ERROR_SYSTEM] = "the system refused",
        [-EDGE_ERROR_CLOSED] = "it has ended",
        [-EDGE_ERROR_FULL] = "there is no room now",
        [-EDGE_ERROR_TIMEOUT] = "the host took too long",
    };
    if (code == EDGE_BUSY)
        return "the server has more work to do";
    if (code == EDGE_NOT_SHARED)
        return "the change is in force on this server, but has not reached the fleet";
    if (code == EDGE_STOPPED)
        return "the server has stopped";
    return code <= 0 && code > -(int)COUNT_OF(messages) ? messages[-code] : "an unknown code";
}

static edge_server *server_in_memory_of(const edge_server_options *options) {
    struct memory source = options->allocator
                               ? (struct memory){options->allocator, options->allocator_user}
                               : memory_system;
    if (options->memory_limit_bytes <= 0)
        return server_new(&source, system_factory);
    struct memory quota;
    if (!quota_open(&quota, &source, (size_t)MIN((uint64_t)options->memory_limit_bytes, SIZE_MAX)))
        return NULL;
    edge_server *server = server_new(&quota, system_factory);
    quota_release(&quota);
    return server;
}

edge_server *edge_server_new(const edge_server_options *options) {
    edge_server_options own = {.size = sizeof own};
    struct problem problem;
    bool is_readable = !options || options_resize(&own, sizeof own, options, &problem);
    edge_server *server = server_in_memory_of(is_readable ? &own : EDGE_SERVER());
    if (!server || !options)
        return server;
    if (is_readable) {
        server->draft->cleanup = own.cleanup;
        server->draft->cleanup_user = own.cleanup_user;
        own.allocator = NULL, own.cleanup = NULL;
        own.memory_limit_bytes = MIN(own.memory_limit_bytes, 0);
    }
    edge_server_configure(server, is_readable ? &own : options);
    return server;
}

size_t edge_memory_used(const edge_server *server) {
    return server ? quota_used(&server->draft->memory) : 0;
}

int edge_server_configure(edge_server *server, const edge_server_options *options) {
    return draft_call(edge_server_scope(server), &server_schema, options);
}

edge_scope *edge_server_scope(edge_server *server) {
    return server ? &server->draft->root : NULL;
}

const char *edge_server_error(const edge_server *server) {
    if (!server)
        return "the server is NULL: edge_server_new() may have run out of memory";
    const struct report *failures = &server->draft->failures;
    const char *refusal = server->draft->refusal;
    if (failures->status != EDGE_OK)
        return failures->first.message;
    return server->error.message[0] || !refusal ? server->error.message : refusal;
}
