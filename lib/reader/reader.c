/* The steps from sources to a server, and the defaults in which a config differs from the API. */
#include "reader/directives/table.h"

#include <stdlib.h>

enum {
    NGINX_GZIP_MIN_LENGTH = 20,
    NGINX_CONNECT_TIMEOUT_MS = 60000,
    NGINX_HEADER_TIMEOUT_MS = 60000,
    NGINX_HEADER_BUFFER_SIZE = 1024,
    NGINX_TEMP_FILE_SIZE = 1 << 30,
    NGINX_KEEPALIVE_REQUESTS = 1000
};

struct config *config_new(struct file_access files) {
    struct config *config = calloc(1, sizeof *config);
    edge_server *server = edge_server_new(NULL);
    if (!config || !server)
        exit_out_of_memory();
    config->server = server;
    config->sources.pool = &config->pool;
    config->sources.files = files;
    config->diagnostics.sources = &config->sources;
    config->table = directives_new(&config->pool);
    return config;
}

void config_free(struct config *config) {
    edge_server_free(config->server);
    pool_release(&config->pool);
    free(config);
}

/* $document_root and messages need a whole path. */
static const char *absolute_directory(struct config *config) {
    const char *directory = config->directory ? config->directory : "";
    return path_join(&config->pool, config->working_directory, directory);
}

/* A directive at the top level replaces these defaults, because it makes a later call. */
static void set_nginx_defaults(struct config *config) {
    edge_server_configure(config->server, EDGE_SERVER(.base_directory = absolute_directory(config),
                                                      .workers = EDGE_WORKER_PER_CORE));
    edge_scope *scope = edge_server_scope(config->server);
    edge_set_files(scope, EDGE_FILES(.root = DEFAULT_ROOT, .default_type = "text/plain",
                                     .log_missing = EDGE_ON));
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
    edge_set_responses(scope, EDGE_RESPONSES(.server_header = pool_format(&config->pool, "edge/%s",
                                                                          edge_version())));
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

static const struct statement *parse(struct config *config) {
    struct statement *first = NULL;
    struct parser parser = {.pool = &config->pool,
                            .sources = &config->sources,
                            .diagnostics = &config->diagnostics,
                            .directory = config->directory,
                            .tail = &first};
    /* Includes append more sources, which must not be parsed a second time. */
    const struct source *last = config->sources.last;
    const struct source *source = config->sources.first;
    while ((config->is_whole = parse_source(&parser, source)) && source != last)
        source = source->next;
    return first;
}

void config_translate(struct config *config) {
    const char *name = config->sources.last->name;
    set_nginx_defaults(config);
    /* `events` and `http` are optional, so the top level stands for both. */
    struct block top = {.config = config,
                        .contexts = IN_MAIN | IN_EVENTS | IN_HTTP,
                        .scope = edge_server_scope(config->server)};
    apply_statements(&top, parse(config));
    if (!config->has_access_log)
        edge_access_log_add(top.scope, EDGE_ACCESS_LOG(.format = "combined"));
    if (config->site_count > 0)
        return;
    config->is_whole = false;
    if (!config_has_errors(config))
        config_error(config, NO_POSITION,
                     "\"%s\" has no server block, so there is nothing to serve", name);
}

void config_take_error(struct config *config) {
    if (!config_has_errors(config))
        diagnose_from_line(&config->diagnostics, edge_server_error(config->server));
}

void config_check(struct config *config) {
    if (config->is_whole &&
        edge_check(config->server, diagnose_from_library, &config->diagnostics) != EDGE_OK)
        config_take_error(config);
}
