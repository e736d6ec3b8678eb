/* The calls that name a user file, and turn Basic auth on or off. */
#include "modules/auth_basic/auth_basic.h"

#define OPTIONS_TYPE edge_users_options
static const struct option users_options[] = {OPTION(file, STRING), OPTION(reserved, RESERVED),
                                              OPTION(file_is_template, SWITCH)};
const struct schema users_schema = {
    SCHEMA(edge_set_users, SCOPES_HTTP, users_options),
    .module = MODULE_AUTH_BASIC,
    .guard_role = SETS_GUARD,
    .defaults = EDGE_USERS(.file = NULL),
};
#undef OPTIONS_TYPE

static bool check_basic_auth(const void *given, struct problem *problem) {
    return field_value_is_valid(text_of(((const edge_basic_auth_options *)given)->realm)) ||
           problem_set(problem, "a realm can't hold control characters");
}

#define OPTIONS_TYPE edge_basic_auth_options
static const struct option basic_auth_options[] = {
    OPTION(realm, STRING),
    OPTION(reserved, RESERVED),
    OPTION(enabled, SWITCH),
};
const struct schema basic_auth_schema = {
    SCHEMA(edge_basic_auth, SCOPES_HTTP, basic_auth_options),
    .module = MODULE_AUTH_BASIC,
    .guard_role = SETS_GUARD,
    .check = check_basic_auth,
};
#undef OPTIONS_TYPE

SCOPE_CALL(edge_set_users, edge_users_options, users_schema)
SCOPE_CALL(edge_basic_auth, edge_basic_auth_options, basic_auth_schema)
