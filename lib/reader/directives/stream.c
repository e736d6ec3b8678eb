/* The stream block: TCP and UDP proxies. */
#include "reader/directives/listen.h"

SCOPE_SETTER(relaying)

/*
 * Applies the stream block's settings that start with `prefix` to one scope. Those that the scope
 * has among its `own` are left out, since a second call would extend a list and not replace it.
 */
static void apply_stream_settings(struct config *config, const struct statement *settings,
                                  edge_scope *scope, const char *prefix,
                                  const struct statement *own) {
    struct block block = {.config = config, .contexts = IN_STREAM, .scope = scope};
    FOR_EACH_STATEMENT (statement, settings)
        if (after_prefix(statement->name.text, prefix) &&
            !find_statement(own, statement->name.text))
            apply_statement(&block, statement);
}

/* The settings get a list of their own, so that each of many servers needn't skip the others. */
static const struct statement *copy_settings(const struct use *use) {
    struct statement *first = NULL;
    struct statement **end = &first;
    FOR_EACH_STATEMENT (statement, use->statement->children) {
        if (statement->has_block)
            continue;
        *end = pool_allocate(&use->config->pool, sizeof **end);
        **end = *statement;
        end = &(*end)->next;
        *end = NULL;
    }
    return first;
}

/*
 * The library has no scope for a stream block, since the top scope stands for the http block. So
 * the settings are checked once here, and then applied to each server and upstream inside.
 */
static void apply_stream(const struct use *use) {
    size_t *errors = &use->config->diagnostics.counts[SEVERITY_ERROR];
    size_t errors_before = *errors;
    const struct statement *settings = copy_settings(use);
    apply_stream_settings(use->config, settings, NULL, "", NULL);
    struct block block = {.config = use->config,
                          .contexts = IN_STREAM,
                          .stream_settings = *errors == errors_before ? settings : NULL};
    FOR_EACH_STATEMENT (statement, use->statement->children)
        if (statement->has_block)
            apply_statement(&block, statement);
}

static void apply_upstream(const struct use *use) {
    const struct word *name = use->arguments;
    edge_scope *upstream = edge_upstream_add(
        use->config->server,
        EDGE_UPSTREAM(.origin = ORIGIN(name), .name = name->text, .for_relays = EDGE_ON));
    apply_stream_settings(use->config, use->block->stream_settings, upstream, "resolver",
                          use->statement->children);
    apply_block(use, IN_UPSTREAM, upstream);
}

static void apply_server(const struct use *use) {
    const struct statement *pass = find_statement(use->statement->children, "proxy_pass");
    edge_scope *relay = NULL;
    use->config->site_count++;
    if (!pass)
        refuse(use, &use->statement->name, "a server in \"stream\" needs \"proxy_pass\"");
    else if (pass->count == 1)
        relay = edge_relay_add(use->config->server, EDGE_RELAY(.origin = ORIGIN(pass->arguments),
                                                               .upstream = pass->arguments->text));
    apply_stream_settings(use->config, use->block->stream_settings, relay, "",
                          use->statement->children);
    apply_block(use, IN_STREAM_SERVER, relay);
}

static void apply_listen(const struct use *use) {
    edge_relay_listen_options options =
        *EDGE_RELAY_LISTEN(.origin = ORIGIN(use->arguments), .address = use->arguments->text);
    for (const struct word *word = use->arguments + 1; word < use->arguments + use->count; word++) {
        if (take_flag(word, "udp", &options.udp) ||
            take_number(use, word, "backlog=", parse_count, &options.backlog) ||
            take_socket_tuning(use, word))
            continue;
        if (find_parameter(word, EDGE_LIST("ssl", "proxy_protocol", "default_server")))
            refuse_unsupported(use, word);
        else
            refuse_value(use, word, "udp or backlog=N after its address");
    }
    for (const char *const *address = listen_addresses(use); *address; address++) {
        options.address = *address;
        if (edge_relay_listen(use->scope, &options) != EDGE_OK)
            break;
    }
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
    /* apply_server() looks ahead for it. */
    {"proxy_pass", IN_STREAM_SERVER, TAKES(1)},
    {"proxy_timeout", IN_STREAM_SCOPES, TAKES(1), FIELD(relaying, idle_timeout_ms, parse_time)},
    {"proxy_connect_timeout", IN_STREAM_SCOPES, TAKES(1),
     FIELD(relaying, connect_timeout_ms, parse_time)},
    {"proxy_next_upstream", IN_STREAM_SCOPES, TAKES(1), FIELD(relaying, retry, parse_switch)},
    {"proxy_next_upstream_tries", IN_STREAM_SCOPES, TAKES(1),
     FIELD(relaying, tries, parse_count_or_off)},
    {"proxy_protocol", IN_STREAM_SCOPES, TAKES(1),
     FIELD(relaying, proxy_protocol, parse_header_version)},
    {"proxy_half_close", IN_STREAM_SCOPES, TAKES(1), .only = "on"},
    {"max_flows", IN_STREAM_SCOPES, TAKES(1), FIELD(relaying, max_flows, parse_count)},
    {"quic_lb", IN_STREAM_SERVER, TAKES(0, 4), .apply = apply_routing},
};
const struct topic stream_topic = {rows, COUNT_OF(rows)};
