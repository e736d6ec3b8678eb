/* The ranges and defaults of the server's own settings, and of HTTP and TLS towards clients. */
#include "config/topics.h"

#include "config/draft.h"

#include "edge_features.h"

static bool check_server(const void *given, struct problem *problem) {
    const edge_server_options *options = given;
    return !(options->allocator || options->cleanup || options->memory_limit_bytes) ||
           problem_set(problem, "only edge_server_new() takes `allocator`, `cleanup` and a "
                                "`memory_limit_bytes` above zero");
}

#define OPTIONS_TYPE edge_server_options
static const struct option server_options[] = {
    OPTION(log, POINTER),
    OPTION(log_user, POINTER),
    OPTION(base_directory, STRING),
    OPTION(user, STRING),
    OPTION(group, STRING),
    OPTION(allocator, POINTER),
    OPTION(allocator_user, POINTER),
    OPTION(cleanup, POINTER),
    OPTION(cleanup_user, POINTER),
    OPTION(reserved, RESERVED),
    OPTION_RANGE(log_level, NUMBER, EDGE_LOG_ERROR, EDGE_LOG_DEBUG),
    OPTION_RANGE(workers, NUMBER_OR_OFF, 1, MOST_WORKERS),
    OPTION_RANGE(connections_per_worker, NUMBER, 1, INT32_MAX),
    OPTION_RANGE(file_threads, NUMBER, 1, 256),
    OPTION_MILLISECONDS(shutdown_timeout_ms, NUMBER_OR_OFF),
    OPTION_MILLISECONDS(shutdown_delay_ms, NUMBER_OR_OFF),
    OPTION_RANGE(connections_per_address, NUMBER_OR_OFF, 1, INT32_MAX),
    OPTION_RANGE(tracked_clients, NUMBER, 1, MOST_TRACKED_KEYS),
    OPTION_RANGE(memory_limit_bytes, NUMBER, 1, INT64_MAX),
    OPTION(trim_heap, SWITCH),
};
const struct schema server_schema = {
    SCHEMA(edge_server_configure, SCOPE_SERVER, server_options),
    .check = check_server,
    .defaults =
        EDGE_SERVER(.log_level = EDGE_LOG_INFO, .workers = 1, .connections_per_worker = 10000,
                    .file_threads = 4, .shutdown_timeout_ms = 10000, .shutdown_delay_ms = EDGE_OFF,
                    .connections_per_address = EDGE_OFF, .tracked_clients = 100000),
};
#undef OPTIONS_TYPE

#define OPTIONS_TYPE edge_error_log_options
static const struct option error_log_options[] = {
    OPTION(label, STRING),
    OPTION(reserved, RESERVED),
    OPTION_RANGE(level, NUMBER, EDGE_LOG_ERROR, EDGE_LOG_DEBUG),
};
const struct schema error_log_schema = {
    SCHEMA(edge_set_error_log, SCOPES_HTTP | SCOPES_RELAY, error_log_options),
    .defaults = EDGE_ERROR_LOG(.label = NULL),
};
#undef OPTIONS_TYPE

/* An exchange may need sixteen times its head's size, and that must fit in 32 bits. */
enum {
    MOST_HEAD_BYTES = 32 << 20
};

#define OPTIONS_TYPE edge_limits_options
static const struct option limits_options[] = {
    OPTION_RANGE(head_bytes, NUMBER, 256, MOST_HEAD_BYTES),
    OPTION_RANGE(head_line_bytes, NUMBER, 64, MOST_HEAD_BYTES),
    OPTION_RANGE(head_fields, NUMBER, 1, 10000),
    OPTION_RANGE(body_bytes, NUMBER_OR_OFF, 1, INT64_MAX),
    OPTION_RANGE(requests_per_connection, NUMBER_OR_OFF, 1, INT64_MAX),
    OPTION_RANGE(http2_streams, NUMBER, 1, 10000),
    OPTION_RANGE(http3_streams, NUMBER, 1, 10000),
    OPTION_RANGE(head_extra_bytes, NUMBER, 1, MOST_HEAD_BYTES),
};
const struct schema limits_schema = {
    SCHEMA(edge_set_limits, SCOPES_HTTP, limits_options),
    .defaults =
        EDGE_LIMITS(.head_bytes = 32 << 10, .head_line_bytes = MOST_HEAD_BYTES, .head_fields = 1000,
                    .body_bytes = 64 << 20, .requests_per_connection = EDGE_OFF,
                    .http2_streams = 128, .http3_streams = 128),
};
#undef OPTIONS_TYPE

#define OPTIONS_TYPE edge_timeouts_options
static const struct option timeouts_options[] = {
    OPTION_MILLISECONDS(keepalive_ms, NUMBER_OR_OFF),
    OPTION_MILLISECONDS(head_ms, NUMBER),
    OPTION_MILLISECONDS(body_ms, NUMBER),
    OPTION_MILLISECONDS(send_ms, NUMBER),
    OPTION_MILLISECONDS(connection_ms, NUMBER_OR_OFF),
    OPTION_RANGE(linger, NUMBER_OR_OFF, EDGE_ON, EDGE_LINGER_ALWAYS),
    OPTION_MILLISECONDS(linger_ms, NUMBER),
    OPTION_MILLISECONDS(linger_idle_ms, NUMBER),
    OPTION(reset_stalled, SWITCH),
    OPTION_RANGE(keepalive_excluded, NUMBER_OR_OFF, 1, EDGE_BROWSER_MSIE6 | EDGE_BROWSER_SAFARI),
};
const struct schema timeouts_schema = {
    SCHEMA(edge_set_timeouts, SCOPES_HTTP, timeouts_options),
    .defaults = EDGE_TIMEOUTS(.keepalive_ms = 75000, .head_ms = 30000, .body_ms = 60000,
                              .send_ms = 60000, .connection_ms = EDGE_OFF, .linger_ms = 30000,
                              .linger_idle_ms = 5000, .keepalive_excluded = EDGE_OFF),
};
#undef OPTIONS_TYPE

bool check_http2(edge_switch http2, struct problem *problem) {
    return FEATURE_HTTP2 || http2 != EDGE_ON ||
           problem_set(problem, "`http2` needs a libedge that is built with -Dhttp2=enabled");
}

static bool check_http(const void *given, struct problem *problem) {
    const edge_http_options *options = given;
    return check_http2(options->http2, problem) && check_http3(options->http3, "http3", problem);
}

#define OPTIONS_TYPE edge_http_options
static const struct option http_options[] = {
    OPTION(underscores_in_headers, SWITCH),
    OPTION(absolute_redirects, SWITCH),
    OPTION(http2, SWITCH),
    OPTION(http3, SWITCH),
    OPTION(unusual_header_names, SWITCH),
    OPTION(port_in_redirects, SWITCH),
    OPTION(site_name_in_redirects, SWITCH),
};
const struct schema http_schema = {
    SCHEMA(edge_set_http, SCOPES_HTTP, http_options),
    .check = check_http,
    .defaults = EDGE_HTTP(.underscores_in_headers = EDGE_OFF, .absolute_redirects = EDGE_OFF),
};
#undef OPTIONS_TYPE

#define OPTIONS_TYPE edge_tls_options
static const struct option tls_options[] = {
    OPTION(certificate, STRING),
    OPTION(key, STRING),
    OPTION(ciphers, STRING),
    OPTION(groups, STRING),
    OPTION(ticket_key_files, LIST),
    OPTION(client_ca, STRING),
    OPTION(client_crl, STRING),
    OPTION(other_certificates, LIST),
    OPTION(other_keys, LIST),
    OPTION(password_file, STRING),
    OPTION(unnamed_client_ca, STRING),
    OPTION(session_cache, STRING),
    OPTION(protocols, LIST),
    OPTION(reserved_for_relays, RESERVED),
    OPTION(suites, STRING),
    OPTION(reserved, RESERVED),
    OPTION(files_are_templates, SWITCH),
    OPTION_RANGE(file_cache_entries, NUMBER_OR_OFF, 1, 1000000),
    OPTION_MILLISECONDS(file_cache_ms, NUMBER),
    OPTION_RANGE(session_cache_bytes, NUMBER_OR_OFF, 1, INT32_MAX),
    OPTION_RANGE(verify_depth, NUMBER_OR_OFF, 1, INT32_MAX),
    OPTION_RANGE(versions, NUMBER, 1, EDGE_TLS_1_2 | EDGE_TLS_1_3),
    OPTION(session_tickets, SWITCH),
    /* RFC 8446 allows a ticket seven days. */
    OPTION_RANGE(session_timeout_ms, NUMBER, 1000, 7 * 86400 * 1000),
    OPTION(reject_handshake, SWITCH),
    OPTION(client_cipher_order, SWITCH),
    OPTION_RANGE(verify_client, NUMBER_OR_OFF, EDGE_VERIFY_REQUIRED, EDGE_VERIFY_OPTIONAL_NO_CA),
};
const struct schema tls_schema = {
    SCHEMA(edge_set_tls, SCOPE_SERVER | SCOPE_SITE | SCOPES_RELAY, tls_options),
    .defaults =
        EDGE_TLS(.session_tickets = EDGE_ON, .session_timeout_ms = 300000,
                 .file_cache_entries = 1000, .file_cache_ms = 1000, .reject_handshake = EDGE_OFF),
};
#undef OPTIONS_TYPE

SCOPE_CALL(edge_set_limits, edge_limits_options, limits_schema)
SCOPE_CALL(edge_set_timeouts, edge_timeouts_options, timeouts_schema)
SCOPE_CALL(edge_set_http, edge_http_options, http_schema)
SCOPE_CALL(edge_set_error_log, edge_error_log_options, error_log_schema)
SCOPE_CALL(edge_set_tls, edge_tls_options, tls_schema)

bool check_http3(edge_switch choice, const char *name, struct problem *problem) {
    return FEATURE_HTTP3 || choice != EDGE_ON ||
           problem_set(problem, "`%s` needs a libedge that is built with -Dhttp3=enabled", name);
}
