/* The call that turns decoding on. */
#include "modules/gunzip/gunzip.h"

static bool check_gunzip(const void *given, struct problem *problem) {
    const edge_gunzip_options *options = given;
    return check_module(MODULE_GUNZIP, options->enabled == EDGE_ON, problem);
}

#define OPTIONS_TYPE edge_gunzip_options
static const struct option gunzip_options[] = {OPTION(enabled, SWITCH)};
const struct schema gunzip_schema = {
    SCHEMA(edge_set_gunzip, SCOPES_HTTP, gunzip_options),
    .check = check_gunzip,
    .defaults = EDGE_GUNZIP(.enabled = EDGE_OFF),
};
#undef OPTIONS_TYPE

SCOPE_CALL(edge_set_gunzip, edge_gunzip_options, gunzip_schema)
