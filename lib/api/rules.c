/* The exported calls on maps, conditions and error pages. */
#include "config/calls.h"
#include "config/draft.h"
#include "config/topics.h"

edge_scope *edge_map_add(edge_server *server, const edge_map_options *options) {
    return draft_open_scope(edge_server_scope(server), SCOPE_MAP, &map_schema, options);
}

int edge_map_entry_add(edge_scope *map, const edge_map_entry_options *options) {
    return draft_call(map, &map_entry_schema, options);
}

int edge_assignment_add(edge_scope *scope, const edge_assignment_options *options) {
    return draft_call(scope, &assignment_schema, options);
}

edge_scope *edge_condition_add(edge_scope *scope, const edge_condition_options *options) {
    enum scope_kind kind = scope && scope->kind == SCOPE_SITE ? SCOPE_SITE_BRANCH : SCOPE_BRANCH;
    return draft_open_scope(scope, kind, &condition_schema, options);
}

int edge_break_add(edge_scope *scope, const edge_break_options *options) {
    return draft_call(scope, &break_schema, options);
}

edge_scope *edge_other_methods(edge_scope *location, const edge_other_methods_options *options) {
    return draft_open_scope(location, SCOPE_OTHER_METHODS, &other_methods_schema, options);
}

int edge_error_page_add(edge_scope *scope, const edge_error_page_options *options) {
    return draft_call(scope, &error_page_schema, options);
}

int edge_set_routing(edge_scope *scope, const edge_routing_options *options) {
    return draft_call(scope, &routing_schema, options);
}
