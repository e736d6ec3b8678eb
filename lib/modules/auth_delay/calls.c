/* The call that sets the delay. */
#include "modules/auth_delay/auth_delay.h"

#define OPTIONS_TYPE edge_auth_delay_options
static const struct option auth_delay_options[] = {OPTION_MILLISECONDS(delay_ms, NUMBER_OR_OFF)};
const struct schema auth_delay_schema = {
    SCHEMA(edge_set_auth_delay, SCOPES_HTTP, auth_delay_options),
    .module = MODULE_AUTH_DELAY,
    .defaults = EDGE_AUTH_DELAY(.delay_ms = EDGE_OFF),
};
#undef OPTIONS_TYPE

SCOPE_CALL(edge_set_auth_delay, edge_auth_delay_options, auth_delay_schema)
