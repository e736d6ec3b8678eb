/* Compiling the caches, each scope's settings, and the actions of the locations that use them. */
#include "modules/cache/request.h"

#include "io/file.h"
#include "modules/cache/store/record.h"

enum {
    MOST_OPEN_FILES = 256,
    DESCRIPTOR_PARTS = 32
};

/* In the order of the EDGE_CACHE_* bits. */
static const enum handler_kind handler_kinds[HANDLER_KINDS] = {
    HANDLER_PROXY, HANDLER_FASTCGI, HANDLER_UWSGI, HANDLER_SCGI, HANDLER_HOST};

size_t cache_open_files(void) {
    size_t share = file_descriptor_limit() / DESCRIPTOR_PARTS;
    return MIN(MAX(share, 2), MOST_OPEN_FILES);
}

static struct declared_caches *caches_of(const struct compiler *compiler) {
    return compiler->snapshot->modules[MODULE_CACHE];
}

static void declare_cache(struct compiler *compiler, const struct call *call) {
    struct declared_caches *caches = caches_of(compiler);
    const edge_cache_options *options = compile_with_defaults(compiler, call);
    struct declared_cache *cache = COMPILE_NEW(compiler, struct declared_cache);
    if (!options || !cache)
        return;
    cache->options = options;
    cache->folder = options->path ? compile_path(compiler, options->path) : NULL;
    VECTOR_FOR_EACH (struct declared_cache *const, other, &caches->all)
        if (cache->folder && text_equal(text_of((*other)->folder), text_of(cache->folder)))
            compile_error(compiler, options->origin, "the cache \"%s\" has this folder already",
                          (*other)->options->name);
    if (table_find(&caches->by_name, text_of(options->name)))
        compile_error(compiler, options->origin, "there is a cache \"%s\" already", options->name);
    else if (compile_put(compiler, &caches->by_name, text_of(options->name), cache))
        (void)COMPILE_PUSH(compiler, &caches->all, cache);
    compiler->snapshot->held_descriptors += cache->folder ? cache_open_files() : 0;
}

static bool is_for(int64_t handlers, size_t kind) {
    return !handlers || (handlers & (INT64_C(1) << kind));
}

static void compile_conditions(struct compiler *compiler, const char *const *sources,
                               const edge_origin *origin, struct conditions *conditions) {
    for (; sources && *sources; sources++)
        (void)COMPILE_PUSH(compiler, conditions,
                           compile_template(compiler, text_of(*sources), origin));
}

static void compile_choice(struct compiler *compiler, const edge_caching_options *options,
                           struct caching *own) {
    struct text name = text_of(options->cache);
    bool varies = text_contains(name, '$');
    own->cache_name = varies ? compile_template(compiler, name, options->origin) : NULL;
    own->cache = varies ? NULL : table_find(&caches_of(compiler)->by_name, name);
    if (!varies && !own->cache && !text_equal(name, TEXT("off")))
        compile_error(compiler, options->origin, "there is no cache \"%s\"", options->cache);
}

/* `earlier` is what the scope's own calls have set before this one. */
static void compile_call(struct compiler *compiler, const edge_caching_options *options,
                         const edge_caching_options *earlier, struct caching *own) {
    if (options->cache)
        compile_choice(compiler, options, own);
    if (options->key)
        own->key = compile_template(compiler, text_of(options->key), options->origin);
    if (options->bypass && !earlier->bypass)
        own->bypass = (struct conditions){0};
    if (options->no_store && !earlier->no_store)
        own->no_store = (struct conditions){0};
    if (options->purge && !earlier->purge)
        own->purge = (struct conditions){0};
    compile_conditions(compiler, options->bypass, options->origin, &own->bypass);
    compile_conditions(compiler, options->no_store, options->origin, &own->no_store);
    compile_conditions(compiler, options->purge, options->origin, &own->purge);
}

static bool has_credentials(const struct template *key) {
    for (size_t i = 0; key && i < key->parts.count; i++)
        if (part_is_field(&key->parts.items[i], TEXT("authorization")))
            return true;
    return false;
}

static void compile_storage_rules(struct compiler *compiler, const struct edge_scope *source,
                                  size_t kind, struct caching *own) {
    const edge_caching_options *options = own->options;
    struct storage_rules rules = {.heuristic_percent = MAX(options->heuristic_percent, 0),
                                  .revalidates = options->revalidate == EDGE_ON,
                                  .is_unbuffered = options->unbuffered == EDGE_ON,
                                  .keys_by_credentials = has_credentials(own->key)};
    for (const char *const *name = options->ignored_headers; name && *name; name++)
        rules.ignored |= ignored_header_bit(text_of(*name));
    FOR_EACH_CALL (call, source, &cache_lifetime_schema) {
        const edge_cache_lifetime_options *given = call->options;
        struct lifetime_rule rule = {(int)given->status, MAX(given->lifetime_ms, 0)};
        if (is_for(given->handlers, kind))
            (void)COMPILE_PUSH(compiler, &rules.lifetimes, rule);
    }
    if (!rules.lifetimes.count)
        rules.lifetimes = own->rules.lifetimes;
    own->rules = rules;
}

static bool has_calls_for(const struct edge_scope *source, size_t kind) {
    FOR_EACH_CALL (call, source, &caching_schema)
        if (is_for(((const edge_caching_options *)call->options)->handlers, kind))
            return true;
    FOR_EACH_CALL (call, source, &cache_lifetime_schema)
        if (is_for(((const edge_cache_lifetime_options *)call->options)->handlers, kind))
            return true;
    return false;
}

static const struct caching *compile_kind(struct compiler *compiler,
                                          const struct edge_scope *source, size_t kind,
                                          const struct caching *inherited) {
    struct caching *own = COMPILE_NEW(compiler, struct caching);
    edge_caching_options *options = COMPILE_NEW(compiler, edge_caching_options);
    if (!own || !options)
        return inherited;
    *own = inherited ? *inherited : (struct caching){.options = caching_schema.defaults};
    size_t errors = compiler->report->errors;
    FOR_EACH_CALL (call, source, &caching_schema) {
        const edge_caching_options *given = call->options;
        if (!is_for(given->handlers, kind) || compiler->report->errors > errors)
            continue;
        compile_call(compiler, given, options, own);
        if (!options_overlay(&caching_schema, options, given, compiler->arena))
            compile_out_of_memory(compiler);
    }
    options_inherit(&caching_schema, options, own->options);
    own->options = options;
    compile_storage_rules(compiler, source, kind, own);
    return own;
}

static void compile_own(struct compiler *compiler, struct scope *scope) {
    struct cache_settings *own = compile_own_settings(compiler, scope, MODULE_CACHE);
    size_t errors = compiler->report->errors;
    /* A call for several kinds would have its faults reported for each. */
    for (size_t kind = 0; own && kind < HANDLER_KINDS && compiler->report->errors == errors; kind++)
        if (has_calls_for(scope->source, kind))
            own->of[kind] = compile_kind(compiler, scope->source, kind, own->of[kind]);
}

static bool is_in_use(const struct caching *caching) {
    return caching &&
           (caching->cache || caching->cache_name || caching->options->force_ranges == EDGE_ON ||
            caching->options->slice_bytes > 0);
}

/* Two sites of one name are told apart by their listeners. */
static void note_site(struct compiler *compiler) {
    struct declared_caches *caches = caches_of(compiler);
    const struct site *namesake = table_find(&caches->sites, compiler->site->name);
    if (!namesake)
        compile_put(compiler, &caches->sites, compiler->site->name, compiler->site);
    else if (namesake != compiler->site)
        caches->has_namesakes = true;
}

/* The key covers Host, and no response is stored that varies by the client's address. */
static void choose_set_fields(struct compiler *compiler, const struct header_rules *all,
                              struct header_rules *chosen) {
    VECTOR_FOR_EACH (const struct header_rule, rule, all)
        if (rule->name.length && !template_literal(rule->value).data &&
            !field_is_hop_by_hop(rule->id) && !field_is_conditional(rule->id) &&
            rule->id != FIELD_HOST && rule->id != FIELD_X_FORWARDED_FOR &&
            rule->id != FIELD_X_REAL_IP)
            (void)COMPILE_PUSH(compiler, chosen, *rule);
}

static struct backlog_limits compile_backlog(struct compiler *compiler,
                                             const edge_proxy_options *options) {
    const char *path = options->response_temp_path;
    return (struct backlog_limits){path && path[0] ? compile_path(compiler, path) : NULL,
                                   (size_t)options->response_memory_bytes,
                                   (uint64_t)MAX(options->response_file_bytes, 0)};
}

static void attach_lookup(struct compiler *compiler, struct scope *scope,
                          const struct handler *handler, struct cached_location location) {
    struct cached_location *kept = COMPILE_NEW(compiler, struct cached_location);
    if (!kept)
        return;
    struct text destination = text_of(handler->destination);
    location.identity = checksum(compiler->site->name,
                                 checksum(scope->match_text, checksum(destination, location.kind)));
    if (text_contains(destination, '$'))
        location.destination = compile_template(compiler, destination, handler->origin);
    if (handler->request_rules) {
        choose_set_fields(compiler, handler->request_rules, &location.set_fields);
        location.request_rules = handler->request_rules;
        (void)COMPILE_PUSH(compiler, &caches_of(compiler)->locations, kept);
    }
    if (handler->gateway_options)
        location.backlog = compile_backlog(compiler, handler->gateway_options);
    *kept = location;
    note_site(compiler);
    compile_add_action(compiler, scope, BEFORE_HANDLER,
                       (struct action){cache_handle, cache_explain, kept});
}

/* A condition with no handler of its own gets its location's, with the actions before that. */
static void attach(struct compiler *compiler, struct scope *scope) {
    const struct cache_settings *settings = scope->module_settings[MODULE_CACHE];
    bool borrows = !scope->handler && (scope->source->kind & (SCOPE_BRANCH | SCOPE_OTHER_METHODS));
    const struct scope *owner = borrows ? scope->parent : scope;
    const struct handler *handler = owner->handler ? owner->handler : owner->fallback;
    for (size_t kind = 0; handler && kind < HANDLER_KINDS; kind++) {
        if (handler->kind != handler_kinds[kind] || !is_in_use(settings->of[kind]))
            continue;
        const struct cache_settings *owners = owner->module_settings[MODULE_CACHE];
        if (!borrows)
            attach_lookup(compiler, scope, handler,
                          (struct cached_location){kind, handler, .serves_files = !owner->handler});
        else if (!is_in_use(owners->of[kind]))
            compile_error(compiler, scope->origin,
                          "a condition can't turn on the cache for its location's handler");
        compile_add_action(compiler, scope, FILTERS, (struct action){.run = cache_filter});
    }
}

void cache_compile(struct compiler *compiler, struct scope *scope) {
    struct declared_caches *caches = caches_of(compiler);
    if (!compile_table(compiler, &caches->by_name) || !compile_table(compiler, &caches->sites))
        return;
    identities_note_rules(compiler, scope);
    FOR_EACH_CALL (call, scope->source, &cache_schema)
        declare_cache(compiler, call);
    if (scope_has_call(scope->source, &caching_schema) ||
        scope_has_call(scope->source, &cache_lifetime_schema))
        compile_own(compiler, scope);
    if (scope->parent && compiler->site && (scope->source->kind & (SCOPE_SITE | SCOPES_LOCATION)))
        attach(compiler, scope);
}
