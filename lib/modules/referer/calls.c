/* The call that says which referers are valid. */
#include "modules/referer/referer.h"

#define OPTIONS_TYPE edge_referers_options
static const struct option referers_options[] = {
    OPTION(valid, LIST),     OPTION(reserved, RESERVED), OPTION(none, SWITCH),
    OPTION(blocked, SWITCH), OPTION(site_names, SWITCH),
};
const struct schema referers_schema = {
    SCHEMA(edge_referers_add, SCOPE_SITE | SCOPE_LOCATION, referers_options),
    .module = MODULE_REFERER,
};
#undef OPTIONS_TYPE

SCOPE_CALL(edge_referers_add, edge_referers_options, referers_schema)
