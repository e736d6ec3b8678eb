/* The calls that set up an auth request, and the variables that it sets. */
#include "modules/auth_request/auth_request.h"

#include "config/variable.h"
#include "http/uri.h"

static bool check_auth_request(const void *given, struct problem *problem) {
    const edge_auth_request_options *options = given;
    struct text uri = text_of(options->uri);
    return options->enabled == EDGE_OFF ||
           (text_starts_with(uri, TEXT("/")) && uri_target_is_valid(uri) &&
            !text_contains(uri, '$')) ||
           problem_set(problem, "an auth request needs a path such as /auth, with no variables");
}

#define OPTIONS_TYPE edge_auth_request_options
static const struct option auth_request_options[] = {
    OPTION(uri, STRING),
    OPTION(reserved, RESERVED),
    OPTION(enabled, SWITCH),
};
const struct schema auth_request_schema = {
    SCHEMA(edge_auth_request, SCOPES_HTTP, auth_request_options),
    .module = MODULE_AUTH_REQUEST,
    .guard_role = SETS_PASSWORD_ALTERNATIVE,
    .check = check_auth_request,
};
#undef OPTIONS_TYPE

static bool check_auth_variable(const void *given, struct problem *problem) {
    const edge_auth_variable_options *options = given;
    return variable_check_name(options->name, problem) &&
           (options->value || problem_set(problem, "a variable needs a value"));
}

#define OPTIONS_TYPE edge_auth_variable_options
static const struct option auth_variable_options[] = {OPTION(name, STRING), OPTION(value, STRING)};
const struct schema auth_variable_schema = {
    SCHEMA(edge_auth_variable_add, SCOPES_HTTP, auth_variable_options),
    .module = MODULE_AUTH_REQUEST,
    .guard_role = SETS_GUARD,
    .check = check_auth_variable,
};
#undef OPTIONS_TYPE

SCOPE_CALL(edge_auth_request, edge_auth_request_options, auth_request_schema)
SCOPE_CALL(edge_auth_variable_add, edge_auth_variable_options, auth_variable_schema)
