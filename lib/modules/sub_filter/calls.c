/* The calls that add a substitution, and say which responses get them. */
#include "modules/sub_filter/sub_filter.h"

static bool check_substitution(const void *given, struct problem *problem) {
    const edge_substitution_options *options = given;
    return (text_of(options->match).length && options->replacement) ||
           problem_set(problem, "a substitution needs a text to look for, and its replacement");
}

#define OPTIONS_TYPE edge_substitution_options
static const struct option substitution_options[] = {OPTION(match, STRING),
                                                     OPTION(replacement, STRING)};
const struct schema substitution_schema = {
    SCHEMA(edge_substitution_add, SCOPES_HTTP, substitution_options),
    .module = MODULE_SUB_FILTER,
    .check = check_substitution,
};
#undef OPTIONS_TYPE

#define OPTIONS_TYPE edge_substitutions_options
static const struct option substitutions_options[] = {
    OPTION(types, LIST),
    OPTION(reserved, RESERVED),
    OPTION(once, SWITCH),
    OPTION(keep_validators, SWITCH),
};
const struct schema substitutions_schema = {
    SCHEMA(edge_set_substitutions, SCOPES_HTTP, substitutions_options),
    .defaults = EDGE_SUBSTITUTIONS(.types = EDGE_LIST("text/html"), .once = EDGE_ON),
};
#undef OPTIONS_TYPE

SCOPE_CALL(edge_substitution_add, edge_substitution_options, substitution_schema)
SCOPE_CALL(edge_set_substitutions, edge_substitutions_options, substitutions_schema)
