/* Which codings a scope makes on the fly, and for what. */
#include "config/compiler.h"

#include "edge_features.h"

static bool check_coding(edge_switch wanted, bool built, const char *name,
                         struct problem *problem) {
    return built || wanted != EDGE_ON ||
           problem_set(problem, "`%s` needs a libedge that is built with -D%s=enabled", name, name);
}

static bool check_types(const char *const *types, struct problem *problem) {
    for (; types && *types; types++)
        if (!strpbrk(*types, "/*") || strpbrk(*types, ";, \t"))
            return problem_set(problem, "\"%s\" is not a media type such as text/css", *types);
    return true;
}

static bool check_compression(const void *given, struct problem *problem) {
    const edge_compression_options *options = given;
    return check_coding(options->gzip, FEATURE_GZIP, "gzip", problem) &&
           check_coding(options->brotli, FEATURE_BROTLI, "brotli", problem) &&
           check_coding(options->zstd, FEATURE_ZSTD, "zstd", problem) &&
           check_types(options->gzip_types, problem) &&
           check_types(options->brotli_types, problem) && check_types(options->zstd_types, problem);
}

static const char *const text_like[] = {"text/*",
                                        "application/json",
                                        "application/javascript",
                                        "application/x-javascript",
                                        "application/xml",
                                        "application/wasm",
                                        "*+json",
                                        "*+xml",
                                        NULL};

#define OPTIONS_TYPE edge_compression_options
static const struct option compression_options[] = {
    OPTION(gzip_types, LIST),
    OPTION(brotli_types, LIST),
    OPTION(zstd_types, LIST),
    OPTION(gzip_excluded_agents, LIST),
    OPTION(gzip, SWITCH),
    OPTION(brotli, SWITCH),
    OPTION(zstd, SWITCH),
    OPTION_RANGE(gzip_level, NUMBER, 1, 9),
    OPTION_RANGE(brotli_level, NUMBER, 1, 11),
    OPTION_RANGE(zstd_level, NUMBER, 1, 19),
    OPTION_RANGE(gzip_min_bytes, NUMBER, 1, INT64_MAX),
    OPTION_RANGE(brotli_min_bytes, NUMBER, 1, INT64_MAX),
    OPTION_RANGE(zstd_min_bytes, NUMBER, 1, INT64_MAX),
    OPTION_RANGE(gzip_proxied, NUMBER_OR_OFF, 1, 2 * EDGE_PROXIED_NO_ETAG - 1),
    OPTION(gzip_http_1_0, SWITCH),
    OPTION(vary, SWITCH),
    OPTION_RANGE(cache_bytes, NUMBER_OR_OFF, 1, (int64_t)(SIZE_MAX / 4)),
};
const struct schema compression_schema = {
    SCHEMA(edge_set_compression, SCOPES_HTTP, compression_options),
    .check = check_compression,
    .defaults =
        EDGE_COMPRESSION(.gzip_types = text_like, .brotli_types = text_like,
                         .zstd_types = text_like, .gzip = EDGE_OFF, .brotli = EDGE_OFF,
                         .zstd = EDGE_OFF, .gzip_level = 1, .brotli_level = 4, .zstd_level = 3,
                         .gzip_min_bytes = 1024, .brotli_min_bytes = 1024, .zstd_min_bytes = 1024,
                         .gzip_proxied = EDGE_PROXIED_ANY, .gzip_http_1_0 = EDGE_ON,
                         .vary = EDGE_ON, .cache_bytes = 16 << 20),
};
#undef OPTIONS_TYPE

static void set_rules(struct compression_settings *settings, const edge_compression_options *own) {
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

static void compile_own(struct compiler *compiler, const struct edge_scope *source,
                        struct scope *scope) {
    struct compression_settings *settings = COMPILE_NEW(compiler, struct compression_settings);
    if (!settings)
        return;
    set_rules(settings, scope->settings.compression);
    FOR_EACH_CALL (call, source, &compression_schema)
        add_agents(compiler, call->options, settings);
    const char *const *agents = scope->settings.compression->gzip_excluded_agents;
    if (scope->compression && string_list_length(agents) && !settings->excluded_agents.count)
        settings->excluded_agents = scope->compression->excluded_agents;
    scope->compression = settings;
}

void compile_compression(struct compiler *compiler, const struct edge_scope *source,
                         struct scope *scope) {
    if (!scope->compression || call_find(source->first_call, &compression_schema))
        compile_own(compiler, source, scope);
    int64_t wanted = scope->settings.compression->cache_bytes;
    size_t *largest = &compiler->snapshot->compression_cache_bytes;
    if (source->kind != SCOPE_SERVER && scope->compression && scope->compression->codings.count &&
        wanted != EDGE_OFF)
        *largest = MAX(*largest, (size_t)wanted);
}
