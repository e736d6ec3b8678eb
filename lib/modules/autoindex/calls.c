/* The call that has directories listed. */
#include "modules/autoindex/autoindex.h"

static bool check_listing(const void *given, struct problem *problem) {
    const edge_listing_options *options = given;
    return check_module(MODULE_AUTOINDEX,
                        options->enabled == EDGE_ON || options->random_index == EDGE_ON, problem);
}

#define OPTIONS_TYPE edge_listing_options
static const struct option listing_options[] = {
    OPTION(enabled, SWITCH),      OPTION_RANGE(format, NUMBER, EDGE_LISTING_HTML, EDGE_LISTING_XML),
    OPTION(exact_sizes, SWITCH),  OPTION(local_times, SWITCH),
    OPTION(random_index, SWITCH),
};
const struct schema listing_schema = {
    SCHEMA(edge_set_listing, SCOPES_HTTP, listing_options),
    .check = check_listing,
    .defaults = EDGE_LISTING(.format = EDGE_LISTING_HTML, .exact_sizes = EDGE_ON),
};
#undef OPTIONS_TYPE

SCOPE_CALL(edge_set_listing, edge_listing_options, listing_schema)
