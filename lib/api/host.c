/* The exported calls that give the host a say. Those on handles are in host/. */
#include "config/calls.h"
#include "config/memory_files.h"

int edge_handle(edge_scope *location, const edge_handler_options *options) {
    return draft_call(location, &handler_schema, options);
}

int edge_serve_websocket(edge_scope *location, const edge_websocket_options *options) {
    return draft_call(location, &websocket_schema, options);
}

int edge_serve_webtransport(edge_scope *location, const edge_webtransport_options *options) {
    return draft_call(location, &webtransport_schema, options);
}

int edge_hook_add(edge_scope *scope, const edge_hook_options *options) {
    return draft_call(scope, &hook_schema, options);
}

int edge_variable_add(edge_server *server, const edge_variable_options *options) {
    return draft_call(edge_server_scope(server), &variable_schema, options);
}

int edge_certificate_hook(edge_scope *site, const edge_certificate_hook_options *options) {
    return draft_call(site, &certificate_hook_schema, options);
}

int edge_file_add(edge_server *server, const edge_file_options *options) {
    return server ? draft_add_file(edge_server_scope(server)->draft, options) : EDGE_ERROR_INVALID;
}
