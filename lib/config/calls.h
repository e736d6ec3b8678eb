/* The schemas of the calls that add something, each defined beside the code that compiles it. */
#pragma once

#include "config/schema.h"

extern const struct schema listen_schema;
extern const struct schema socket_schema;
extern const struct schema quic_server_id_schema;
extern const struct schema site_schema;
extern const struct schema site_name_schema;
extern const struct schema location_schema;
extern const struct schema rewrite_schema;
extern const struct schema return_schema;
extern const struct schema assignment_schema;
extern const struct schema condition_schema;
extern const struct schema break_schema;
extern const struct schema other_methods_schema;
extern const struct schema map_schema;
extern const struct schema map_entry_schema;
extern const struct schema error_page_schema;
extern const struct schema handler_schema;
extern const struct schema websocket_schema;
extern const struct schema hook_schema;
extern const struct schema variable_schema;
extern const struct schema certificate_hook_schema;
extern const struct schema header_schema;
extern const struct schema log_format_schema;
extern const struct schema access_log_schema;
extern const struct schema metrics_schema;
extern const struct schema ip_rule_schema;
extern const struct schema basic_auth_schema;
extern const struct schema auth_request_schema;
extern const struct schema auth_variable_schema;
extern const struct schema zone_schema;
extern const struct schema rate_limit_schema;
extern const struct schema concurrency_limit_schema;
extern const struct schema type_schema;
extern const struct schema try_files_schema;
extern const struct schema proxy_pass_schema;
extern const struct schema webtransport_schema;
extern const struct schema webtransport_pass_schema;
extern const struct schema proxy_header_schema;
extern const struct schema proxy_edit_schema;
extern const struct schema proxy_tls_schema;
extern const struct schema relay_schema;
extern const struct schema relay_listen_schema;
extern const struct schema quic_routing_schema;
extern const struct schema upstream_schema;
extern const struct schema upstream_server_schema;
