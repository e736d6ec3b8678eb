/* The call that says how links are signed. */
#include "modules/secure_link/secure_link.h"

#define OPTIONS_TYPE edge_secure_link_options
static const struct option secure_link_options[] = {
    OPTION(link, STRING),
    OPTION(signed_text, SECRET),
    OPTION(secret, SECRET),
    OPTION(reserved, RESERVED),
};
const struct schema secure_link_schema = {
    SCHEMA(edge_set_secure_link, SCOPES_HTTP, secure_link_options),
    .module = MODULE_SECURE_LINK,
};
#undef OPTIONS_TYPE

SCOPE_CALL(edge_set_secure_link, edge_secure_link_options, secure_link_schema)
