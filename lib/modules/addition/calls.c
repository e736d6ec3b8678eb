/* The call that names what is added. */
#include "modules/addition/addition.h"

#include "http/uri.h"

static bool check_target(const char *target, struct problem *problem) {
    return !target || !target[0] || uri_target_is_valid(text_of(target)) ||
           problem_set(problem, "\"%s\" is not a path such as /header.html", target);
}

static bool check_addition(const void *given, struct problem *problem) {
    const edge_addition_options *options = given;
    return check_target(options->before, problem) && check_target(options->after, problem);
}

#define OPTIONS_TYPE edge_addition_options
static const struct option addition_options[] = {
    OPTION(before, STRING),
    OPTION(after, STRING),
    OPTION(types, LIST),
    OPTION(reserved, RESERVED),
};
const struct schema addition_schema = {
    SCHEMA(edge_set_addition, SCOPES_HTTP, addition_options),
    .module = MODULE_ADDITION,
    .check = check_addition,
    .defaults = EDGE_ADDITION(.before = "", .after = "", .types = EDGE_LIST("text/html")),
};
#undef OPTIONS_TYPE

SCOPE_CALL(edge_set_addition, edge_addition_options, addition_schema)
