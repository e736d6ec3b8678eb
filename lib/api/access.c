/* The exported calls that set guards. */
#include "config/calls.h"
#include "config/draft.h"
#include "config/topics.h"

int edge_set_access(edge_scope *scope, const edge_access_options *options) {
    return draft_call(scope, &access_schema, options);
}

int edge_ip_rule_add(edge_scope *scope, const edge_ip_rule_options *options) {
    return draft_call(scope, &ip_rule_schema, options);
}

int edge_set_users(edge_scope *scope, const edge_users_options *options) {
    return draft_call(scope, &users_schema, options);
}

int edge_basic_auth(edge_scope *scope, const edge_basic_auth_options *options) {
    return draft_call(scope, &basic_auth_schema, options);
}

int edge_auth_request(edge_scope *scope, const edge_auth_request_options *options) {
    return draft_call(scope, &auth_request_schema, options);
}

int edge_auth_variable_add(edge_scope *scope, const edge_auth_variable_options *options) {
    return draft_call(scope, &auth_variable_schema, options);
}

int edge_zone_add(edge_server *server, const edge_zone_options *options) {
    return draft_call(edge_server_scope(server), &zone_schema, options);
}

int edge_rate_limit_add(edge_scope *scope, const edge_rate_limit_options *options) {
    return draft_call(scope, &rate_limit_schema, options);
}

int edge_concurrency_limit_add(edge_scope *scope, const edge_concurrency_limit_options *options) {
    return draft_call(scope, &concurrency_limit_schema, options);
}

int edge_set_real_ip(edge_scope *scope, const edge_real_ip_options *options) {
    return draft_call(scope, &real_ip_schema, options);
}
