/* The call that has a location serve WebSockets. */
#include "modules/websocket/websocket.h"

#include "config/registry.h"

static bool check_websocket(const void *given, struct problem *problem) {
    const edge_websocket_options *options = given;
    for (const char *const *name = options->subprotocols; name && *name; name++)
        if (!field_name_is_valid(text_of(*name)))
            return problem_set(problem, "the subprotocol \"%s\" is not a token", *name);
    if (options->deflate == EDGE_ON && !FEATURE_GZIP)
        return problem_set(problem, "`deflate` needs a libedge that is built with -Dgzip=enabled");
    return FEATURE_TLS || FEATURE_LIBMD ||
           problem_set(problem, "a WebSocket's handshake needs SHA-1, so a libedge that is built "
                                "with -Dtls=enabled or -Dlibmd=enabled");
}

#define OPTIONS_TYPE edge_websocket_options
static const struct option websocket_options[] = {
    OPTION(on_open, POINTER),
    OPTION(on_message, POINTER),
    OPTION(on_pong, POINTER),
    OPTION(on_writable, POINTER),
    OPTION(on_close, POINTER),
    OPTION(user, POINTER),
    OPTION(subprotocols, LIST),
    OPTION(allowed_origins, LIST),
    OPTION_RANGE(message_bytes, NUMBER, 1, 1 << 30),
    OPTION_RANGE(queue_bytes, NUMBER, 1, 1 << 30),
    OPTION_MILLISECONDS(ping_interval_ms, NUMBER),
    OPTION(on_stopping, POINTER),
    OPTION(on_stall, POINTER),
    OPTION_MILLISECONDS(stall_ms, NUMBER),
    OPTION(deflate, SWITCH),
};
const struct schema websocket_schema = {
    SCHEMA(edge_serve_websocket, SCOPE_LOCATION, websocket_options),
    .module = MODULE_WEBSOCKET,
    .check = check_websocket,
    .defaults = EDGE_WEBSOCKET(.message_bytes = 1 << 20, .queue_bytes = 256 << 10,
                               .ping_interval_ms = 30000, .stall_ms = 500),
};
#undef OPTIONS_TYPE

SCOPE_CALL(edge_serve_websocket, edge_websocket_options, websocket_schema)

int edge_websocket_register(edge_server *server, const char *name,
                            const edge_websocket_options *options) {
    return registry_add(server, "websocket", name, &websocket_schema, options);
}
