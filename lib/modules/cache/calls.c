/* The calls that declare caches, set how locations use them, and purge them. */
#include "modules/cache/settings.h"

#include "modules/cache/purge.h"
#include "server/server.h"

#define ALL_HANDLERS ((1 << HANDLER_KINDS) - 1)
/* An exbibyte: far from overflowing when two sizes are added. */
#define MOST_BYTES (INT64_C(1) << 60)

static bool check_cache(const void *given, struct problem *problem) {
    const edge_cache_options *options = given;
    struct text name = text_of(options->name);
    if (!name.length || text_contains(name, '$') || text_equal(name, TEXT("off")))
        return problem_set(problem, "a cache needs a name, with no \"$\", other than \"off\"");
    if (options->path && !options->path[0])
        return problem_set(problem, "`path` is empty; leave it out for a cache in memory");
    return options->path || !(options->disk_bytes || options->min_free_bytes) ||
           problem_set(problem, "`disk_bytes` and `min_free_bytes` go with `path`");
}

#define OPTIONS_TYPE edge_cache_options
static const struct option cache_options[] = {
    OPTION(name, STRING),
    OPTION(path, STRING),
    OPTION_RANGE(entries, NUMBER, 1, INT32_MAX),
    OPTION_RANGE(memory_bytes, NUMBER, 1, MOST_BYTES),
    OPTION_RANGE(disk_bytes, NUMBER, 1, MOST_BYTES),
    OPTION_RANGE(min_free_bytes, NUMBER, 1, MOST_BYTES),
    OPTION_MILLISECONDS(inactive_ms, NUMBER),
};
const struct schema cache_schema = {
    SCHEMA(edge_cache_add, SCOPE_SERVER, cache_options),
    .module = MODULE_CACHE,
    .check = check_cache,
    .defaults = EDGE_CACHE(.entries = 1000000, .inactive_ms = 600000),
};
#undef OPTIONS_TYPE

static bool check_caching(const void *given, struct problem *problem) {
    const edge_caching_options *options = given;
    bool is_used = (options->cache && strcmp(options->cache, "off") != 0) ||
                   options->force_ranges == EDGE_ON || options->slice_bytes > 0;
    return check_module(MODULE_CACHE, is_used, problem);
}

#define OPTIONS_TYPE edge_caching_options
static const struct option caching_options[] = {
    OPTION(cache, STRING),
    OPTION(key, STRING),
    OPTION(bypass, LIST),
    OPTION(no_store, LIST),
    OPTION(purge, LIST),
    OPTION(ignored_headers, LIST),
    OPTION_RANGE(handlers, NUMBER, 1, ALL_HANDLERS),
    OPTION(post, SWITCH),
    OPTION(convert_head, SWITCH),
    OPTION_RANGE(min_uses, NUMBER, 1, INT32_MAX),
    OPTION(lock, SWITCH),
    OPTION_MILLISECONDS(lock_age_ms, NUMBER_OR_OFF),
    OPTION_MILLISECONDS(lock_timeout_ms, NUMBER_OR_OFF),
    OPTION_RANGE(use_stale, NUMBER_OR_OFF, 1, 2 * EDGE_STALE_INVALID_HEAD - 1),
    OPTION(background_update, SWITCH),
    OPTION(revalidate, SWITCH),
    OPTION_RANGE(max_range_offset, NUMBER_OR_OFF, 1, INT64_MAX),
    OPTION(force_ranges, SWITCH),
    OPTION_RANGE(slice_bytes, NUMBER_OR_OFF, 1, MOST_BYTES),
    OPTION_RANGE(heuristic_percent, NUMBER_OR_OFF, 1, 100),
    OPTION(request_directives, SWITCH),
    OPTION(status_header, SWITCH),
    OPTION(unbuffered, SWITCH),
};
const struct schema caching_schema = {
    SCHEMA(edge_set_caching, SCOPES_HTTP, caching_options),
    .check = check_caching,
    .defaults = EDGE_CACHING(.convert_head = EDGE_ON, .min_uses = 1, .lock_age_ms = 5000,
                             .lock_timeout_ms = 5000, .max_range_offset = INT64_MAX,
                             .status_header = EDGE_ON),
};
#undef OPTIONS_TYPE

static bool check_lifetime(const void *given, struct problem *problem) {
    return ((const edge_cache_lifetime_options *)given)->lifetime_ms ||
           problem_set(problem, "`lifetime_ms` is missing");
}

#define OPTIONS_TYPE edge_cache_lifetime_options
static const struct option lifetime_options[] = {
    OPTION_RANGE(handlers, NUMBER, 1, ALL_HANDLERS),
    OPTION_RANGE(status, NUMBER, 100, 599),
    OPTION_RANGE(lifetime_ms, NUMBER_OR_OFF, 1, MOST_SECONDS * 1000),
};
const struct schema cache_lifetime_schema = {
    SCHEMA(edge_cache_lifetime_add, SCOPES_HTTP, lifetime_options),
    .check = check_lifetime,
};
#undef OPTIONS_TYPE

SERVER_CALL(edge_cache_add, edge_cache_options, cache_schema)
SCOPE_CALL(edge_set_caching, edge_caching_options, caching_schema)
SCOPE_CALL(edge_cache_lifetime_add, edge_cache_lifetime_options, cache_lifetime_schema)

#if HAS_MODULE_CACHE
static int purge_running(edge_server *server, const edge_purge_options *options) {
    bool may_wait = !server_is_called_by_a_worker(server);
    struct runtime *runtime;
    struct snapshot *snapshot = server_hold_snapshot(server, &runtime);
    if (!snapshot)
        return server_refuse(server, EDGE_ERROR_STATE, NOT_RUNNING);
    int status = purge_caches(snapshot, options, may_wait);
    server_drop_snapshot(server, snapshot);
    return status == EDGE_ERROR_INVALID
               ? server_refuse(server, status,
                               "nothing was purged: there is no such cache, or the URL isn't like "
                               "https://example.com/a, or the tag isn't one word")
               : status;
}
#endif

int edge_cache_purge(edge_server *server, const edge_purge_options *options) {
    edge_purge_options own;
    struct problem problem;
    if (!server || !options_resize(&own, sizeof own, options, &problem) || own.reserved ||
        !!own.url + !!own.prefix + !!own.tag != 1)
        return EDGE_ERROR_INVALID;
#if HAS_MODULE_CACHE
    return purge_running(server, &own);
#else
    return EDGE_ERROR_INVALID;
#endif
}
