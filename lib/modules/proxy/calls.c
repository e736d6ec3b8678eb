/* The calls that set up the proxy. */
#include "modules/proxy/proxy.h"

#include "gateway/settings.h"
#include "http/cookie_flags.h"

const struct proxy_family proxy_family = {
    .module = MODULE_PROXY,
    .options = &proxy_schema,
    .header = &proxy_header_schema,
    .tls = &proxy_tls_schema,
    .edit = &proxy_edit_schema,
    .directive = "proxy_pass",
    .inherit_directive = "proxy_set_header_inherit",
    .scheme = TEXT_INIT("http://"),
    .secure_scheme = TEXT_INIT("https://"),
};

static bool check_proxy(const void *given, struct problem *problem) {
    const edge_proxy_options *options = given;
    struct text method = text_of(options->method);
    if (method.data && !text_contains(method, '$') && !proxy_may_send_method(method))
        return problem_set(problem, "\"%s\" is not a method that can be sent", method.data);
    if (options->http_version == 2 && !FEATURE_HTTP2)
        return problem_set(problem, "this libedge is built without HTTP/2");
    if (options->http_version == 3 && !FEATURE_HTTP3)
        return problem_set(problem, "this libedge is built without HTTP/3");
    return gateway_check_settings(options, problem);
}

const struct schema proxy_schema = {
    GATEWAY_SCHEMA(edge_set_proxy),
    .check = check_proxy,
    .defaults = EDGE_PROXY(GATEWAY_DEFAULTS(EDGE_ON)),
};

#define OPTIONS_TYPE edge_proxy_pass_options
static const struct option proxy_pass_options[] = {OPTION(url, STRING), OPTION(reserved, RESERVED)};
const struct schema proxy_pass_schema = {
    SCHEMA(edge_proxy_pass, SCOPES_LOCATION, proxy_pass_options),
    .check = HAS_MODULE_PROXY ? proxy_check_pass : NULL,
    .module = MODULE_PROXY,
};
#undef OPTIONS_TYPE

const struct schema proxy_header_schema = {GATEWAY_HEADER_SCHEMA(edge_proxy_header_add),
                                           .module = MODULE_PROXY};

static bool check_flags(struct text words, struct problem *problem) {
    struct cookie_flags flags;
    return text_contains(words, '$') || cookie_flags_parse(words, &flags) ||
           problem_set(problem, "a cookie's flags are secure, httponly, samesite=strict|lax|none, "
                                "nosecure, nohttponly and nosamesite");
}

static bool check_edit(const void *given, struct problem *problem) {
    const edge_proxy_edit_options *options = given;
    if (!options->part)
        return problem_set(problem, "an edit needs a `part`");
    if (options->action == EDGE_EDIT_UNMAP && options->part != EDGE_PART_REDIRECT)
        return problem_set(problem, "EDGE_EDIT_UNMAP is only for redirects");
    if (options->action > EDGE_EDIT_REPLACE)
        return !(options->text || options->regex || options->replacement) ||
               problem_set(problem, "only EDGE_EDIT_REPLACE takes a text, regex or replacement");
    if (!options->text == !options->regex || !options->replacement)
        return problem_set(problem, "an edit needs a `replacement`, and a `text` or a `regex`");
    if (options->part == EDGE_PART_COOKIE_FLAGS)
        return check_flags(text_of(options->replacement), problem);
    return field_value_is_valid(text_of(options->replacement)) ||
           problem_set(problem, "the replacement has a line break or a control character");
}

#define OPTIONS_TYPE edge_proxy_edit_options
static const struct option edit_options[] = {
    OPTION(text, STRING),
    OPTION(regex, STRING),
    OPTION(replacement, STRING),
    OPTION(reserved, RESERVED),
    OPTION_RANGE(part, NUMBER, EDGE_PART_REDIRECT, EDGE_PART_COOKIE_FLAGS),
    OPTION_RANGE(action, NUMBER, EDGE_EDIT_REPLACE, EDGE_EDIT_NOTHING),
    OPTION(caseless, SWITCH),
};
const struct schema proxy_edit_schema = {
    SCHEMA(edge_proxy_edit_add, SCOPES_HTTP, edit_options),
    .module = MODULE_PROXY,
    .check = check_edit,
};
#undef OPTIONS_TYPE

SCOPE_CALL(edge_set_proxy, edge_proxy_options, proxy_schema)
SCOPE_CALL(edge_proxy_pass, edge_proxy_pass_options, proxy_pass_schema)
SCOPE_CALL(edge_proxy_header_add, edge_proxy_header_options, proxy_header_schema)
SCOPE_CALL(edge_proxy_edit_add, edge_proxy_edit_options, proxy_edit_schema)
