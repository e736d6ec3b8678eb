/* Upstreams, and the proxy_pass URLs that name them. */
#include "config/place.h"

#include "base/cursor.h"
#include "http/uri.h"

#define OPTIONS_TYPE edge_proxy_options
static const struct option proxy_options[] = {
    OPTION_MILLISECONDS(connect_timeout_ms, NUMBER),
    OPTION_MILLISECONDS(send_timeout_ms, NUMBER),
    OPTION_MILLISECONDS(read_timeout_ms, NUMBER),
    OPTION(preserve_host, SWITCH),
};
const struct schema proxy_schema = {
    SCHEMA(edge_set_proxy, SCOPES_HTTP, proxy_options),
    .defaults = EDGE_PROXY(.connect_timeout_ms = 5000, .send_timeout_ms = 60000,
                           .read_timeout_ms = 60000, .preserve_host = EDGE_ON),
};
#undef OPTIONS_TYPE

#define OPTIONS_TYPE edge_pool_options
static const struct option pool_options[] = {
    OPTION_RANGE(idle_connections, NUMBER_OR_OFF, 1, 1000000),
    OPTION_MILLISECONDS(idle_timeout_ms, NUMBER),
};
const struct schema pool_schema = {
    SCHEMA(edge_set_pool, SCOPE_SERVER | SCOPE_UPSTREAM, pool_options),
    .defaults = EDGE_POOL(.idle_connections = 32, .idle_timeout_ms = 60000),
};
#undef OPTIONS_TYPE

static bool check_upstream(const void *given, struct problem *problem) {
    const edge_upstream_options *options = given;
    struct text host;
    return uri_parse_host(text_of(options->name), &host) ||
           problem_set(problem,
                       "an upstream needs a name of letters, digits, \".\", \"-\" and \"_\"");
}

#define OPTIONS_TYPE edge_upstream_options
static const struct option upstream_options[] = {OPTION(name, STRING), OPTION(servers, LIST)};
const struct schema upstream_schema = {
    SCHEMA(edge_upstream_add, SCOPE_SERVER, upstream_options),
    .check = check_upstream,
};
#undef OPTIONS_TYPE

static bool check_upstream_server(const void *given, struct problem *problem) {
    const edge_upstream_server_options *options = given;
    struct place place;
    return place_parse(text_of(options->address), false, &place, problem);
}

#define OPTIONS_TYPE edge_upstream_server_options
static const struct option upstream_server_options[] = {
    OPTION(address, STRING),
    OPTION(reserved, RESERVED),
};
const struct schema upstream_server_schema = {
    SCHEMA(edge_upstream_server_add, SCOPE_UPSTREAM, upstream_server_options),
    .check = check_upstream_server,
};
#undef OPTIONS_TYPE

struct proxy_url {
    struct text authority;
    struct place place;
    struct text uri;
};

static bool is_in_authority(int byte) {
    return byte != '/' && byte != '?' && byte != '$';
}

static bool is_in_socket_path(int byte) {
    return byte != ':';
}

static struct text take_authority(struct cursor *cursor) {
    struct text start = cursor->rest;
    if (!cursor_accept_text(cursor, TEXT("unix:")))
        return cursor_take_while(cursor, is_in_authority);
    cursor_take_while(cursor, is_in_socket_path);
    struct text authority = text_head(start, start.length - cursor->rest.length);
    cursor_accept(cursor, ':');
    return authority;
}

static bool parse_url(const char *written, struct proxy_url *url, struct problem *problem) {
    struct cursor cursor = cursor_of(text_of(written));
    if (!cursor_accept_text(&cursor, TEXT("http://")))
        return problem_set(problem, "\"%s\" is not a URL such as http://127.0.0.1:3000",
                           written ? written : "");
    url->authority = take_authority(&cursor);
    url->uri = cursor.rest;
    bool host_is_cut = url->authority.length == 0 ||
                       !ascii_is_alphanumeric(url->authority.data[url->authority.length - 1]);
    if (text_starts_with(url->uri, TEXT("$")) && host_is_cut &&
        !text_ends_with(url->authority, TEXT("]")))
        return problem_set(problem, "the host and port in \"%s\" can't use variables", written);
    if (!field_value_is_valid(url->uri) || text_contains(url->uri, ' ') ||
        text_contains(url->uri, '#'))
        return problem_set(problem, "\"%s\" has a blank or a \"#\"; percent-encode it", written);
    return place_parse(url->authority, false, &url->place, problem);
}

static bool check_proxy_pass(const void *given, struct problem *problem) {
    struct proxy_url url;
    return parse_url(((const edge_proxy_pass_options *)given)->url, &url, problem);
}

#define OPTIONS_TYPE edge_proxy_pass_options
static const struct option proxy_pass_options[] = {OPTION(url, STRING), OPTION(reserved, RESERVED)};
const struct schema proxy_pass_schema = {
    SCHEMA(edge_proxy_pass, SCOPE_LOCATION, proxy_pass_options),
    .check = check_proxy_pass,
};
#undef OPTIONS_TYPE

static struct upstream *new_upstream(struct compiler *compiler, struct text name,
                                     const edge_pool_options *pool) {
    struct upstream *upstream = COMPILE_NEW(compiler, struct upstream);
    if (!upstream || !compile_put(compiler, &compiler->upstreams, name, upstream))
        return NULL;
    upstream->name = name;
    upstream->index = compiler->snapshot->upstream_count++;
    upstream->pool = pool;
    return upstream;
}

static void add_servers(struct compiler *compiler, struct upstream *upstream,
                        const struct place *place, const edge_origin *origin) {
    struct named_endpoints found;
    compile_place(compiler, place, origin, &found);
    for (size_t i = 0; i < found.count; i++)
        (void)COMPILE_PUSH(compiler, &upstream->servers,
                           (struct upstream_server){found.endpoints[i], found.names[i]});
}

void compile_upstream(struct compiler *compiler, const struct edge_scope *source) {
    const edge_upstream_options *options = source->options;
    struct text name = compile_lower(compiler, text_of(options->name));
    struct settings settings = compiler->snapshot->root.settings;
    if (table_find(&compiler->upstreams, name))
        compile_error(compiler, options->origin, "there is an upstream \"%s\" already", name.data);
    if (!call_find(source->first_call, &upstream_server_schema))
        compile_error(compiler, options->origin, "the upstream \"%s\" has no server",
                      options->name);
    struct upstream *upstream = compile_settings(compiler, source, &settings)
                                    ? new_upstream(compiler, name, settings.pool)
                                    : NULL;
    if (!upstream)
        return;
    FOR_EACH_CALL (call, source, &upstream_server_schema) {
        const edge_upstream_server_options *server = call->options;
        struct place place;
        struct problem problem;
        if (place_parse(text_of(server->address), false, &place, &problem))
            add_servers(compiler, upstream, &place, server->origin);
    }
}

/* A URL that names no declared upstream makes one, which later URLs like it share. */
static const struct upstream *upstream_for(struct compiler *compiler, const struct proxy_url *url,
                                           const edge_origin *origin) {
    struct text name = url->place.socket_path.data ? compile_keep(compiler, url->authority)
                                                   : compile_lower(compiler, url->authority);
    struct upstream *upstream = table_find(&compiler->upstreams, name);
    if (upstream)
        return upstream;
    upstream = new_upstream(compiler, name, compiler->snapshot->root.settings.pool);
    if (upstream)
        add_servers(compiler, upstream, &url->place, origin);
    return upstream;
}

static struct text host_of(const struct proxy_url *url) {
    if (url->place.socket_path.data)
        return TEXT("localhost");
    bool usual_port = text_ends_with(url->authority, TEXT(":80"));
    return text_head(url->authority, url->authority.length - (usual_port ? sizeof ":80" - 1 : 0));
}

static void compile_url(struct compiler *compiler, const edge_proxy_pass_options *options,
                        struct scope *scope) {
    struct proxy_url url;
    struct problem problem;
    struct proxy_pass *pass = COMPILE_NEW(compiler, struct proxy_pass);
    if (!pass || !parse_url(options->url, &url, &problem))
        return;
    pass->upstream = upstream_for(compiler, &url, options->origin);
    pass->host = host_of(&url);
    pass->uri = url.uri.length ? compile_template(compiler, url.uri, options->origin) : NULL;
    if (pass->uri && template_literal(pass->uri).data &&
        (scope->match == MATCH_REGEX || scope->match == MATCH_NAME))
        compile_error(
            compiler, options->origin,
            "a regex or named location has no prefix for \"%s\" to replace; leave the URI "
            "out, or build it from variables",
            url.uri.data);
    scope->proxy_pass = pass;
}

void compile_proxy_pass(struct compiler *compiler, const struct edge_scope *source,
                        struct scope *scope) {
    FOR_EACH_CALL (call, source, &proxy_pass_schema) {
        if (scope->proxy_pass)
            compile_error(compiler, options_origin(call->options),
                          "this location has a proxy_pass already");
        else
            compile_url(compiler, call->options, scope);
    }
}
