/* The calls that set up FastCGI, uWSGI and SCGI. */
#include "modules/cgi/cgi.h"

#include "base/cursor.h"
#include "gateway/settings.h"

bool cgi_address_parse(enum cgi_protocol protocol, struct text written, struct cgi_address *address,
                       struct problem *problem) {
    struct cursor cursor = cursor_of(written);
    address->secure = protocol == CGI_UWSGI && cursor_accept_text(&cursor, TEXT("suwsgi://"));
    if (protocol == CGI_UWSGI && !address->secure)
        cursor_accept_text(&cursor, TEXT("uwsgi://"));
    address->authority = cursor.rest;
    return place_parse(address->authority, false, &address->place, problem);
}

static bool check_address(enum cgi_protocol protocol, const char *given, struct problem *problem) {
    struct text written = text_of(given);
    struct cgi_address address;
    if (!given)
        return problem_set(problem, "`address` is missing");
    if (!text_contains(written, '$'))
        return cgi_address_parse(protocol, written, &address, problem);
    return !strstr(given, "unix:") ||
           problem_set(problem, "the socket's path in \"%s\" can't use variables", given);
}

static bool check_pass(const void *given, struct problem *problem) {
    return check_address(CGI_FASTCGI, ((const edge_cgi_pass_options *)given)->address, problem);
}

static bool check_uwsgi_pass(const void *given, struct problem *problem) {
    return check_address(CGI_UWSGI, ((const edge_cgi_pass_options *)given)->address, problem);
}

#define OPTIONS_TYPE edge_cgi_pass_options
static const struct option pass_options[] = {OPTION(address, STRING), OPTION(reserved, RESERVED)};
#define PASS_SCHEMA(function) SCHEMA(function, SCOPES_LOCATION, pass_options), .module = MODULE_CGI
const struct schema cgi_pass_schemas[] = {
    {PASS_SCHEMA(edge_fastcgi_pass), .check = check_pass},
    {PASS_SCHEMA(edge_uwsgi_pass), .check = check_uwsgi_pass},
    {PASS_SCHEMA(edge_scgi_pass), .check = check_pass},
};
#undef OPTIONS_TYPE

static bool check_php(const void *given, struct problem *problem) {
    const edge_php_options *options = given;
    struct text front = text_of(options->front_controller);
    if (options->enabled == EDGE_OFF)
        return !(options->address || front.data) ||
               problem_set(problem, "turning PHP off takes no address and no front controller");
    if (front.data && !(text_starts_with(front, TEXT("/")) && text_ends_with(front, TEXT(".php"))))
        return problem_set(problem, "\"%s\" is not a path such as /index.php", front.data);
    return check_module(MODULE_STATIC, true, problem) &&
           check_address(CGI_FASTCGI, options->address, problem);
}

#define OPTIONS_TYPE edge_php_options
static const struct option php_options[] = {
    OPTION(address, STRING),
    OPTION(front_controller, STRING),
    OPTION(enabled, SWITCH),
};
const struct schema php_schema = {
    SCHEMA(edge_php_fastcgi, SCOPE_SITE | SCOPE_LOCATION, php_options),
    .module = MODULE_CGI,
    .check = check_php,
};
#undef OPTIONS_TYPE

static bool check_param(const void *given, struct problem *problem) {
    const edge_cgi_param_options *options = given;
    return (options->name && options->name[0] && options->value) ||
           problem_set(problem, "a parameter needs a name and a value");
}

#define OPTIONS_TYPE edge_cgi_param_options
static const struct option param_options[] = {
    OPTION(name, STRING),
    OPTION(value, STRING),
    OPTION(if_not_empty, SWITCH),
};
#define PARAM_SCHEMA(function) \
    SCHEMA(function, SCOPES_HTTP, param_options), .module = MODULE_CGI, .check = check_param
const struct schema cgi_param_schemas[] = {
    {PARAM_SCHEMA(edge_fastcgi_param_add)},
    {PARAM_SCHEMA(edge_uwsgi_param_add)},
    {PARAM_SCHEMA(edge_scgi_param_add)},
};
#undef OPTIONS_TYPE

static bool check_gateway(const void *given, struct problem *problem) {
    const edge_proxy_options *options = given;
    if (options->method || options->preserve_host || options->unmap_redirects ||
        options->header_inheritance || options->chunk_requests || options->http_version ||
        options->pass_trailers || options->body)
        return problem_set(problem, "only edge_set_proxy() takes `method`, `preserve_host`, "
                                    "`unmap_redirects`, `header_inheritance`, `chunk_requests`, "
                                    "`http_version`, `pass_trailers` and `body`");
    return gateway_check_settings(options, problem);
}

/* These protocols state a body's length before the body, so it is never sent in chunks. */
static const edge_proxy_options gateway_defaults = {
    .size = sizeof gateway_defaults, GATEWAY_DEFAULTS(EDGE_ON), .chunk_requests = EDGE_OFF};
#define CGI_GATEWAY_SCHEMA(function) \
    GATEWAY_SCHEMA(function), .check = check_gateway, .defaults = &gateway_defaults
const struct schema cgi_gateway_schemas[] = {
    {CGI_GATEWAY_SCHEMA(edge_set_fastcgi_proxy)},
    {CGI_GATEWAY_SCHEMA(edge_set_uwsgi_proxy)},
    {CGI_GATEWAY_SCHEMA(edge_set_scgi_proxy)},
};

#define OPTIONS_TYPE edge_fastcgi_options
static const struct option fastcgi_options[] = {
    OPTION(index, STRING),      OPTION(split_path_info, STRING),  OPTION(catch_stderr, LIST),
    OPTION(reserved, RESERVED), OPTION(keep_connections, SWITCH),
};
const struct schema fastcgi_schema = {
    SCHEMA(edge_set_fastcgi, SCOPES_HTTP, fastcgi_options),
    .defaults = EDGE_FASTCGI(.keep_connections = EDGE_OFF),
};
#undef OPTIONS_TYPE

#define OPTIONS_TYPE edge_uwsgi_options
static const struct option uwsgi_options[] = {
    OPTION_RANGE(modifier1, NUMBER_OR_OFF, 1, UINT8_MAX),
    OPTION_RANGE(modifier2, NUMBER_OR_OFF, 1, UINT8_MAX),
    OPTION(suffix, STRING),
    OPTION(reserved, RESERVED),
};
const struct schema uwsgi_schema = {
    SCHEMA(edge_set_uwsgi, SCOPES_HTTP, uwsgi_options),
    .defaults = EDGE_UWSGI(.modifier1 = EDGE_OFF, .modifier2 = EDGE_OFF, .suffix = ""),
};
#undef OPTIONS_TYPE

SCOPE_CALL(edge_fastcgi_pass, edge_cgi_pass_options, cgi_pass_schemas[CGI_FASTCGI])
SCOPE_CALL(edge_uwsgi_pass, edge_cgi_pass_options, cgi_pass_schemas[CGI_UWSGI])
SCOPE_CALL(edge_scgi_pass, edge_cgi_pass_options, cgi_pass_schemas[CGI_SCGI])
SCOPE_CALL(edge_php_fastcgi, edge_php_options, php_schema)
SCOPE_CALL(edge_fastcgi_param_add, edge_cgi_param_options, cgi_param_schemas[CGI_FASTCGI])
SCOPE_CALL(edge_uwsgi_param_add, edge_cgi_param_options, cgi_param_schemas[CGI_UWSGI])
SCOPE_CALL(edge_scgi_param_add, edge_cgi_param_options, cgi_param_schemas[CGI_SCGI])
SCOPE_CALL(edge_set_fastcgi_proxy, edge_proxy_options, cgi_gateway_schemas[CGI_FASTCGI])
SCOPE_CALL(edge_set_uwsgi_proxy, edge_proxy_options, cgi_gateway_schemas[CGI_UWSGI])
SCOPE_CALL(edge_set_scgi_proxy, edge_proxy_options, cgi_gateway_schemas[CGI_SCGI])
SCOPE_CALL(edge_set_fastcgi, edge_fastcgi_options, fastcgi_schema)
SCOPE_CALL(edge_set_uwsgi, edge_uwsgi_options, uwsgi_schema)
