/* The proxy's settings, and the URLs that it passes requests to. */
#include "config/place.h"

#include "base/cursor.h"

enum {
    HTTPS_PORT = 443,
    EVERY_RETRY_CAUSE = 2 * EDGE_RETRY_NON_IDEMPOTENT - 1
};

#define OPTIONS_TYPE edge_proxy_options
static const struct option proxy_options[] = {
    OPTION_MILLISECONDS(connect_timeout_ms, NUMBER),
    OPTION_MILLISECONDS(send_timeout_ms, NUMBER),
    OPTION_MILLISECONDS(read_timeout_ms, NUMBER),
    OPTION(preserve_host, SWITCH),
    OPTION_RANGE(retry_on, NUMBER_OR_OFF, 1, EVERY_RETRY_CAUSE),
    OPTION_RANGE(retry_tries, NUMBER_OR_OFF, 1, 1000),
    OPTION_MILLISECONDS(retry_timeout_ms, NUMBER_OR_OFF),
    OPTION(pass_request_body, SWITCH),
};
const struct schema proxy_schema = {
    SCHEMA(edge_set_proxy, SCOPES_HTTP, proxy_options),
    .defaults =
        EDGE_PROXY(.connect_timeout_ms = 5000, .send_timeout_ms = 60000, .read_timeout_ms = 60000,
                   .preserve_host = EDGE_ON, .retry_on = EDGE_RETRY_ERROR | EDGE_RETRY_TIMEOUT,
                   .retry_tries = EDGE_OFF, .retry_timeout_ms = EDGE_OFF),
};
#undef OPTIONS_TYPE

struct proxy_url {
    bool secure;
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
    url->secure = cursor_accept_text(&cursor, TEXT("https://"));
    if (!url->secure && !cursor_accept_text(&cursor, TEXT("http://")))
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
    if (!place_parse(url->authority, false, &url->place, problem))
        return false;
    if (url->secure && !url->place.has_port)
        url->place.port = HTTPS_PORT;
    return true;
}

static bool check_proxy_pass(const void *given, struct problem *problem) {
    struct proxy_url url;
    return parse_url(((const edge_proxy_pass_options *)given)->url, &url, problem);
}

#define OPTIONS_TYPE edge_proxy_pass_options
static const struct option proxy_pass_options[] = {OPTION(url, STRING), OPTION(reserved, RESERVED)};
const struct schema proxy_pass_schema = {
    SCHEMA(edge_proxy_pass, SCOPES_LOCATION, proxy_pass_options),
    .check = check_proxy_pass,
};
#undef OPTIONS_TYPE

static bool check_webtransport_pass(const void *given, struct problem *problem) {
    const char *written = ((const edge_webtransport_pass_options *)given)->url;
    struct proxy_url url = {0};
    if (!check_http3(EDGE_ON, "webtransport_pass", problem))
        return false;
    if (!text_starts_with(text_of(written), TEXT("https://")))
        return problem_set(problem, "\"%s\" is not a URL such as https://127.0.0.1:4433",
                           written ? written : "");
    return parse_url(written, &url, problem);
}

#define OPTIONS_TYPE edge_webtransport_pass_options
static const struct option webtransport_pass_options[] = {OPTION(url, STRING),
                                                          OPTION(reserved, RESERVED)};
const struct schema webtransport_pass_schema = {
    SCHEMA(edge_webtransport_pass, SCOPE_LOCATION, webtransport_pass_options),
    .check = check_webtransport_pass,
};
#undef OPTIONS_TYPE

static struct text host_of(const struct proxy_url *url) {
    if (url->place.socket_path.data)
        return TEXT("localhost");
    struct text usual_port = url->secure ? TEXT(":443") : TEXT(":80");
    bool is_usual = text_ends_with(url->authority, usual_port);
    return text_head(url->authority, url->authority.length - (is_usual ? usual_port.length : 0));
}

static bool compile_target(struct compiler *compiler, const struct edge_scope *source,
                           const struct scope *scope, const struct proxy_url *url,
                           const edge_origin *origin, struct proxy_pass *pass) {
    struct upstream *upstream =
        compile_upstream_for(compiler, url->authority, &url->place, &scope->settings, origin);
    if (!upstream)
        return false;
    VECTOR_FOR_EACH (const struct upstream_server, server, &upstream->servers)
        if (pass->is_webtransport && server->endpoint.path)
            return compile_error(compiler, origin, "WebTransport needs UDP, so can't reach \"%s\"",
                                 server->written.data);
    *(pass->is_webtransport ? &upstream->serves_webtransport : &upstream->serves_requests) = true;
    pass->upstream = upstream;
    pass->host = host_of(url);
    pass->tls = url->secure ? compile_upstream_tls(compiler, source, upstream) : NULL;
    /* Health checks reach the servers as the first location to use TLS does. */
    if (!upstream->check_tls)
        upstream->check_tls = pass->tls;
    return true;
}

static void compile_url(struct compiler *compiler, const struct edge_scope *source,
                        const edge_proxy_pass_options *options, bool is_webtransport,
                        struct scope *scope) {
    struct proxy_url url = {0};
    struct problem problem;
    struct proxy_pass *pass = COMPILE_NEW(compiler, struct proxy_pass);
    if (!pass || !parse_url(options->url, &url, &problem))
        return;
    pass->is_webtransport = is_webtransport;
    if (!compile_target(compiler, source, scope, &url, options->origin, pass))
        return;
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
            compile_url(compiler, source, call->options, false, scope);
    }
    FOR_EACH_CALL (call, source, &webtransport_pass_schema) {
        const edge_webtransport_pass_options *options = call->options;
        if (scope->proxy_pass)
            compile_error(compiler, options->origin,
                          "this location has a proxy_pass or a webtransport_pass already");
        else
            compile_url(compiler, source,
                        EDGE_PROXY_PASS(.origin = options->origin, .url = options->url), true,
                        scope);
    }
}
