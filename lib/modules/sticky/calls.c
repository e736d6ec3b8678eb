/* The call that makes an upstream sticky. */
#include "modules/sticky/sticky.h"

#include "config/topics.h"
#include "http/field.h"

static bool is_attribute(const char *value) {
    return !value || (field_value_is_valid(text_of(value)) && !strchr(value, ';'));
}

static bool check_sticky(const void *given, struct problem *problem) {
    const edge_sticky_options *options = given;
    bool has_attributes = options->domain || options->same_site || options->path ||
                          options->lifetime_ms || options->http_only || options->secure;
    if (!!options->cookie + !!options->routes + !!options->lookup != 1)
        return problem_set(problem, "set exactly one of `cookie`, `routes` and `lookup`");
    if (has_attributes && !options->cookie)
        return problem_set(problem, "a cookie's attributes go with `cookie`");
    if (options->cookie && !field_name_is_valid(text_of(options->cookie)))
        return problem_set(problem, "\"%s\" is not a cookie's name", options->cookie);
    if (!is_attribute(options->domain) || !is_attribute(options->same_site) ||
        !is_attribute(options->path))
        return problem_set(problem, "a cookie's attribute can't hold \";\" or control characters");
    return !string_list_length(options->lookup) == !string_list_length(options->create) ||
           problem_set(problem, "learning sessions takes both `create` and `lookup`");
}

#define OPTIONS_TYPE edge_sticky_options
static const struct option sticky_options[] = {
    OPTION(cookie, STRING),
    OPTION(domain, STRING),
    OPTION(same_site, STRING),
    OPTION(path, STRING),
    OPTION_MILLISECONDS(lifetime_ms, NUMBER_OR_OFF),
    OPTION(http_only, SWITCH),
    OPTION(secure, SWITCH),
    OPTION(routes, LIST),
    OPTION(lookup, LIST),
    OPTION(create, LIST),
    OPTION(zone, STRING),
    OPTION_RANGE(sessions, NUMBER, 1, MOST_TRACKED_KEYS),
    OPTION_MILLISECONDS(timeout_ms, NUMBER),
};
const struct schema sticky_schema = {
    SCHEMA(edge_set_sticky, SCOPE_UPSTREAM, sticky_options),
    .module = MODULE_STICKY,
    .check = check_sticky,
    .defaults = EDGE_STICKY(.sessions = 4096, .timeout_ms = 600000),
};
#undef OPTIONS_TYPE

SCOPE_CALL(edge_set_sticky, edge_sticky_options, sticky_schema)
