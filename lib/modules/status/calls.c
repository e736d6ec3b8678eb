/* The calls that read a server's status, and that have a location serve it. */
#include "modules/status/status.h"

#include "io/system.h"
#include "server/server.h"

#define OPTIONS_TYPE edge_status_page_options
static const struct option status_page_options[] = {OPTION(for_anyone, SWITCH)};
const struct schema status_page_schema = {
    SCHEMA(edge_serve_status_page, SCOPE_LOCATION, status_page_options),
    .module = MODULE_STATUS,
};
#undef OPTIONS_TYPE

SCOPE_CALL(edge_serve_status_page, edge_status_page_options, status_page_schema)

#if HAS_MODULE_STATUS
static int read_status(edge_server *server, const edge_status_options *options) {
    struct runtime *runtime;
    struct snapshot *snapshot = server_hold_snapshot(server, &runtime);
    if (!snapshot)
        return server_refuse(server, EDGE_ERROR_STATE, NOT_RUNNING);
    struct status_source source = {snapshot, server->metrics, &runtime->overrides,
                                   (int64_t)(system_wall_time(NULL) / SECOND)};
    struct buffer text =
        status_report(&source, &server->draft->memory, options->as_tables == EDGE_ON);
    server_drop_snapshot(server, snapshot);
    const char *string = buffer_string(&text);
    if (string)
        options->on_status(options->user, string, strlen(string));
    buffer_release(&text);
    return string ? EDGE_OK : server_refuse(server, EDGE_ERROR_MEMORY, "out of memory");
}
#endif

int edge_read_status(edge_server *server, const edge_status_options *options) {
    edge_status_options own;
    struct problem problem;
    if (!server)
        return EDGE_ERROR_INVALID;
    if (!options || !options_resize(&own, sizeof own, options, &problem) || own.reserved ||
        !own.on_status)
        return server_refuse(server, EDGE_ERROR_INVALID,
                             "edge_read_status: it takes EDGE_STATUS() with `on_status`");
#if HAS_MODULE_STATUS
    return read_status(server, &own);
#else
    return server_refuse(server, EDGE_ERROR_STATE,
                         "this libedge is built without the module \"status\"");
#endif
}
