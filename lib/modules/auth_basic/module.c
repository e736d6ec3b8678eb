/* Basic auth's settings for a scope, and the tables and threads that a server has for it. */
#include "modules/auth_basic/auth_basic.h"

#include "io/system.h"

enum {
    /* Hashing gets half of the cores at most, so a flood of passwords leaves workers the rest. */
    MOST_VERIFIERS = 4,
    /* A reader waits for a file that is being written, and other files shouldn't wait with it. */
    MOST_FILE_READERS = 4
};

static bool start(void *state, const struct module_context *context) {
    struct auth_server *server = state;
    const struct memory *memory = context->memory;
    size_t threads = MAX(1, MIN(thread_core_count() / 2, MOST_VERIFIERS));
    server->context = context;
    server->verifiers = offload_new(memory, threads);
    server->file_readers = offload_new(memory, MOST_FILE_READERS);
    server->allowances = limit_table_new(memory, context->tracked_clients, context->seed);
    server->good_passwords = limit_table_new(memory, context->tracked_clients, context->seed);
    /* The queue has a spare place, so that no thread idles while a worker is busy. */
    server->has_queue =
        password_queue_init(&server->password_queue, memory, server->allowances, threads + 1);
    return server->verifiers && server->file_readers && server->allowances &&
           server->good_passwords && server->has_queue &&
           system_random(NULL, server->key, sizeof server->key);
}

static bool prepare(void *state, struct snapshot *snapshot, struct report *report) {
    (void)report;
    const struct auth_server *server = state;
    return snapshot_add_series(snapshot, server->context->metrics, SERIES_CLIENT_TABLE,
                               TEXT("password_checks"), TEXT_NONE,
                               (struct sampler){limit_table_sample, server->allowances}) &&
           snapshot_add_series(snapshot, server->context->metrics, SERIES_CLIENT_TABLE,
                               TEXT("good_passwords"), TEXT_NONE,
                               (struct sampler){limit_table_sample, server->good_passwords});
}

static void stop(void *state) {
    struct auth_server *server = state;
    offload_free(server->verifiers);
    offload_free(server->file_readers);
    if (server->has_queue)
        password_queue_release(&server->password_queue);
    limit_table_free(server->allowances);
    limit_table_free(server->good_passwords);
    memory_wipe(server->key, sizeof server->key);
}

static void open_worker(void *state, void *server, struct services *services) {
    (void)services;
    struct auth_worker *worker = state;
    worker->server = server;
    list_init(&worker->checks);
}

static void compile_users(struct compiler *compiler, const struct scope *scope,
                          struct auth_settings *own) {
    const char *file = own->options->file;
    const edge_origin *origin =
        draft_origin_of(scope->source, &users_schema, offsetof(edge_users_options, file));
    bool varies = own->options->file_is_template == EDGE_ON && strchr(file, '$');
    own->users = varies ? NULL : compile_user_file(compiler, file, origin);
    own->users_name = varies ? compile_template(compiler, text_of(file), origin) : NULL;
    if (varies)
        compile_named_user_files(compiler);
}

static void compile_own(struct compiler *compiler, struct scope *scope) {
    struct auth_settings *own = compile_own_settings(compiler, scope, MODULE_AUTH_BASIC);
    if (!own)
        return;
    const edge_origin *origin = scope->origin;
    FOR_EACH_CALL (call, scope->source, &basic_auth_schema) {
        const edge_basic_auth_options *options = call->options;
        struct text realm = options->realm ? text_of(options->realm) : TEXT("Restricted");
        origin = options->origin;
        own->realm =
            options->enabled == EDGE_OFF ? NULL : compile_template(compiler, realm, origin);
    }
    own->options = compile_options(compiler, scope->source, &users_schema, own->options);
    /* The server's own scope answers no request, and may leave the file for each site to name. */
    if (!own->options || !own->realm || !scope->parent)
        return;
    if (own->options->file)
        compile_users(compiler, scope, own);
    else
        compile_error(compiler, origin, "Basic auth is on here, and needs a user file");
}

static void compile(struct compiler *compiler, struct scope *scope) {
    const struct auth_settings *settings = scope->module_settings[MODULE_AUTH_BASIC];
    if (scope_has_call(scope->source, &basic_auth_schema) ||
        scope_has_call(scope->source, &users_schema) ||
        (scope->source->kind == SCOPE_SITE && settings->realm))
        compile_own(compiler, scope);
    settings = scope->module_settings[MODULE_AUTH_BASIC];
    if (settings->realm)
        compile_add_guard(compiler, scope, &password_guard);
}

const struct module auth_basic_module = {
    .settings_size = sizeof(struct auth_settings),
    .snapshot_size = sizeof(struct user_files),
    .server_size = sizeof(struct auth_server),
    .worker_size = sizeof(struct auth_worker),
    .compile = compile,
    .start = start,
    .prepare = prepare,
    .review = user_files_check_access,
    .stop = stop,
    .open_worker = open_worker,
};
