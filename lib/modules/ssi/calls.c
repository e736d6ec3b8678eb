/* The call that turns server-side includes on. */
#include "modules/ssi/ssi.h"

static bool check_ssi(const void *given, struct problem *problem) {
    return check_module(MODULE_SSI, ((const edge_ssi_options *)given)->enabled == EDGE_ON, problem);
}

#define OPTIONS_TYPE edge_ssi_options
static const struct option ssi_options[] = {
    OPTION(types, LIST),
    OPTION(reserved, RESERVED),
    OPTION(enabled, SWITCH),
    OPTION(silent_errors, SWITCH),
    OPTION(keep_validators, SWITCH),
    OPTION_RANGE(value_bytes, NUMBER, 1, 1 << 20),
};
const struct schema ssi_schema = {
    SCHEMA(edge_set_ssi, SCOPES_HTTP, ssi_options),
    .check = check_ssi,
    .defaults = EDGE_SSI(.types = EDGE_LIST("text/html"), .value_bytes = 256),
};
#undef OPTIONS_TYPE

SCOPE_CALL(edge_set_ssi, edge_ssi_options, ssi_schema)
