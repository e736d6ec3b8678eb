/* The call that turns tracing on. */
#include "modules/tracing/tracing.h"

#define OPTIONS_TYPE edge_tracing_options
static const struct option tracing_options[] = {OPTION(enabled, SWITCH)};
const struct schema tracing_schema = {
    SCHEMA(edge_set_tracing, SCOPE_SERVER | SCOPE_SITE, tracing_options),
    .module = MODULE_TRACING,
    .defaults = EDGE_TRACING(.enabled = EDGE_OFF),
};
#undef OPTIONS_TYPE

SCOPE_CALL(edge_set_tracing, edge_tracing_options, tracing_schema)
