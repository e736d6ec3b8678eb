/* The calls that add the host's handlers, hooks, variables and certificate hooks. */
#include "modules/host/host.h"

static bool check_handler(const void *given, struct problem *problem) {
    return ((const edge_handler_options *)given)->on_request ||
           problem_set(problem, "`on_request` is required");
}

#define OPTIONS_TYPE edge_handler_options
static const struct option handler_options[] = {
    OPTION(on_request, POINTER),
    OPTION(on_body, POINTER),
    OPTION(on_writable, POINTER),
    OPTION(on_end, POINTER),
    OPTION(user, POINTER),
    OPTION(reserved, RESERVED),
    OPTION_MILLISECONDS(timeout_ms, NUMBER),
    OPTION_RANGE(body_bytes, NUMBER, 1, 1 << 30),
    OPTION_RANGE(queue_bytes, NUMBER, 1, 1 << 30),
};
const struct schema handler_schema = {
    SCHEMA(edge_handle, SCOPE_LOCATION, handler_options),
    .module = MODULE_HOST,
    .check = check_handler,
    .defaults = EDGE_HANDLER(.timeout_ms = 60000, .body_bytes = 1 << 20, .queue_bytes = 256 << 10),
};
#undef OPTIONS_TYPE

static bool check_hook(const void *given, struct problem *problem) {
    return ((const edge_hook_options *)given)->on_request ||
           problem_set(problem, "`on_request` is required");
}

#define OPTIONS_TYPE edge_hook_options
static const struct option hook_options[] = {
    OPTION(on_request, POINTER),
    OPTION(on_end, POINTER),
    OPTION(user, POINTER),
    OPTION(reserved, RESERVED),
    OPTION_RANGE(stage, NUMBER, EDGE_HOOK_ARRIVAL, EDGE_HOOK_FINISH),
    OPTION_MILLISECONDS(timeout_ms, NUMBER),
};
const struct schema hook_schema = {
    SCHEMA(edge_hook_add, SCOPES_HTTP | SCOPES_RELAY, hook_options),
    .module = MODULE_HOST,
    .check = check_hook,
    .defaults = EDGE_HOOK(.stage = EDGE_HOOK_ACCESS, .timeout_ms = 10000),
};
#undef OPTIONS_TYPE

static bool check_variable(const void *given, struct problem *problem) {
    return variable_check_name(((const edge_variable_options *)given)->name, problem);
}

#define OPTIONS_TYPE edge_variable_options
static const struct option variable_options[] = {OPTION(name, STRING), OPTION(reserved, RESERVED),
                                                 OPTION(for_relays, SWITCH)};
const struct schema variable_schema = {
    SCHEMA(edge_variable_add, SCOPE_SERVER, variable_options),
    .module = MODULE_HOST,
    .check = check_variable,
};
#undef OPTIONS_TYPE

static bool check_certificate_hook(const void *given, struct problem *problem) {
    return ((const edge_certificate_hook_options *)given)->on_handshake ||
           problem_set(problem, "`on_handshake` is required");
}

#define OPTIONS_TYPE edge_certificate_hook_options
static const struct option certificate_hook_options[] = {
    OPTION(on_handshake, POINTER),
    OPTION(on_end, POINTER),
    OPTION(user, POINTER),
    OPTION(reserved, RESERVED),
    OPTION_MILLISECONDS(timeout_ms, NUMBER),
    OPTION_RANGE(cache_entries, NUMBER_OR_OFF, 1, 1000000),
    OPTION_MILLISECONDS(cache_ms, NUMBER),
};
const struct schema certificate_hook_schema = {
    SCHEMA(edge_certificate_hook, SCOPE_SITE | SCOPE_RELAY, certificate_hook_options),
    .module = MODULE_HOST,
    .check = check_certificate_hook,
    .defaults =
        EDGE_CERTIFICATE_HOOK(.timeout_ms = 5000, .cache_entries = 1000, .cache_ms = 600000),
};
#undef OPTIONS_TYPE

SCOPE_CALL(edge_handle, edge_handler_options, handler_schema)
SCOPE_CALL(edge_hook_add, edge_hook_options, hook_schema)
SERVER_CALL(edge_variable_add, edge_variable_options, variable_schema)
SCOPE_CALL(edge_certificate_hook, edge_certificate_hook_options, certificate_hook_schema)
