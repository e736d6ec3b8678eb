/* The exported calls on a server as a whole. */
#include "runtime/server.h"

#include "edge_features.h"
#include "io/libev_backend.h"

const char *edge_version(void) {
    return PROJECT_VERSION;
}

edge_server *edge_server_new(const edge_server_options *options) {
    edge_server *server = server_new(&memory_system, libev_factory);
    if (server && options)
        edge_server_configure(server, options);
    return server;
}

int edge_server_configure(edge_server *server, const edge_server_options *options) {
    return draft_call(edge_server_scope(server), &server_schema, options);
}

edge_scope *edge_server_scope(edge_server *server) {
    return server ? &server->draft->root : NULL;
}

const char *edge_server_error(const edge_server *server) {
    if (!server)
        return "the server is NULL: edge_server_new() may have run out of memory";
    const struct report *failures = &server->draft->failures;
    return failures->status != EDGE_OK ? failures->first.message : server->error.message;
}

int edge_check(edge_server *server, edge_diagnostic_sink *report, void *user) {
    return server ? server_check(server, report, user) : EDGE_ERROR_INVALID;
}

void edge_server_free(edge_server *server) {
    if (server)
        server_free(server);
}
