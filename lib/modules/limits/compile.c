/* Compiling zones, and the rate and concurrency limits that count in them. */
#include "modules/limits/limits.h"

#include "modules/fleet/exported.h"
#include "sites/sites.h"

enum {
    LONGEST_IDENTITY = 64 * 1024
};

static struct zones *zones_of(const struct compiler *compiler) {
    return compiler->snapshot->modules[MODULE_LIMITS];
}

static const struct zone *add_zone(struct compiler *compiler, const edge_zone_options *options) {
    struct zone *zone = COMPILE_NEW(compiler, struct zone);
    if (!zone || !options->name)
        return NULL;
    int64_t tracked = compiler->snapshot->root.settings.server->tracked_clients;
    uint64_t period = options->period_ms ? (uint64_t)options->period_ms * MILLISECOND : SECOND;
    zone->for_relays = compiler->for_relays;
    zone->name = text_of(options->name);
    zone->capacity = (size_t)(options->keys ? options->keys : tracked);
    zone->interval = options->rate ? MAX(period / (uint64_t)options->rate, 1) : 0;
    zone->is_shared = options->sync == EDGE_ON && fleet_is_wanted(compiler->snapshot);
    if (options->sync == EDGE_ON && !zone->is_shared)
        compile_warning(compiler, options->origin,
                        "there is no fleet, so the zone \"%s\" counts only on this server",
                        options->name);
    if (options->key)
        zone->key = compile_template(compiler, text_of(options->key), options->origin);
    bool added = compile_put(compiler, &zones_of(compiler)->by_name, zone->name, zone) &&
                 COMPILE_PUSH(compiler, &zones_of(compiler)->all, zone);
    return added ? zone : NULL;
}

static void compile_zones(struct compiler *compiler, const struct edge_scope *source) {
    FOR_EACH_CALL (call, source, &zone_schema) {
        const edge_zone_options *options = call->options;
        if (!compile_takes(compiler, options->for_relays))
            continue;
        if (table_find(&zones_of(compiler)->by_name, text_of(options->name)))
            compile_error(compiler, options->origin, "there is a zone \"%s\" already",
                          options->name);
        else
            add_zone(compiler, options);
    }
}

static void describe_scope(const struct edge_scope *source, struct buffer *out) {
    if (source->kind == SCOPE_LOCATION) {
        const edge_location_options *location = source->options;
        describe_scope(source->parent, out);
        buffer_format(out, " %s",
                      location->exact    ? location->exact
                      : location->prefix ? location->prefix
                      : location->regex  ? location->regex
                                         : location->name);
        return;
    }
    const struct call *named = call_find(source->first_call, &site_name_schema);
    const struct call *bound = call_find(source->first_call, &listen_schema);
    buffer_format(out, "%s on %s",
                  named ? ((const edge_site_name_options *)named->options)->name : "any name",
                  bound ? ((const edge_listen_options *)bound->options)->address : "any address");
}

/* A scope's own zone is named after the scope. The name has spaces, so no given name can clash. */
static const char *name_own_zone(struct compiler *compiler, const struct edge_scope *source) {
    struct buffer name = buffer_growing(NULL, 0, compiler->arena->memory, LONGEST_IDENTITY);
    describe_scope(source, &name);
    /* Scopes with the same description are told apart by their order. */
    if (table_find(&zones_of(compiler)->by_name, buffer_text(&name)))
        buffer_format(&name, " #%zu", zones_of(compiler)->by_name.count);
    const char *kept = name.failed ? NULL : compile_keep(compiler, buffer_text(&name)).data;
    if (name.failed)
        compile_out_of_memory(compiler);
    buffer_release(&name);
    return kept;
}

/* `wanted` names a zone, or else describes a zone of the scope's own. */
static const struct zone *zone_for(struct compiler *compiler, const struct edge_scope *source,
                                   edge_zone_options wanted, bool for_rate) {
    if (!wanted.name) {
        wanted.name = name_own_zone(compiler, source);
        return add_zone(compiler, &wanted);
    }
    const struct zone *zone = table_find(&zones_of(compiler)->by_name, text_of(wanted.name));
    if (zone && zone->for_relays == compiler->for_relays && (zone->interval != 0) == for_rate)
        return zone;
    compile_error(compiler, wanted.origin, "there is no zone \"%s\" for %s%s limits", wanted.name,
                  compiler->for_relays ? "relays' " : "", for_rate ? "rate" : "concurrency");
    return NULL;
}

static void add_limit(struct compiler *compiler, struct limits *limits, struct limit limit,
                      const edge_origin *origin) {
    if (!limit.zone)
        return;
    VECTOR_FOR_EACH (const struct limit, other, limits)
        if (other->zone == limit.zone)
            compile_error(compiler, origin, "the zone \"%s\" has a limit here already",
                          limit.zone->name.data);
    (void)COMPILE_PUSH(compiler, limits, limit);
}

static void compile_rate_limits(struct compiler *compiler, const struct edge_scope *source,
                                struct limits *limits) {
    if (scope_has_call(source, &rate_limit_schema))
        *limits = (struct limits){0};
    FOR_EACH_CALL (call, source, &rate_limit_schema) {
        const edge_rate_limit_options *options = call->options;
        edge_zone_options zone = {.origin = options->origin,
                                  .name = options->zone,
                                  .key = options->key,
                                  .rate = options->rate,
                                  .period_ms = options->period_ms};
        struct limit limit = {
            .zone = zone_for(compiler, source, zone, true),
            .most = (uint64_t)options->burst,
            .undelayed =
                (uint64_t)(options->delay == EDGE_ON ? options->undelayed : options->burst),
        };
        add_limit(compiler, limits, limit, options->origin);
    }
}

static void compile_concurrency_limits(struct compiler *compiler, const struct edge_scope *source,
                                       struct limits *limits) {
    if (scope_has_call(source, &concurrency_limit_schema))
        *limits = (struct limits){0};
    FOR_EACH_CALL (call, source, &concurrency_limit_schema) {
        const edge_concurrency_limit_options *options = call->options;
        edge_zone_options zone = {
            .origin = options->origin, .name = options->zone, .key = options->key};
        struct limit limit = {.zone = zone_for(compiler, source, zone, false),
                              .most = (uint64_t)options->requests};
        add_limit(compiler, limits, limit, options->origin);
    }
}

void limits_compile(struct compiler *compiler, struct scope *scope) {
    const struct edge_scope *source = scope->source;
    if (!compile_table(compiler, &zones_of(compiler)->by_name))
        return;
    if (!scope->parent)
        compile_zones(compiler, &source->draft->root);
    if (scope_has_call(source, &rate_limit_schema) ||
        scope_has_call(source, &concurrency_limit_schema)) {
        struct limit_settings *own = compile_own_settings(compiler, scope, MODULE_LIMITS);
        if (!own)
            return;
        compile_rate_limits(compiler, source, &own->rate);
        compile_concurrency_limits(compiler, source, &own->concurrency);
    }
    const struct limit_settings *settings = scope->module_settings[MODULE_LIMITS];
    if (settings->rate.count)
        compile_add_guard(compiler, scope, &rate_guard);
    if (settings->concurrency.count)
        compile_add_guard(compiler, scope, &concurrency_guard);
}
