/* The call that adds an IP rule. */
#include "modules/access/access.h"

static bool check_ip_rule(const void *given, struct problem *problem) {
    const edge_ip_rule_options *options = given;
    if (!options->allow == !options->deny)
        return problem_set(problem, "set exactly one of `allow` and `deny`");
    return check_network(options->allow ? options->allow : options->deny, problem);
}

#define OPTIONS_TYPE edge_ip_rule_options
static const struct option ip_rule_options[] = {OPTION(allow, STRING), OPTION(deny, STRING)};
const struct schema ip_rule_schema = {
    SCHEMA(edge_ip_rule_add, SCOPES_HTTP | SCOPES_RELAY, ip_rule_options),
    .module = MODULE_ACCESS,
    .guard_role = SETS_PASSWORD_ALTERNATIVE,
    .check = check_ip_rule,
};
#undef OPTIONS_TYPE

SCOPE_CALL(edge_ip_rule_add, edge_ip_rule_options, ip_rule_schema)
