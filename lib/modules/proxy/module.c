/* Compiling a scope's proxy settings, header rules, edits and URL; and the $proxy_* variables. */
#include "modules/proxy/proxy.h"

static void compile_headers(struct compiler *compiler, const struct edge_scope *source,
                            const struct proxy_family *family, struct proxy_settings *own) {
    struct header_inheritance list = {.rules = &own->headers,
                                      .first = call_find(source->first_call, family->header),
                                      .inheritance = own->options->header_inheritance,
                                      .cure = family->inherit_directive};
    FOR_EACH_CALL (call, source, family->header) {
        const edge_proxy_header_options *options = call->options;
        header_rules_add(
            compiler, &list.own,
            EDGE_HEADER(.origin = options->origin, .name = options->name, .value = options->value));
    }
    header_rules_inherit(compiler, &list);
}

static const struct template *compile_side(struct compiler *compiler, const char *written,
                                           const edge_proxy_edit_options *options) {
    /* A dot before a cookie's domain means nothing. */
    bool has_idle_dot =
        options->part == EDGE_PART_COOKIE_DOMAIN && options->text && written[0] == '.';
    return compile_template(compiler, text_of(written + has_idle_dot), options->origin);
}

static struct proxy_edit compile_edit(struct compiler *compiler,
                                      const edge_proxy_edit_options *options) {
    if (options->action > EDGE_EDIT_REPLACE)
        return (struct proxy_edit){.action = (int)options->action};
    struct proxy_edit edit = {.action = EDGE_EDIT_REPLACE};
    bool caseless = options->caseless == EDGE_ON || options->part >= EDGE_PART_COOKIE_DOMAIN;
    if (options->regex)
        edit.pattern = compile_pattern(compiler, options->regex, caseless, options->origin);
    else
        edit.text = compile_side(compiler, options->text, options);
    edit.replacement = compile_side(compiler, options->replacement, options);
    return edit;
}

/* A scope inherits the edits of each part for which it has none of its own. */
static void compile_edits(struct compiler *compiler, const struct edge_scope *source,
                          struct proxy_settings *own) {
    struct proxy_edits *edits = scope_has_call(source, &proxy_edit_schema)
                                    ? COMPILE_NEW(compiler, struct proxy_edits)
                                    : NULL;
    if (!edits)
        return;
    FOR_EACH_CALL (call, source, &proxy_edit_schema) {
        const edge_proxy_edit_options *options = call->options;
        (void)COMPILE_PUSH(compiler, &edits->by_part[options->part],
                           compile_edit(compiler, options));
    }
    for (size_t part = 0; own->edits && part < COUNT_OF(edits->by_part); part++)
        if (edits->by_part[part].count == 0)
            edits->by_part[part] = own->edits->by_part[part];
    own->edits = edits;
}

static void check_for_quic(struct compiler *compiler, const struct proxy_pass *pass,
                           const struct proxy_url *url, const struct upstream *upstream) {
    if (!url->secure)
        compile_error(compiler, pass->origin, "HTTP/3 always uses TLS, so the URL needs https://");
    VECTOR_FOR_EACH (const struct upstream_server, server, &upstream->servers)
        if (server->endpoint.path)
            compile_error(compiler, pass->origin, "HTTP/3 needs UDP, so can't reach \"%s\"",
                          server->written.data);
}

static void compile_fixed_url(struct compiler *compiler, const struct scope *scope,
                              struct proxy_pass *pass) {
    struct proxy_url url = {0};
    struct problem problem;
    struct upstream *upstream = proxy_url_parse(pass->family, pass->written, &url, &problem)
                                    ? compile_upstream_for(compiler, url.authority, &url.place,
                                                           &scope->settings, pass->origin)
                                    : NULL;
    if (!upstream)
        return;
    if (pass->family->takes_addresses && !upstream->source && !url.place.has_port &&
        !url.place.socket_path.data)
        compile_error(compiler, pass->origin,
                      "\"%s\" needs a port, since no upstream has that name", pass->written.data);
    if (pass->target.protocol->is_over_quic)
        check_for_quic(compiler, pass, &url, upstream);
    gateway_compile_upstream(compiler, scope, upstream, url.secure, &pass->target);
    pass->host = proxy_url_host(&url);
    pass->uri = url.uri.length ? compile_template(compiler, url.uri, pass->origin) : NULL;
    if (pass->uri && template_literal(pass->uri).data &&
        (scope->match == MATCH_REGEX || scope->match == MATCH_NAME))
        compile_error(
            compiler, pass->origin,
            "a regex or named location has no prefix for \"%s\" to replace; leave the URI "
            "out, or build it from variables",
            url.uri.data);
}

static void compile_varying_url(struct compiler *compiler, const struct scope *scope,
                                struct text start, struct proxy_pass *pass) {
    struct text uri = text_skip(pass->written, start.length);
    pass->start = compile_template(compiler, start, pass->origin);
    pass->uri = uri.length ? compile_template(compiler, uri, pass->origin) : NULL;
    bool may_be_secure = text_starts_with(start, pass->family->secure_scheme) ||
                         (FEATURE_TLS && !text_starts_with(start, pass->family->scheme));
    gateway_compile_dynamic(compiler, scope, start, may_be_secure, &pass->target);
}

struct proxy_pass *proxy_compile_pass(struct compiler *compiler, struct scope *scope,
                                      const struct proxy_family *family, const char *url,
                                      const struct upstream_protocol *protocol,
                                      struct handler handler) {
    struct proxy_settings *own = compile_own_settings(compiler, scope, family->module);
    struct proxy_pass *pass = COMPILE_NEW(compiler, struct proxy_pass);
    if (!own || !own->options || !pass)
        return NULL;
    *pass = (struct proxy_pass){.target = {.protocol = protocol, .tls_schema = family->tls},
                                .family = family,
                                .origin = handler.origin,
                                .written = text_of(url)};
    gateway_compile_settings(compiler, scope, family->options, own->options, &pass->target);
    bool is_template = family->takes_addresses && text_contains(pass->written, '$');
    struct text start = is_template ? pass->written : proxy_url_varying_start(pass->written);
    if (start.data)
        compile_varying_url(compiler, scope, start, pass);
    else
        compile_fixed_url(compiler, scope, pass);
    handler.action.data = own->pass = pass;
    handler.is_gateway = true;
    handler.gateway_options = own->options;
    handler.destination = url;
    handler.request_rules = &own->headers;
    compile_set_handler(compiler, scope, handler);
    return pass->target.upstream ? pass : NULL;
}

static enum step explain(struct exchange *exchange, const void *data) {
    const struct proxy_pass *pass = data;
    EXPLAIN(exchange, EDGE_STEP_HANDLER, pass->origin, "the proxy, to %s", pass->written.data);
    return STEP_EXPLAINED;
}

static const struct upstream_protocol *protocol_of(const edge_proxy_options *options) {
    int64_t version = options ? options->http_version : 0;
    return FEATURE_HTTP2 && version == 2   ? &upstream_http2
           : FEATURE_HTTP3 && version == 3 ? &upstream_http3
                                           : &upstream_http1;
}

static void compile_pass(struct compiler *compiler, struct scope *scope,
                         const edge_proxy_pass_options *options) {
    struct handler handler = {{proxy_handle, .explain = explain},
                              "proxy_pass",
                              .origin = options->origin,
                              .edit_stored = proxy_edit_stored,
                              .kind = HANDLER_PROXY};
    const struct proxy_settings *settings = scope->module_settings[MODULE_PROXY];
    struct proxy_pass *pass = proxy_compile_pass(compiler, scope, &proxy_family, options->url,
                                                 protocol_of(settings->options), handler);
    if (pass && settings->options->method)
        pass->method = compile_template(
            compiler, text_of(settings->options->method),
            draft_origin_of(scope->source, &proxy_schema, offsetof(edge_proxy_options, method)));
}

static void compile_own(struct compiler *compiler, struct scope *scope,
                        const struct proxy_family *family) {
    struct proxy_settings *own = compile_own_settings(compiler, scope, family->module);
    const void *options =
        own ? compile_options(compiler, scope->source, family->options, own->options) : NULL;
    if (!options)
        return;
    own->options = options;
    compile_headers(compiler, scope->source, family, own);
    if (family->edit)
        compile_edits(compiler, scope->source, own);
    FOR_EACH_CALL (call, scope->source, family->options)
        gateway_list_folders(compiler, call->options);
}

void proxy_compile_settings(struct compiler *compiler, struct scope *scope,
                            const struct proxy_family *family) {
    const struct edge_scope *source = scope->source;
    const struct proxy_settings *inherited = scope->module_settings[family->module];
    if (!inherited->options || inherited->options->header_inheritance == EDGE_INHERIT_NONE ||
        scope_has_call(source, family->options) || scope_has_call(source, family->header) ||
        (family->edit && scope_has_call(source, family->edit)))
        compile_own(compiler, scope, family);
}

static void compile(struct compiler *compiler, struct scope *scope) {
    proxy_compile_settings(compiler, scope, &proxy_family);
    FOR_EACH_CALL (call, scope->source, &proxy_pass_schema)
        compile_pass(compiler, scope, call->options);
}

/* The host that the request was last passed to, or else the one that its location names. */
static struct text host_of(const struct exchange *exchange, bool *secure) {
    const struct proxy *proxy = exchange_state(exchange, MODULE_PROXY);
    const struct proxy_settings *settings = exchange_module_settings(exchange, MODULE_PROXY);
    const struct proxy_pass *pass = settings->pass;
    const struct handler *handler = exchange->scope->handler;
    if (proxy) {
        *secure = proxy->gateway.transaction.destination.tls != NULL;
        return proxy->host;
    }
    *secure = pass && pass->target.tls;
    return pass && handler && handler->action.data == pass ? pass->host : TEXT_NONE;
}

static void proxy_host(const struct exchange *exchange, struct buffer *out) {
    bool secure;
    buffer_append(out, host_of(exchange, &secure));
}

static void proxy_port(const struct exchange *exchange, struct buffer *out) {
    bool secure;
    struct text authority = host_of(exchange, &secure);
    struct text host;
    struct text port;
    if (authority.data && address_split(authority, &host, &port) && port.length)
        buffer_append(out, port);
    else if (authority.data)
        buffer_append(out, secure ? TEXT("443") : TEXT("80"));
}

static const struct variable variables[] = {
    {"proxy_host", .write = proxy_host},
    {"proxy_port", .write = proxy_port},
    {0},
};

const struct module proxy_module = {
    .variables = variables,
    .settings_size = sizeof(struct proxy_settings),
    .compile = compile,
};
