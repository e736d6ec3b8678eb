/* Compiling one scope: what it inherits, what routes its requests, and each module's part. */
#include "pipeline/compile.h"

static void inherit(struct scope *scope, const struct scope *parent) {
    scope->parent = parent;
    scope->settings = parent->settings;
    memcpy(scope->module_settings, parent->module_settings, sizeof scope->module_settings);
    scope->internal = scope->internal || parent->internal;
    scope->trusted_proxies = parent->trusted_proxies;
    scope->error_pages = parent->error_pages;
    scope->files = parent->files;
}

static bool make_module_settings(struct compiler *compiler, struct scope *top) {
    bool made = true;
    FOR_EACH_MODULE (module, id, compiler->snapshot->draft->modules)
        if (module->settings_size)
            made &=
                !!(top->module_settings[id] = compile_array(compiler, 1, module->settings_size));
    return made;
}

static bool begin_root(struct compiler *compiler, struct scope *root) {
    struct snapshot *snapshot = compiler->snapshot;
    bool made = make_module_settings(compiler, root);
    FOR_EACH_MODULE (module, id, snapshot->draft->modules) {
        if (module->snapshot_size)
            made &= !!(snapshot->modules[id] = compile_array(compiler, 1, module->snapshot_size));
    }
    struct text base = text_of(root->settings.server->base_directory);
    bool needs_slash = base.length && !text_ends_with(base, TEXT("/"));
    snapshot->base_directory = arena_join(compiler->arena, base, text_head(TEXT("/"), needs_slash));
    return made && (snapshot->base_directory.data || compile_out_of_memory(compiler));
}

bool compile_scope(struct compiler *compiler, const struct edge_scope *source,
                   const struct scope *parent, struct scope *scope) {
    scope->origin = options_origin(source->options);
    scope->source = source;
    if (parent)
        inherit(scope, parent);
    if (!compile_settings(compiler, source, &scope->settings) ||
        (!parent && !begin_root(compiler, scope)))
        return false;
    compile_rules(compiler, scope);
    compile_error_pages(compiler, scope);
    if (scope->settings.timeouts->connection_ms != EDGE_OFF)
        compiler->snapshot->variable_flags |= VARIABLE_OF_OPENING;
    compile_trusted_proxies(compiler, scope);
    compile_files(compiler, scope);
    FOR_EACH_MODULE (module, id, compiler->snapshot->draft->modules)
        if (module->compile)
            module->compile(compiler, scope);
    compile_branches(compiler, scope);
    compile_locations(compiler, scope);
    return true;
}

/* Relays take over the server's settings, except those that say how HTTP's clients are treated. */
static bool begin_relays(struct compiler *compiler, struct scope *relays) {
    relays->settings = compiler->snapshot->root.settings;
    relays->settings.tls = NULL;
    relays->settings.access = NULL;
    relays->settings.real_ip = NULL;
    relays->settings.error_log = NULL;
    return make_module_settings(compiler, relays);
}

bool compile_relay_scope(struct compiler *compiler, const struct edge_scope *source,
                         const struct scope *parent, struct scope *scope) {
    scope->origin = options_origin(source->options);
    scope->source = source;
    if (parent)
        inherit(scope, parent);
    if ((!parent && !begin_relays(compiler, scope)) ||
        !compile_settings(compiler, source, &scope->settings))
        return false;
    compile_rules(compiler, scope);
    compile_trusted_proxies(compiler, scope);
    FOR_EACH_MODULE (module, id, compiler->snapshot->draft->modules)
        if (module->compile && module->serves_relays)
            module->compile(compiler, scope);
    return true;
}
