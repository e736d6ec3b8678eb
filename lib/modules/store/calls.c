/* The call that says which responses are saved, and where. */
#include "modules/store/store.h"

static bool check_store(const void *given, struct problem *problem) {
    const edge_store_options *options = given;
    return check_module(MODULE_STORE, options->enabled == EDGE_ON, problem);
}

#define OPTIONS_TYPE edge_store_options
static const struct option store_options[] = {
    OPTION(path, STRING),
    OPTION(reserved, RESERVED),
    OPTION_RANGE(gateway, NUMBER, EDGE_STORE_PROXY, EDGE_STORE_SCGI),
    OPTION(enabled, SWITCH),
    OPTION_RANGE(mode, NUMBER, 0600, 0666),
};
const struct schema store_schema = {
    SCHEMA(edge_set_store, SCOPES_HTTP, store_options),
    .check = check_store,
};
#undef OPTIONS_TYPE

SCOPE_CALL(edge_set_store, edge_store_options, store_schema)
