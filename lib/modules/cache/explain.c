/* Telling edge_explain() whether a request would be cached, under which key, and if not, why. */
#include "modules/cache/request.h"

#include "exchange/respond.h"

#define SAY(...) EXPLAIN(exchange, EDGE_STEP_CACHE, origin, __VA_ARGS__)

static void explain_storing(struct exchange *exchange, const struct caching *caching,
                            const edge_origin *origin) {
    const struct template *condition = condition_holding(exchange, &caching->no_store, true);
    const struct fields *fields = &exchange->request.fields;
    if (condition)
        SAY("the response is not stored, because of %.*s", TEXT_ARGUMENTS(condition->source));
    else if (!request_allows_storing(fields))
        SAY("the response is not stored, because the request forbids it");
    else if (exchange->request.method == METHOD_HEAD && caching->options->convert_head != EDGE_ON)
        SAY("the response is not stored, because a HEAD is not converted");
    else if (fields_count(fields, FIELD_AUTHORIZATION) && !caching->rules.keys_by_credentials)
        SAY("the request has Authorization, so only a response that says public is used or stored");
    else
        SAY("the response is stored %s, unless it is private or sets a cookie",
            caching->rules.lifetimes.count || caching->rules.heuristic_percent
                ? "if it states a lifetime or is given one"
                : "only if it states a lifetime");
}

static void explain_lookup(struct cache_request *request, const char *name,
                           const edge_origin *origin) {
    struct exchange *exchange = request->exchange;
    const struct caching *caching = request->caching;
    const struct template *bypass = condition_holding(exchange, &caching->bypass, true);
    if (!key_build(request)) {
        SAY("not cached: its key is too long");
        return;
    }
    SAY("\"%s\", with the key \"%.*s\"%s", name, TEXT_ARGUMENTS(request->query.key),
        exchange->request.method == METHOD_POST ? " and the body"
        : caching->options->slice_bytes > 0     ? ", in slices"
                                                : "");
    if (bypass)
        SAY("no stored response is used, because of %.*s", TEXT_ARGUMENTS(bypass->source));
    explain_storing(exchange, caching, origin);
}

enum step cache_explain(struct exchange *exchange, const void *data) {
    struct cache_request request = {exchange, .location = data,
                                    .caching = caching_of(exchange, data)};
    const struct request *asked = &exchange->request;
    const struct declared_cache *cache;
    int status = choose_cache(exchange, request.caching, &cache);
    if (status || !cache)
        return status ? respond_error(exchange, status) : STEP_NEXT;
    const edge_origin *origin = cache->options->origin;
    const char *obstacle =
        request_is_upgrade(exchange) ? "it asks for an upgrade" : request_find_obstacle(exchange);
    if (condition_holding(exchange, &request.caching->purge, false)) {
        SAY("the request purges \"%s\"", cache->options->name);
        return respond_with(exchange, 204, TEXT(""), (struct slice){0});
    }
    if (asked->method == METHOD_OTHER ||
        (asked->method == METHOD_POST && request.caching->options->post != EDGE_ON))
        SAY("not cached: its method is %.*s", TEXT_ARGUMENTS(asked->method_name));
    else if (obstacle)
        SAY("not cached: %s", obstacle);
    else
        explain_lookup(&request, cache->options->name, origin);
    return STEP_NEXT;
}
