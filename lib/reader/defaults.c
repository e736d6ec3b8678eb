/* The defaults in which a config differs from the API. Any later call replaces them. */
#include "reader/directives/directive.h"

#include <stdio.h>

enum {
    NGINX_GZIP_MIN_LENGTH = 20,
    NGINX_CONNECT_TIMEOUT_MS = 60000,
    NGINX_HEADER_TIMEOUT_MS = 60000,
    NGINX_HEADER_BUFFER_SIZE = 1024,
    NGINX_TEMP_FILE_SIZE = 1 << 30,
    NGINX_KEEPALIVE_REQUESTS = 1000
};

void reader_set_defaults(edge_server *server, const char *root) {
    edge_scope *scope = edge_server_scope(server);
    edge_set_files(scope,
                   EDGE_FILES(.root = root, .default_type = "text/plain", .log_missing = EDGE_ON));
    const char *const *html = EDGE_LIST("text/html");
    edge_set_compression(
        scope, EDGE_COMPRESSION(.gzip_types = html, .brotli_types = html, .zstd_types = html,
                                .gzip_min_bytes = NGINX_GZIP_MIN_LENGTH,
                                .brotli_min_bytes = NGINX_GZIP_MIN_LENGTH,
                                .zstd_min_bytes = NGINX_GZIP_MIN_LENGTH, .gzip_proxied = EDGE_OFF,
                                .gzip_http_1_0 = EDGE_OFF));
    edge_set_access(scope, EDGE_ACCESS(.rate_log_level = EDGE_LOG_ERROR,
                                       .concurrency_log_level = EDGE_LOG_ERROR));
    edge_set_real_ip(scope, EDGE_REAL_IP(.header = "X-Real-IP"));
    edge_set_routing(scope, EDGE_ROUTING(.upstream_redirects = EDGE_ON));
    edge_set_tls(scope, EDGE_TLS(.verify_client = EDGE_OFF, .client_cipher_order = EDGE_ON));
    char product[sizeof "edge/999.999.999"];
    snprintf(product, sizeof product, "edge/%s", edge_version());
    edge_set_responses(scope, EDGE_RESPONSES(.server_header = product));
    edge_set_http(scope, EDGE_HTTP(.absolute_redirects = EDGE_ON));
    edge_set_limits(scope, EDGE_LIMITS(.requests_per_connection = NGINX_KEEPALIVE_REQUESTS,
                                       .head_extra_bytes = NGINX_HEADER_BUFFER_SIZE));
    edge_set_timeouts(scope, EDGE_TIMEOUTS(.head_ms = NGINX_HEADER_TIMEOUT_MS));
    edge_set_proxy(scope, EDGE_PROXY(.preserve_host = EDGE_OFF, .unmap_redirects = EDGE_ON));
    edge_set_grpc_proxy(scope, EDGE_PROXY(.preserve_host = EDGE_OFF));
    for (size_t i = 0; i < FAMILY_COUNT; i++)
        families[i].configure(scope, EDGE_PROXY(.response_file_bytes = NGINX_TEMP_FILE_SIZE,
                                                .connect_timeout_ms = NGINX_CONNECT_TIMEOUT_MS));
    edge_set_relaying(scope, EDGE_RELAYING(.connect_timeout_ms = NGINX_CONNECT_TIMEOUT_MS));
    edge_set_failover(scope, EDGE_FAILOVER(.max_fails = 1, .in_a_row = EDGE_OFF));
}
