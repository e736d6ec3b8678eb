/* Compiling a scope's compression settings, and setting up a worker's encoders and cache. */
#include "modules/compress/compress.h"

static void set_rules(struct compression_settings *settings) {
    const edge_compression_options *own = settings->options;
    settings->codings = (struct codings){0};
    settings->rules[CODING_GZIP] = (struct compression_rule){own->gzip_types, (int)own->gzip_level,
                                                             (uint64_t)own->gzip_min_bytes};
    settings->rules[CODING_BROTLI] = (struct compression_rule){
        own->brotli_types, (int)own->brotli_level, (uint64_t)own->brotli_min_bytes};
    settings->rules[CODING_ZSTD] = (struct compression_rule){own->zstd_types, (int)own->zstd_level,
                                                             (uint64_t)own->zstd_min_bytes};
    if (own->zstd == EDGE_ON)
        codings_add(&settings->codings, CODING_ZSTD);
    if (own->brotli == EDGE_ON)
        codings_add(&settings->codings, CODING_BROTLI);
    if (own->gzip == EDGE_ON)
        codings_add(&settings->codings, CODING_GZIP);
}

static void add_agents(struct compiler *compiler, const edge_compression_options *options,
                       struct compression_settings *settings) {
    for (const char *const *source = options->gzip_excluded_agents; source && *source; source++) {
        const struct pattern *pattern = compile_pattern(compiler, *source, true, options->origin);
        if (pattern)
            (void)COMPILE_PUSH(compiler, &settings->excluded_agents, pattern->regex);
    }
}

static void compile_own(struct compiler *compiler, struct scope *scope) {
    struct compression_settings *own = compile_own_settings(compiler, scope, MODULE_COMPRESS);
    const void *options =
        own ? compile_options(compiler, scope->source, &compression_schema, own->options) : NULL;
    if (!options)
        return;
    own->options = options;
    set_rules(own);
    FOR_EACH_CALL (call, scope->source, &compression_schema)
        if (((const edge_compression_options *)call->options)->gzip_excluded_agents)
            memset(&own->excluded_agents, 0, sizeof own->excluded_agents);
    FOR_EACH_CALL (call, scope->source, &compression_schema)
        add_agents(compiler, call->options, own);
}

static void compile(struct compiler *compiler, struct scope *scope) {
    if (!scope->parent || scope_has_call(scope->source, &compression_schema))
        compile_own(compiler, scope);
    const struct compression_settings *settings = scope->module_settings[MODULE_COMPRESS];
    if (!settings->codings.count)
        return;
    compile_add_action(compiler, scope, FILTERS, (struct action){.run = compress_filter});
    size_t *cache_bytes = compiler->snapshot->modules[MODULE_COMPRESS];
    if (scope->parent && settings->options->cache_bytes != EDGE_OFF)
        *cache_bytes = MAX(*cache_bytes, (size_t)settings->options->cache_bytes);
}

static void open_worker(void *state, void *server, struct services *services) {
    (void)server;
    struct compress_worker *worker = state;
    encoders_init(&worker->encoders, services->loop);
    compressed_cache_init(&worker->cache, services->loop->memory, services->seed);
}

static void close_worker(void *state) {
    struct compress_worker *worker = state;
    encoders_release(&worker->encoders);
    compressed_cache_release(&worker->cache);
}

static const struct variable variables[] = {
    {"gzip_ratio", .write = compress_write_ratio,
     .flags = VARIABLE_IS_LATE | VARIABLE_OF_CODING | VARIABLE_IS_NOT_RESERVED},
    {0},
};

const struct module compress_module = {
    .variables = variables,
    .settings_size = sizeof(struct compression_settings),
    .snapshot_size = sizeof(size_t), /* The largest cache size that any scope asks for. */
    .worker_size = sizeof(struct compress_worker),
    .compile = compile,
    .open_worker = open_worker,
    .close_worker = close_worker,
};
