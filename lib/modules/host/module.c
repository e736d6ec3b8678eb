/* Compiling the host's handlers, hooks and variables. */
#include "modules/host/host.h"

static enum step explain_handler(struct exchange *exchange, const void *data) {
    EXPLAIN(exchange, EDGE_STEP_HANDLER, options_origin(data), "the host's handler");
    return STEP_EXPLAINED;
}

static enum step explain_hook(struct exchange *exchange, const void *data) {
    const struct hook *hook = data;
    EXPLAIN(exchange, EDGE_STEP_GUARD, hook->callbacks.origin, "a hook of the host's");
    return STEP_NEXT;
}

const edge_handler_options *host_compile_handler(struct compiler *compiler, const struct call *call,
                                                 const struct scope *scope) {
    int64_t own_limit = ((const edge_handler_options *)call->options)->body_bytes;
    int64_t limit = scope->settings.limits->body_bytes;
    if (limit != EDGE_OFF && own_limit > limit)
        compile_warning(
            compiler, options_origin(call->options),
            "the handler takes bodies of %lld bytes, but those over %lld get 413; raise "
            "`body_bytes` with edge_set_limits() too",
            (long long)own_limit, (long long)limit);
    return compile_with_defaults(compiler, call);
}

void host_set_handler(struct compiler *compiler, struct scope *scope, struct action action,
                      const edge_origin *origin) {
    compile_set_handler(
        compiler, scope,
        (struct handler){action, "a handler", .origin = origin, .kind = HANDLER_HOST});
}

static void compile_handler(struct compiler *compiler, const struct call *call,
                            struct scope *scope) {
    const edge_origin *origin = options_origin(call->options);
    if (scope->reply)
        compile_error(compiler, origin,
                      "this location has a fixed reply already, so it can't have a handler too");
    struct action action = {host_handle, explain_handler,
                            host_compile_handler(compiler, call, scope)};
    host_set_handler(compiler, scope, action, origin);
}

static const struct hook *compile_hook(struct compiler *compiler, const struct call *call,
                                       const struct scope *scope) {
    const edge_hook_options *options = compile_with_defaults(compiler, call);
    struct hook *hook = COMPILE_NEW(compiler, struct hook);
    if (!options || !hook)
        return NULL;
    if (options->stage == EDGE_HOOK_ARRIVAL && scope->match != MATCH_NONE)
        compile_error(compiler, options->origin,
                      "an arrival hook runs before there is a location; add it to the site");
    if (compiler->for_relays && options->stage != EDGE_HOOK_ACCESS &&
        options->stage != EDGE_HOOK_FINISH)
        compile_error(compiler, options->origin, "a relay has only access and finish hooks");
    /* Only the last condition that holds counts, so a client could choose to miss the hook. */
    if (options->stage == EDGE_HOOK_ACCESS && scope->source->kind == SCOPE_BRANCH)
        compile_error(compiler, options->origin,
                      "a condition can't have an access hook; add it to the location");
    /* The host may read any variable, $upstream_addr included. */
    if (options->stage >= EDGE_HOOK_RESPONSE)
        compiler->snapshot->tells_of_attempts = true;
    hook->stage = (int)options->stage;
    hook->callbacks =
        (edge_handler_options){.origin = options->origin,
                               .on_request = options->on_request,
                               .on_end = options->on_end,
                               .user = options->user,
                               .timeout_ms = options->timeout_ms,
                               .body_bytes = compiler->for_relays ? 0 : options->body_bytes,
                               .queue_bytes = MOST_CHANGE_BYTES};
    return hook;
}

static void compile_own_hooks(struct compiler *compiler, struct scope *scope) {
    struct host_settings *own = compile_own_settings(compiler, scope, MODULE_HOST);
    if (!own)
        return;
    const struct host_settings inherited = *own;
    memset(&own->hooks, 0, sizeof own->hooks);
    VECTOR_FOR_EACH (const struct hook *const, hook, &inherited.hooks)
        (void)COMPILE_PUSH(compiler, &own->hooks, *hook);
    FOR_EACH_CALL (call, scope->source, &hook_schema) {
        const struct hook *hook = compile_hook(compiler, call, scope);
        if (hook)
            (void)COMPILE_PUSH(compiler, &own->hooks, hook);
    }
}

static void compile(struct compiler *compiler, struct scope *scope) {
    static const enum action_list lists[] = {[EDGE_HOOK_ARRIVAL] = ON_ARRIVAL,
                                             [EDGE_HOOK_ACCESS] = ON_ADMISSION,
                                             [EDGE_HOOK_RESPONSE] = ON_RESPONSE,
                                             [EDGE_HOOK_FINISH] = LOGGERS};
    FOR_EACH_CALL (call, scope->source, &handler_schema)
        compile_handler(compiler, call, scope);
    host_compile_routes(compiler, scope);
    if (scope_has_call(scope->source, &hook_schema))
        compile_own_hooks(compiler, scope);
    const struct host_settings *settings = scope->module_settings[MODULE_HOST];
    VECTOR_FOR_EACH (const struct hook *const, hook, &settings->hooks) {
        enum action_list list = lists[(*hook)->stage];
        compile_add_action(
            compiler, scope, list,
            (struct action){list == LOGGERS ? hook_finish : hook_run, explain_hook, *hook});
    }
    if (!scope->parent)
        host_define_variables(compiler);
    if (scope_has_call(scope->source, &certificate_hook_schema))
        compiler->site->certifies_by_name = compiler->snapshot->asks_for_certificates = true;
    /* This is always set, since a waiting handshake may finish under a snapshot with no hook. */
    compiler->snapshot->certify = host_certify;
}

/* A finish hook is given the whole request, so the exchange must last as long as its tunnel. */
static bool watch_tunnel(struct exchange *exchange, struct tunnel_watcher **watchers) {
    (void)watchers;
    VECTOR_FOR_EACH (const struct action, logger, &exchange->scope->actions[LOGGERS])
        if (logger->run == hook_finish)
            return false;
    return true;
}

const struct module host_module = {
    .serves_relays = true,
    .settings_size = sizeof(struct host_settings),
    .compile = compile,
    .compile_site = host_compile_certificates,
    .watch_tunnel = watch_tunnel,
};
