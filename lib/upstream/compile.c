/* The calls that describe upstreams, and compiling an upstream from them. */
#include "upstream/upstream.h"

#include "config/place.h"
#include "edge_features.h"
#include "http/uri.h"

static bool check_upstream(const void *given, struct problem *problem) {
    const edge_upstream_options *options = given;
    struct text host;
    return uri_parse_host(text_of(options->name), &host) ||
           problem_set(problem,
                       "an upstream needs a name of letters, digits, \".\", \"-\" and \"_\"");
}

#define OPTIONS_TYPE edge_upstream_options
static const struct option upstream_options[] = {OPTION(name, STRING), OPTION(servers, LIST),
                                                 OPTION(for_relays, SWITCH),
                                                 OPTION(may_be_empty, SWITCH)};
const struct schema upstream_schema = {
    SCHEMA(edge_upstream_add, SCOPE_SERVER, upstream_options),
    .module = HAS_UPSTREAMS ? 0 : MODULE_PROXY,
    .check = check_upstream,
};
#undef OPTIONS_TYPE

static bool read_quic_id(const char *digits, struct upstream_server *server) {
    server->quic_id_length = text_of(digits).length / 2;
    return server->quic_id_length <= sizeof server->quic_id &&
           quic_lb_read_hex(text_of(digits), server->quic_id, server->quic_id_length);
}

/* A route goes into a cookie as it is. */
static bool is_route(struct text route) {
    for (size_t i = 0; i < route.length; i++)
        if (route.data[i] <= ' ' || route.data[i] > '~' || strchr("\",;\\", route.data[i]))
            return false;
    return route.length > 0;
}

static bool check_service(const char *service, const struct place *place, struct problem *problem) {
    struct address ip;
    struct text name;
    if (!FEATURE_DNS)
        return problem_set(problem, "a service needs a libedge that is built with -Ddns=enabled");
    if (place->has_port || place->socket_path.data || address_parse_ip(place->host, &ip))
        return problem_set(problem, "a service needs a host's name without a port");
    return (uri_parse_host(text_of(service), &name) && !strchr(service, ':')) ||
           problem_set(problem, "\"%s\" is not a service such as http or _http._tcp", service);
}

static bool check_upstream_server(const void *given, struct problem *problem) {
    const edge_upstream_server_options *options = given;
    if (options->quic_id && !read_quic_id(options->quic_id, &(struct upstream_server){0}))
        return problem_set(problem, "a QUIC ID is up to %d pairs of hexadecimal digits, as in 0a01",
                           QUIC_LB_LONGEST_SERVER_ID);
    if (options->route && !is_route(text_of(options->route)))
        return problem_set(problem,
                           "a route is visible ASCII, without quotes, commas or semicolons");
    struct place place;
    return place_parse(text_of(options->address), false, &place, problem) &&
           (!options->service || check_service(options->service, &place, problem));
}

#define OPTIONS_TYPE edge_upstream_server_options
static const struct option upstream_server_options[] = {
    OPTION(address, STRING),
    OPTION(quic_id, STRING),
    OPTION_RANGE(weight, NUMBER, 1, 1000000),
    OPTION_RANGE(max_fails, NUMBER_OR_OFF, 1, 1000000),
    OPTION_MILLISECONDS(fail_timeout_ms, NUMBER),
    OPTION(backup, SWITCH),
    OPTION(down, SWITCH),
    OPTION(route, STRING),
    OPTION(service, STRING),
    OPTION_RANGE(max_connections, NUMBER_OR_OFF, 1, INT32_MAX),
    OPTION_MILLISECONDS(slow_start_ms, NUMBER_OR_OFF),
    OPTION(drain, SWITCH),
};
const struct schema upstream_server_schema = {
    SCHEMA(edge_upstream_server_add, SCOPE_UPSTREAM, upstream_server_options),
    .check = check_upstream_server,
    .defaults = EDGE_UPSTREAM_SERVER(.weight = 1, .fail_timeout_ms = 10000),
};
#undef OPTIONS_TYPE

static bool has_key(const edge_balance_options *balance) {
    return balance->method == EDGE_BALANCE_HASH || balance->method == EDGE_BALANCE_CONSISTENT_HASH;
}

static bool check_balance(const void *given, struct problem *problem) {
    const edge_balance_options *options = given;
    return has_key(options) == (options->key != NULL) ||
           problem_set(problem, "`key` and a method that hashes it go together");
}

#define OPTIONS_TYPE edge_balance_options
static const struct option balance_options[] = {
    OPTION(key, STRING),
    OPTION(reserved, RESERVED),
    OPTION_RANGE(method, NUMBER, EDGE_BALANCE_ROUND_ROBIN, EDGE_BALANCE_RANDOM_TWO),
};
const struct schema balance_schema = {
    SCHEMA(edge_set_balance, SCOPE_UPSTREAM, balance_options),
    .check = check_balance,
    .defaults = EDGE_BALANCE(.method = EDGE_BALANCE_ROUND_ROBIN),
};
#undef OPTIONS_TYPE

static bool check_health_check(const void *given, struct problem *problem) {
    const edge_health_check_options *options = given;
    struct text host;
    if (options->uri && !uri_target_is_valid(text_of(options->uri)))
        return problem_set(problem, "\"%s\" is not a path such as /healthz", options->uri);
    if (options->host && !uri_parse_host(text_of(options->host), &host))
        return problem_set(problem, "\"%s\" is not a host", options->host);
    bool is_grpc = options->type == EDGE_CHECK_GRPC;
    if (is_grpc && !FEATURE_HTTP2)
        return problem_set(problem, "gRPC needs HTTP/2, and this libedge is built without it");
    if (is_grpc && (options->uri || options->least_status || options->connect_only == EDGE_ON))
        return problem_set(problem, "a gRPC check takes no URI, no statuses and no `connect_only`");
    if (!is_grpc && (options->grpc_service || options->grpc_status))
        return problem_set(problem, "only a check of the type gRPC takes a gRPC service or status");
    if (!options->least_status != !options->most_status ||
        options->least_status > options->most_status)
        return problem_set(problem, "a range of statuses needs its least and then its most");
    return true;
}

#define OPTIONS_TYPE edge_health_check_options
static const struct option health_check_options[] = {
    OPTION(uri, STRING),
    OPTION(host, STRING),
    OPTION_MILLISECONDS(interval_ms, NUMBER),
    OPTION_MILLISECONDS(timeout_ms, NUMBER),
    OPTION_RANGE(passes, NUMBER, 1, 1000),
    OPTION_RANGE(fails, NUMBER, 1, 1000),
    OPTION_RANGE(least_status, NUMBER, 200, 999),
    OPTION_RANGE(most_status, NUMBER, 200, 999),
    OPTION(connect_only, SWITCH),
    OPTION_RANGE(type, NUMBER, EDGE_CHECK_HTTP, EDGE_CHECK_GRPC),
    OPTION_RANGE(grpc_status, NUMBER, 1, 16),
    OPTION(grpc_service, STRING),
    OPTION(reserved, RESERVED),
};
const struct schema health_check_schema = {
    SCHEMA(edge_set_health_check, SCOPE_UPSTREAM, health_check_options),
    .check = check_health_check,
    .defaults = EDGE_HEALTH_CHECK(.uri = "/", .interval_ms = 5000, .timeout_ms = 2000, .passes = 2,
                                  .fails = 3, .least_status = 200, .most_status = 399,
                                  .connect_only = EDGE_OFF),
};
#undef OPTIONS_TYPE

#define OPTIONS_TYPE edge_failover_options
static const struct option failover_options[] = {
    OPTION_RANGE(max_fails, NUMBER_OR_OFF, 1, 1000000),
    OPTION(in_a_row, SWITCH),
};
const struct schema failover_schema = {
    SCHEMA(edge_set_failover, SCOPE_SERVER | SCOPE_UPSTREAM, failover_options),
    .defaults = EDGE_FAILOVER(.max_fails = 3, .in_a_row = EDGE_ON),
};
#undef OPTIONS_TYPE

#define OPTIONS_TYPE edge_pool_options
static const struct option pool_options[] = {
    OPTION_RANGE(idle_connections, NUMBER_OR_OFF, 1, 1000000),
    OPTION_MILLISECONDS(idle_timeout_ms, NUMBER),
    OPTION_RANGE(requests_per_connection, NUMBER_OR_OFF, 1, INT64_MAX),
    OPTION_MILLISECONDS(lifetime_ms, NUMBER_OR_OFF),
};
const struct schema pool_schema = {
    SCHEMA(edge_set_pool, SCOPE_SERVER | SCOPE_UPSTREAM, pool_options),
    .defaults = EDGE_POOL(.idle_connections = 32, .idle_timeout_ms = 60000,
                          .requests_per_connection = EDGE_OFF, .lifetime_ms = 3600000),
};
#undef OPTIONS_TYPE

static bool check_resolver(const void *given, struct problem *problem) {
    const edge_resolver_options *options = given;
    if (!FEATURE_DNS)
        return problem_set(problem, "a resolver needs a libedge that is built with -Ddns=enabled");
    if (options->ipv4 == EDGE_OFF && options->ipv6 == EDGE_OFF)
        return problem_set(problem, "a resolver needs IPv4 or IPv6 to be on");
    for (const char *const *server = options->servers; server && *server; server++) {
        struct address address;
        if (!address_parse(text_of(*server), &address))
            return problem_set(problem, "\"%s\" is not an address such as 192.0.2.53 or [::1]:5353",
                               *server);
    }
    return true;
}

#define OPTIONS_TYPE edge_resolver_options
static const struct option resolver_options[] = {
    OPTION(servers, LIST),
    OPTION(reserved, RESERVED),
    OPTION_RANGE(timeout_ms, NUMBER, 10, 3600000),
    OPTION_MILLISECONDS(valid_ms, NUMBER),
    OPTION(ipv4, SWITCH),
    OPTION(ipv6, SWITCH),
};
const struct schema resolver_schema = {
    SCHEMA(edge_set_resolver, SCOPES_HTTP | SCOPE_UPSTREAM | SCOPES_RELAY, resolver_options),
    .check = check_resolver,
    .defaults = EDGE_RESOLVER(.timeout_ms = 5000, .ipv4 = EDGE_ON, .ipv6 = EDGE_ON),
};
#undef OPTIONS_TYPE

SCOPE_CALL(edge_upstream_server_add, edge_upstream_server_options, upstream_server_schema)
SCOPE_CALL(edge_set_balance, edge_balance_options, balance_schema)
SCOPE_CALL(edge_set_health_check, edge_health_check_options, health_check_schema)
SCOPE_CALL(edge_set_failover, edge_failover_options, failover_schema)
SCOPE_CALL(edge_set_pool, edge_pool_options, pool_schema)
SCOPE_CALL(edge_set_resolver, edge_resolver_options, resolver_schema)

/* The compiler finds the upstream again by `key`. */
static struct upstream *new_upstream(struct compiler *compiler, struct text key, struct text name,
                                     const struct settings *settings) {
    struct upstream *upstream = COMPILE_NEW(compiler, struct upstream);
    if (!upstream || !key.data || !name.data)
        return NULL;
    *upstream = (struct upstream){.name = name,
                                  .identity = name,
                                  .index = compiler->snapshot->upstreams.count,
                                  .settings = *settings};
    bool added = COMPILE_PUSH(compiler, &compiler->snapshot->upstreams, upstream) &&
                 compile_put(compiler, &compiler->upstreams, key, upstream);
    return added ? upstream : NULL;
}

/* A service with no dot in it is short for the usual prefix of a TCP service. */
static const char *name_service(struct compiler *compiler, const char *service, struct text host) {
    char storage[256];
    struct buffer name = buffer_over(storage, sizeof storage);
    bool is_short = !strchr(service, '.');
    buffer_format(&name, "%s%s%s.%.*s", is_short && service[0] != '_' ? "_" : "", service,
                  is_short ? "._tcp" : "", TEXT_ARGUMENTS(host));
    return name.failed ? NULL : compile_keep(compiler, buffer_text(&name)).data;
}

static void add_server(struct compiler *compiler, struct upstream *upstream, struct text written,
                       const struct place *place, const edge_upstream_server_options *options) {
    struct upstream_server server = {
        .written = compile_keep(compiler, written),
        .host = compile_keep(compiler, place->socket_path.data ? TEXT("localhost") : place->host),
        .endpoint.address.port = place->port,
        .options = *options,
    };
    options_inherit(&upstream_server_schema, &server.options, upstream_server_schema.defaults);
    if (options->quic_id)
        read_quic_id(options->quic_id, &server);
    if (options->service &&
        !(server.service_name = name_service(compiler, options->service, place->host)))
        compile_error(compiler, options->origin, "the service's name is too long for DNS");
    if (options->slow_start_ms > 0 &&
        upstream->settings.balance->method > EDGE_BALANCE_LEAST_CONNECTIONS)
        compile_error(compiler, options->origin, "a slow start needs round robin or least_conn");
    struct address ip;
    if (FEATURE_DNS && !place->socket_path.data && !address_parse_ip(place->host, &ip)) {
        (void)COMPILE_PUSH(compiler, &upstream->servers, server);
        return;
    }
    struct named_endpoints found;
    compile_place(compiler, place, options->origin, &found);
    for (size_t i = 0; i < found.count; i++) {
        server.endpoint = found.endpoints[i];
        (void)COMPILE_PUSH(compiler, &upstream->servers, server);
    }
}

static void fill_upstream(struct compiler *compiler, const struct edge_scope *source,
                          struct upstream *upstream) {
    upstream->source = source;
    FOR_EACH_CALL (call, source, &upstream_server_schema) {
        const edge_upstream_server_options *server = call->options;
        struct place place;
        struct problem problem;
        if (place_parse(text_of(server->address), false, &place, &problem))
            add_server(compiler, upstream, text_of(server->address), &place, server);
    }
    const edge_balance_options *balance = upstream->settings.balance;
    if (has_key(balance))
        upstream->hash_key = compile_template(
            compiler, text_of(balance->key),
            draft_origin_of(source, &balance_schema, offsetof(edge_balance_options, key)));
    upstream->is_checked = scope_has_call(source, &health_check_schema);
    if (scope_has_call(source, &proxy_tls_schema))
        upstream->check_tls = compile_upstream_tls(compiler, source, &proxy_tls_schema, upstream);
}

static struct text identity_of(struct compiler *compiler, struct text name, bool for_relays) {
    struct text joined = arena_join(compiler->arena, name, for_relays ? RELAY_MARK : TEXT(""));
    if (!joined.data)
        compile_out_of_memory(compiler);
    return compile_lower(compiler, joined);
}

struct upstream *find_declared_upstream(struct compiler *compiler, struct text name,
                                        bool for_relays) {
    return table_find(&compiler->upstreams, identity_of(compiler, name, for_relays));
}

void compile_upstream(struct compiler *compiler, const struct edge_scope *source) {
    const edge_upstream_options *options = source->options;
    bool for_relays = options->for_relays == EDGE_ON;
    struct text name = text_of(options->name);
    struct text identity = identity_of(compiler, name, for_relays);
    struct settings settings =
        (for_relays ? &compiler->snapshot->relays : &compiler->snapshot->root)->settings;
    if (table_find(&compiler->upstreams, identity))
        compile_error(compiler, options->origin, "there is an upstream \"%s\" already", name.data);
    if (!scope_has_call(source, &upstream_server_schema) && options->may_be_empty != EDGE_ON)
        compile_error(compiler, options->origin, "the upstream \"%s\" has no server",
                      options->name);
    struct upstream *upstream = compile_settings(compiler, source, &settings)
                                    ? new_upstream(compiler, identity, name, &settings)
                                    : NULL;
    if (!upstream)
        return;
    upstream->identity = identity;
    upstream->is_for_relays = for_relays;
    upstream->checks_only_connect = for_relays || settings.health_check->connect_only == EDGE_ON;
    compiler->for_relays = for_relays;
    fill_upstream(compiler, source, upstream);
    FOR_EACH_MODULE (module, id, compiler->snapshot->draft->modules)
        if (module->compile_upstream)
            module->compile_upstream(compiler, upstream);
    compiler->for_relays = false;
}

/* The port may be implied, and another resolver may give a name other addresses. */
static struct text implicit_key(struct compiler *compiler, struct text name, unsigned port,
                                const struct settings *settings) {
    struct buffer key = buffer_growing(NULL, 0, compiler->arena->memory, SIZE_MAX / 2);
    buffer_format(&key, "%.*s %u %p", TEXT_ARGUMENTS(name), port, (const void *)settings->resolver);
    struct text kept = key.failed ? TEXT_NONE : compile_keep(compiler, buffer_text(&key));
    if (key.failed)
        compile_out_of_memory(compiler);
    buffer_release(&key);
    return kept;
}

struct upstream *compile_upstream_for(struct compiler *compiler, struct text written,
                                      const struct place *place, const struct settings *settings,
                                      const edge_origin *origin) {
    struct text name = place->socket_path.data ? compile_keep(compiler, written)
                                               : compile_lower(compiler, written);
    struct upstream *upstream = table_find(&compiler->upstreams, name);
    if (upstream)
        return upstream;
    struct text key = implicit_key(compiler, name, place->port, settings);
    upstream = table_find(&compiler->upstreams, key);
    if (upstream)
        return upstream;
    upstream = new_upstream(compiler, key, name, settings);
    if (upstream)
        add_server(compiler, upstream, written, place, EDGE_UPSTREAM_SERVER(.origin = origin));
    return upstream;
}

struct upstream *compile_placeholder(struct compiler *compiler, struct text written,
                                     const struct settings *settings) {
    struct text key = implicit_key(compiler, written, 0, settings);
    struct upstream *upstream = table_find(&compiler->upstreams, key);
    if (!upstream)
        upstream = new_upstream(compiler, key, compile_keep(compiler, written), settings);
    if (upstream)
        upstream->is_placeholder = true;
    return upstream;
}
