/* Compiling a scope's settings, parameters and address for each CGI-style protocol. */
#include "modules/cgi/cgi.h"

#include "config/header_rules.h"

static const struct {
    const char *directive;
    const struct upstream_protocol *driver;
    enum handler_kind kind;
} protocols[CGI_PROTOCOLS] = {
    {"fastcgi_pass", &upstream_fastcgi, HANDLER_FASTCGI},
    {"uwsgi_pass", &upstream_uwsgi, HANDLER_UWSGI},
    {"scgi_pass", &upstream_scgi, HANDLER_SCGI},
};

/* A later parameter replaces an earlier one of its name, unless it may be left out. */
static void add_parameter(struct compiler *compiler, struct cgi_parameters *list,
                          const edge_cgi_param_options *options) {
    struct cgi_parameter added = {
        text_of(options->name),
        compile_template(compiler, text_of(options->value), options->origin),
        options->if_not_empty == EDGE_ON};
    if (text_equal(added.name, TEXT("CONTENT_LENGTH")))
        return;
    uint32_t kept = 0;
    VECTOR_FOR_EACH (const struct cgi_parameter, earlier, list)
        if (added.if_not_empty || !text_equal(earlier->name, added.name))
            list->items[kept++] = *earlier;
    list->count = kept;
    (void)COMPILE_PUSH(compiler, list, added);
}

static struct cgi_parameters compile_parameters(struct compiler *compiler,
                                                const struct edge_scope *source,
                                                enum cgi_protocol protocol) {
    struct cgi_parameters list = {0};
    if (protocol == CGI_SCGI)
        add_parameter(compiler, &list, EDGE_CGI_PARAM(.name = "SCGI", .value = "1"));
    FOR_EACH_CALL (call, source, &cgi_param_schemas[protocol])
        add_parameter(compiler, &list, call->options);
    return list;
}

/* The headers that parameters such as HTTP_X_USER stand for, which an application may vary by.
 * Another parameter with variables gets a rule with no name. */
static const struct header_rules *headers_among(struct compiler *compiler,
                                                const struct cgi_parameters *parameters) {
    struct header_rules *rules = COMPILE_NEW(compiler, struct header_rules);
    VECTOR_FOR_EACH (const struct cgi_parameter, parameter, parameters) {
        if (!rules || !parameter->value)
            continue;
        if (!text_starts_with(parameter->name, TEXT("HTTP_"))) {
            if (!template_literal(parameter->value).data)
                (void)COMPILE_PUSH(compiler, rules,
                                   (struct header_rule){.value = parameter->value});
            continue;
        }
        struct text name = compile_keep(compiler, text_skip(parameter->name, strlen("HTTP_")));
        for (size_t i = 0; name.data && i < name.length; i++)
            if (name.data[i] == '_')
                ((char *)name.data)[i] = '-';
        if (name.data)
            (void)COMPILE_PUSH(
                compiler, rules,
                (struct header_rule){name, field_identify(name), parameter->value, false});
    }
    return rules;
}

static const struct regex *compile_split(struct compiler *compiler,
                                         const edge_fastcgi_options *options) {
    const struct pattern *pattern =
        compile_pattern(compiler, options->split_path_info, false, options->origin);
    if (pattern && pattern->group_count != 3)
        compile_error(compiler, options->origin,
                      "the regex \"%s\" needs two groups: the script and the path info",
                      options->split_path_info);
    return pattern ? pattern->regex : NULL;
}

static bool compile_own(struct compiler *compiler, struct scope *scope) {
    const struct edge_scope *source = scope->source;
    struct cgi_settings *own = compile_own_settings(compiler, scope, MODULE_CGI);
    if (!own)
        return false;
    own->fastcgi = compile_options(compiler, source, &fastcgi_schema, own->fastcgi);
    own->uwsgi = compile_options(compiler, source, &uwsgi_schema, own->uwsgi);
    bool is_whole = own->fastcgi && own->uwsgi;
    FOR_EACH_CALL (call, source, &fastcgi_schema)
        if (((const edge_fastcgi_options *)call->options)->split_path_info)
            own->split = compile_split(compiler, call->options);
    for (enum cgi_protocol each = 0; each < CGI_PROTOCOLS; each++) {
        const struct schema *schema = &cgi_gateway_schemas[each];
        own->gateway[each] = compile_options(compiler, source, schema, own->gateway[each]);
        is_whole = is_whole && own->gateway[each];
        FOR_EACH_CALL (call, source, schema)
            gateway_list_folders(compiler, call->options);
        if (!scope->parent || scope_has_call(source, &cgi_param_schemas[each]))
            own->parameters[each] = compile_parameters(compiler, source, each);
    }
    return is_whole;
}

static bool has_own_settings(const struct edge_scope *source) {
    for (enum cgi_protocol each = 0; each < CGI_PROTOCOLS; each++)
        if (scope_has_call(source, &cgi_gateway_schemas[each]) ||
            scope_has_call(source, &cgi_param_schemas[each]))
            return true;
    return scope_has_call(source, &fastcgi_schema) || scope_has_call(source, &uwsgi_schema);
}

static void compile_fixed_address(struct compiler *compiler, const struct scope *scope,
                                  struct cgi_pass *pass) {
    struct cgi_address address;
    struct problem problem;
    if (!cgi_address_parse(pass->protocol, text_of(pass->written), &address, &problem))
        return;
    struct upstream *upstream = compile_upstream_for(compiler, address.authority, &address.place,
                                                     &scope->settings, pass->origin);
    if (!upstream)
        return;
    if (!upstream->source && !address.place.has_port && !address.place.socket_path.data)
        compile_error(compiler, pass->origin,
                      "\"%s\" needs a port, since no upstream has that name", pass->written);
    /* These servers wouldn't understand a health check's HTTP request. */
    upstream->checks_only_connect = true;
    gateway_compile_upstream(compiler, scope, upstream, address.secure, &pass->target);
}

static struct cgi_pass *compile_pass(struct compiler *compiler, const struct scope *scope,
                                     enum cgi_protocol protocol,
                                     const edge_cgi_pass_options *options) {
    const struct cgi_settings *settings = scope->module_settings[MODULE_CGI];
    struct cgi_pass *pass = COMPILE_NEW(compiler, struct cgi_pass);
    if (!pass || !settings->gateway[protocol])
        return NULL;
    *pass = (struct cgi_pass){
        .target = {.protocol = protocols[protocol].driver, .tls_schema = &uwsgi_tls_schema},
        .protocol = protocol,
        .origin = options->origin,
        .written = options->address};
    gateway_compile_settings(compiler, scope, &cgi_gateway_schemas[protocol],
                             settings->gateway[protocol], &pass->target);
    struct text written = text_of(options->address);
    if (!text_contains(written, '$')) {
        compile_fixed_address(compiler, scope, pass);
        return pass;
    }
    pass->varying = compile_template(compiler, written, options->origin);
    bool may_be_secure =
        protocol == CGI_UWSGI && (text_starts_with(written, TEXT("suwsgi://")) ||
                                  (FEATURE_TLS && text_starts_with(written, TEXT("$"))));
    gateway_compile_dynamic(compiler, scope, written, may_be_secure, &pass->target);
    return pass;
}

/* php-cgi refuses a request that has no REDIRECT_STATUS. */
static const edge_cgi_param_options php_parameters[] = {
    {.name = "SCRIPT_FILENAME", .value = "$request_filename"},
    {.name = "SCRIPT_NAME", .value = "$uri"},
    {.name = "PATH_INFO", .value = "$fastcgi_path_info", .if_not_empty = EDGE_ON},
    {.name = "QUERY_STRING", .value = "$query_string"},
    {.name = "REQUEST_METHOD", .value = "$request_method"},
    {.name = "REQUEST_URI", .value = "$request_uri"},
    {.name = "REQUEST_SCHEME", .value = "$scheme"},
    {.name = "CONTENT_TYPE", .value = "$content_type"},
    {.name = "DOCUMENT_URI", .value = "$uri"},
    {.name = "DOCUMENT_ROOT", .value = "$document_root"},
    {.name = "HTTPS", .value = "$https", .if_not_empty = EDGE_ON},
    {.name = "GATEWAY_INTERFACE", .value = "CGI/1.1"},
    {.name = "SERVER_SOFTWARE", .value = "edge"},
    {.name = "SERVER_PROTOCOL", .value = "$server_protocol"},
    {.name = "SERVER_NAME", .value = "$host"},
    {.name = "SERVER_ADDR", .value = "$server_addr"},
    {.name = "SERVER_PORT", .value = "$server_port"},
    {.name = "REMOTE_ADDR", .value = "$remote_addr"},
    {.name = "REMOTE_PORT", .value = "$remote_port"},
    {.name = "REMOTE_USER", .value = "$remote_user", .if_not_empty = EDGE_ON},
    {.name = "REDIRECT_STATUS", .value = "200"},
};

static struct text front_controller_of(struct compiler *compiler, const struct scope *scope,
                                       const edge_php_options *options) {
    struct text prefix = scope->match_text;
    if (options->front_controller)
        return text_of(options->front_controller);
    if (scope->match != MATCH_PREFIX || !text_ends_with(prefix, TEXT("/")) ||
        text_contains(prefix, '$'))
        return TEXT("/index.php");
    struct text path = arena_join(compiler->arena, prefix, TEXT("index.php"));
    if (!path.data)
        compile_out_of_memory(compiler);
    return path;
}

static const struct php_site *compile_php(struct compiler *compiler, const struct scope *scope,
                                          const edge_php_options *options) {
    if (options->enabled == EDGE_OFF)
        return NULL;
    if (scope->handler)
        compile_error(compiler, options->origin, "php_fastcgi can't go with %s",
                      scope->handler->name);
    else if (!scope->fallback)
        compile_error(compiler, options->origin, "php_fastcgi needs a root");
    struct php_site *site = COMPILE_NEW(compiler, struct php_site);
    const struct cgi_pass *pass =
        compile_pass(compiler, scope, CGI_FASTCGI,
                     EDGE_CGI_PASS(.origin = options->origin, .address = options->address));
    if (!site || !pass)
        return NULL;
    site->pass = *pass;
    if (scope->match == MATCH_NONE || scope->match == MATCH_PREFIX)
        site->prefix = scope->match == MATCH_PREFIX ? scope->match_text : TEXT("/");
    site->front_controller =
        compile_template(compiler, front_controller_of(compiler, scope, options), options->origin);
    for (size_t i = 0; i < COUNT_OF(php_parameters); i++)
        add_parameter(compiler, &site->pass.defaults, &php_parameters[i]);
    return site;
}

static bool edit_stored(struct exchange *exchange, const void *data) {
    const struct cgi_pass *pass = data;
    return gateway_edit_stored(exchange, cgi_settings_of(exchange)->gateway[pass->protocol]);
}

static bool edit_stored_php(struct exchange *exchange, const void *data) {
    return edit_stored(exchange, &((const struct php_site *)data)->pass);
}

/* Each scope that inherits a PHP site gets a copy, since its buffering may differ. */
static void attach_php(struct compiler *compiler, struct scope *scope) {
    const struct cgi_settings *settings = scope->module_settings[MODULE_CGI];
    struct php_site *site =
        settings->php && settings->gateway[CGI_FASTCGI] && scope->fallback && !scope->handler
            ? COMPILE_NEW(compiler, struct php_site)
            : NULL;
    if (!site)
        return;
    *site = *settings->php;
    gateway_compile_settings(compiler, scope, &cgi_gateway_schemas[CGI_FASTCGI],
                             settings->gateway[CGI_FASTCGI], &site->pass.target);
    site->files = scope->fallback->action;
    site->handler = (struct handler){
        {php_handle, php_handle, site},
        "php_fastcgi",
        .origin = site->pass.origin,
        .gateway_options = settings->gateway[CGI_FASTCGI],
        .request_rules = headers_among(compiler, &settings->parameters[CGI_FASTCGI]),
        .edit_stored = edit_stored_php,
        .kind = HANDLER_FASTCGI};
    scope->fallback = &site->handler;
}

static void compile(struct compiler *compiler, struct scope *scope) {
    if ((!scope->parent || has_own_settings(scope->source)) && !compile_own(compiler, scope))
        return;
    for (enum cgi_protocol each = 0; each < CGI_PROTOCOLS; each++) {
        FOR_EACH_CALL (call, scope->source, &cgi_pass_schemas[each]) {
            const struct cgi_settings *settings = scope->module_settings[MODULE_CGI];
            struct cgi_pass *pass = compile_pass(compiler, scope, each, call->options);
            compile_set_handler(
                compiler, scope,
                (struct handler){{cgi_handle, cgi_explain, pass},
                                 protocols[each].directive,
                                 .origin = options_origin(call->options),
                                 .destination = pass ? pass->written : NULL,
                                 .gateway_options = pass ? settings->gateway[each] : NULL,
                                 .request_rules =
                                     headers_among(compiler, &settings->parameters[each]),
                                 .edit_stored = edit_stored,
                                 .kind = protocols[each].kind,
                                 .is_gateway = true});
        }
    }
    FOR_EACH_CALL (call, scope->source, &php_schema) {
        const struct php_site *site = compile_php(compiler, scope, call->options);
        struct cgi_settings *own = compile_own_settings(compiler, scope, MODULE_CGI);
        if (own)
            own->php = site;
    }
    attach_php(compiler, scope);
}

const struct module cgi_module = {
    .variables = cgi_variables,
    .settings_size = sizeof(struct cgi_settings),
    .compile = compile,
};
