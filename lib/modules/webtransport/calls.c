/* The call that has a location serve WebTransport sessions. */
#include "modules/webtransport/webtransport.h"

#include "config/registry.h"

static bool check_webtransport(const void *given, struct problem *problem) {
    (void)given;
    return check_http3(EDGE_ON, "edge_serve_webtransport", problem);
}

#define OPTIONS_TYPE edge_webtransport_options
static const struct option webtransport_options[] = {
    OPTION(on_request, POINTER),
    OPTION(on_open, POINTER),
    OPTION(on_datagram, POINTER),
    OPTION(on_close, POINTER),
    OPTION(on_stream, POINTER),
    OPTION(on_stream_data, POINTER),
    OPTION(on_stream_writable, POINTER),
    OPTION(on_stream_reset, POINTER),
    OPTION(on_stream_stopped, POINTER),
    OPTION(on_stream_end, POINTER),
    OPTION(user, POINTER),
    OPTION(reserved, RESERVED),
    OPTION_MILLISECONDS(timeout_ms, NUMBER),
    OPTION_RANGE(queue_bytes, NUMBER, 1, 1 << 30),
    OPTION(on_stopping, POINTER),
    OPTION(on_stall, POINTER),
    OPTION_MILLISECONDS(stall_ms, NUMBER),
};
const struct schema webtransport_schema = {
    SCHEMA(edge_serve_webtransport, SCOPE_LOCATION, webtransport_options),
    .module = MODULE_WEBTRANSPORT,
    .check = check_webtransport,
    .defaults = EDGE_WEBTRANSPORT(.timeout_ms = 10000, .queue_bytes = 64 << 10, .stall_ms = 500),
};
#undef OPTIONS_TYPE

SCOPE_CALL(edge_serve_webtransport, edge_webtransport_options, webtransport_schema)

int edge_webtransport_register(edge_server *server, const char *name,
                               const edge_webtransport_options *options) {
    return registry_add(server, "webtransport", name, &webtransport_schema, options);
}
