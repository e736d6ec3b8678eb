/* The stream block: TCP and UDP proxies. */
#include "reader/directives/listen.h"
#include "reader/directives/table.h"

SCOPE_SETTER(relaying)
SCOPE_SETTER(tls)

/* HTTP's directives that mean the same in a stream block, where the same rows apply them. */
static const char *const shared_at_top[] = {"geo",
                                            "limit_conn_zone",
                                            "log_format",
                                            "map",
                                            "map_hash_bucket_size",
                                            "map_hash_max_size",
                                            "server_names_hash_bucket_size",
                                            "server_names_hash_max_size",
                                            "split_clients",
                                            "variables_hash_bucket_size",
                                            "variables_hash_max_size",
                                            NULL};
static const char *const shared_in_servers[] = {"acme", "server_name", "set", NULL};
static const char *const shared_in_both[] = {"access_log",
                                             "allow",
                                             "deny",
                                             "error_log",
                                             "limit_conn",
                                             "limit_conn_dry_run",
                                             "limit_conn_log_level",
                                             "open_log_file_cache",
                                             "set_real_ip_from",
                                             "tcp_nodelay",
                                             NULL};

static bool is_among(const char *name, const char *const *names) {
    while (*names && !equal(name, *names))
        names++;
    return *names != NULL;
}

unsigned stream_contexts_of(const char *name) {
    bool is_for_tls = (after_prefix(name, "ssl_") &&
                       !is_among(name, EDGE_LIST("ssl_buffer_size", "ssl_early_data"))) ||
                      after_prefix(name, "proxy_ssl_") || after_prefix(name, "acme_");
    if (is_for_tls || is_among(name, shared_in_both))
        return IN_STREAM_SCOPES;
    return is_among(name, shared_at_top)       ? IN_STREAM
           : is_among(name, shared_in_servers) ? IN_STREAM_SERVER
                                               : 0;
}

static void apply_stream(const struct use *use) {
    edge_scope *relays = edge_relays_scope(use->config->server);
    edge_set_tls(relays, EDGE_TLS(.verify_client = EDGE_OFF, .client_cipher_order = EDGE_ON));
    edge_set_access(relays, EDGE_ACCESS(.concurrency_log_level = EDGE_LOG_ERROR));
    apply_block(use, IN_STREAM, relays);
}

static void apply_upstream(const struct use *use) {
    const struct word *name = use->arguments;
    edge_scope *upstream = edge_upstream_add(
        use->config->server,
        EDGE_UPSTREAM(.origin = ORIGIN(name), .name = name->text, .for_relays = EDGE_ON));
    apply_block(use, IN_UPSTREAM, upstream);
}

static void apply_server(const struct use *use) {
    const struct statement *proxy = find_statement(use->statement->children, "proxy_pass");
    const struct statement *pass = find_statement(use->statement->children, "pass");
    const struct word *upstream = proxy && proxy->count ? proxy->arguments : NULL;
    const struct word *listener = pass && pass->count ? pass->arguments : NULL;
    const struct word *place = upstream ? upstream : listener ? listener : &use->statement->name;
    use->config->site_count++;
    apply_block(use, IN_STREAM_SERVER,
                edge_relay_add(use->config->server,
                               EDGE_RELAY(.origin = ORIGIN(place),
                                          .upstream = upstream ? upstream->template : NULL,
                                          .listener = listener ? listener->template : NULL)));
}

static void apply_listen(const struct use *use) {
    edge_listen_options options =
        *EDGE_LISTEN(.origin = ORIGIN(use->arguments), .site = use->scope);
    for (const struct word *word = use->arguments + 1; word < use->arguments + use->count; word++)
        if (!take_flag(word, "udp", &options.udp) && !take_flag(word, "ssl", &options.tls) &&
            !take_flag(word, "proxy_protocol", &options.proxy_protocol) &&
            !take_flag(word, "default_server", &options.default_site) &&
            !take_number(use, word, "backlog=", parse_count, &options.backlog) &&
            !take_socket_tuning(use, word))
            refuse_value(use, word,
                         "udp, ssl, proxy_protocol, default_server or backlog=N after its address");
    for (const char *const *address = listen_addresses(use); use->scope && *address; address++) {
        options.address = *address;
        if (edge_listen(use->config->server, &options) != EDGE_OK)
            break;
    }
}

static void apply_return(const struct use *use) {
    edge_return(use->scope,
                EDGE_RETURN(.origin = ORIGIN(use->arguments), .body = use->arguments->template));
}

static void apply_bind(const struct use *use) {
    const struct word *words = use->arguments;
    bool is_off = equal(words[0].text, "off");
    if (use->count == 2 && (is_off || !equal(words[1].text, "transparent")))
        refuse_value(use, &words[1], "\"transparent\" after an address");
    if (use->count == 2)
        config_tell(use->config, SETTING(use->arguments, .kind = EDGE_SETTING_TRANSPARENT_BIND));
    edge_set_relaying(use->scope,
                      EDGE_RELAYING(.origin = ORIGIN(words),
                                    .source = is_off ? "" : words[0].template,
                                    .transparent = use->count == 2 ? EDGE_ON : EDGE_OFF));
}

static bool parse_header_version(const struct use *use, const struct word *word,
                                 union value *value) {
    return parse_keyword(use, word, KEYWORDS({"on", 1}, {"v2", 2}, {"off", EDGE_OFF}),
                         &value->number);
}

static bool parse_config_id(const struct use *use, const struct word *word, union value *value) {
    return read_number(word->text, &value->number) || refuse_value(use, word, "a number");
}

static void apply_routing(const struct use *use) {
    edge_quic_routing_options options = *EDGE_QUIC_ROUTING(.origin = ORIGIN(&use->statement->name));
    for (const struct word *word = use->arguments; word < use->arguments + use->count; word++) {
        struct word rest;
        if (split_parameter(word, "key=", &rest))
            options.key = rest.text;
        else if (!take_number(use, word, "config_id=", parse_config_id, &options.config_id) &&
                 !take_number(use, word, "server_id_len=", parse_count, &options.server_id_bytes) &&
                 !take_number(use, word, "nonce_len=", parse_count, &options.nonce_bytes))
            refuse_value(use, word, "config_id=N, server_id_len=N, nonce_len=N or key=HEX");
    }
    edge_set_quic_routing(use->scope, &options);
}

static const struct directive rows[] = {
    {"stream", IN_MAIN, TAKES(0), .has_block = true, .apply = apply_stream},
    {"upstream", IN_STREAM, TAKES(1), .has_block = true, .repeats = true, .apply = apply_upstream},
    {"server", IN_STREAM, TAKES(0), .has_block = true, .repeats = true, .apply = apply_server},
    {"listen", IN_STREAM_SERVER, TAKES(1, MANY), .repeats = true, .apply = apply_listen},
    /* apply_server() looks ahead for these two. */
    {"proxy_pass", IN_STREAM_SERVER, TAKES(1)},
    {"pass", IN_STREAM_SERVER, TAKES(1)},
    {"return", IN_STREAM_SERVER, TAKES(1), .apply = apply_return},
    {"proxy_timeout", IN_STREAM_SCOPES, TAKES(1), FIELD(relaying, idle_timeout_ms, parse_time)},
    {"proxy_connect_timeout", IN_STREAM_SCOPES, TAKES(1),
     FIELD(relaying, connect_timeout_ms, parse_time)},
    {"proxy_next_upstream", IN_STREAM_SCOPES, TAKES(1), FIELD(relaying, retry, parse_switch)},
    {"proxy_next_upstream_tries", IN_STREAM_SCOPES, TAKES(1),
     FIELD(relaying, tries, parse_count_or_off)},
    {"proxy_protocol", IN_STREAM_SCOPES, TAKES(1),
     FIELD(relaying, proxy_protocol, parse_header_version)},
    {"proxy_half_close", IN_STREAM_SCOPES, TAKES(1), FIELD(relaying, half_close, parse_switch)},
    {"proxy_next_upstream_timeout", IN_STREAM_SCOPES, TAKES(1),
     FIELD(relaying, retry_timeout_ms, parse_time_or_off)},
    {"proxy_socket_keepalive", IN_STREAM_SCOPES, TAKES(1),
     FIELD(relaying, socket_keepalive, parse_switch)},
    {"proxy_upload_rate", IN_STREAM_SCOPES, TAKES(1), FIELD(relaying, upload_rate, parse_template)},
    {"proxy_download_rate", IN_STREAM_SCOPES, TAKES(1),
     FIELD(relaying, download_rate, parse_template)},
    {"proxy_requests", IN_STREAM_SCOPES, TAKES(1), FIELD(relaying, requests, parse_count_or_off)},
    {"proxy_responses", IN_STREAM_SCOPES, TAKES(1), FIELD(relaying, responses, parse_count_or_off)},
    {"proxy_ssl", IN_STREAM_SCOPES, TAKES(1), FIELD(relaying, upstream_tls, parse_switch)},
    {"proxy_protocol_timeout", IN_STREAM_SCOPES, TAKES(1),
     FIELD(relaying, proxy_protocol_timeout_ms, parse_time)},
    {"ssl_handshake_timeout", IN_STREAM_SCOPES, TAKES(1),
     FIELD(relaying, handshake_timeout_ms, parse_time)},
    {"ssl_preread", IN_STREAM_SCOPES, TAKES(1), FIELD(relaying, preread, parse_switch)},
    {"preread_buffer_size", IN_STREAM_SCOPES, TAKES(1), FIELD(relaying, preread_bytes, parse_size)},
    {"preread_timeout", IN_STREAM_SCOPES, TAKES(1),
     FIELD(relaying, preread_timeout_ms, parse_time)},
    {"max_connections_per_ip", IN_STREAM_SCOPES, TAKES(1),
     FIELD(relaying, connections_per_address, parse_count_or_off)},
    {"ssl_alpn", IN_STREAM_SCOPES, TAKES(1, MANY), FIELD(tls, protocols, parse_strings)},
    {"proxy_bind", IN_STREAM_SCOPES, TAKES(1, 2), .apply = apply_bind},
    /* Bytes are spliced, or read into a page that the worker lends. */
    {"proxy_buffer_size", IN_STREAM_SCOPES, TAKES(1), .effect = EFFECT_NONE, CHECKS(parse_size)},
    {"max_flows", IN_STREAM_SCOPES, TAKES(1), FIELD(relaying, max_flows, parse_count)},
    {"quic_lb", IN_STREAM_SERVER, TAKES(0, 4), .apply = apply_routing},
};
const struct topic stream_topic = {rows, COUNT_OF(rows)};
