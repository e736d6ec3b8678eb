/* The calls that describe relays. */
#include "l4/compile.h"

#include "config/place.h"

static bool check_address(const char *address, bool for_listening, struct problem *problem) {
    struct place place;
    return !address || strchr(address, '$') ||
           place_parse(text_of(address), for_listening, &place, problem);
}

static bool check_relay(const void *given, struct problem *problem) {
    const edge_relay_options *options = given;
    if (options->upstream && options->listener)
        return problem_set(problem, "a relay has an upstream or a listener to pass to, not both");
    return check_address(options->upstream, false, problem) &&
           check_address(options->listener, true, problem);
}

#define OPTIONS_TYPE edge_relay_options
static const struct option relay_options[] = {
    OPTION(address, STRING),  OPTION(upstream, STRING),   OPTION(udp, SWITCH),
    OPTION(listener, STRING), OPTION(reserved, RESERVED),
};
const struct schema relay_schema = {
    SCHEMA(edge_relay_add, SCOPE_RELAYS, relay_options),
    .module = MODULE_RELAYS,
    .check = check_relay,
};
#undef OPTIONS_TYPE

#define OPTIONS_TYPE edge_relay_listen_options
static const struct option listen_options[] = {
    OPTION(address, STRING),
    OPTION(reserved, RESERVED),
    OPTION(udp, SWITCH),
    OPTION_RANGE(backlog, NUMBER, 1, INT32_MAX),
};
const struct schema relay_listen_schema = {SCHEMA(edge_relay_listen, SCOPE_RELAY, listen_options)};
#undef OPTIONS_TYPE

static bool is_literal(const char *template) {
    return template && template[0] && !strchr(template, '$');
}

static bool check_rate(const char *rate, struct problem *problem) {
    uint64_t bytes;
    return !is_literal(rate) || relay_parse_rate(text_of(rate), &bytes) ||
           problem_set(problem, "\"%s\" is not a rate such as 500 or 64k", rate);
}

static bool check_relaying(const void *given, struct problem *problem) {
    const edge_relaying_options *options = given;
    struct address source;
    if (is_literal(options->source) && !address_parse(text_of(options->source), &source))
        return problem_set(problem, "\"%s\" is not an IP address", options->source);
    return check_rate(options->upload_rate, problem) && check_rate(options->download_rate, problem);
}

#define OPTIONS_TYPE edge_relaying_options
static const struct option relaying_options[] = {
    OPTION_MILLISECONDS(idle_timeout_ms, NUMBER),
    OPTION_MILLISECONDS(connect_timeout_ms, NUMBER),
    OPTION_RANGE(tries, NUMBER_OR_OFF, 1, 1000),
    OPTION_RANGE(proxy_protocol, NUMBER_OR_OFF, 1, 2),
    OPTION_RANGE(max_flows, NUMBER, 1, INT32_MAX),
    OPTION(retry, SWITCH),
    OPTION_MILLISECONDS(retry_timeout_ms, NUMBER_OR_OFF),
    OPTION(source, STRING),
    OPTION(upload_rate, STRING),
    OPTION(download_rate, STRING),
    OPTION(reserved, RESERVED),
    OPTION(transparent, SWITCH),
    OPTION(socket_keepalive, SWITCH),
    OPTION(half_close, SWITCH),
    OPTION(upstream_tls, SWITCH),
    OPTION(preread, SWITCH),
    OPTION_RANGE(preread_bytes, NUMBER, 1, 1 << 30),
    OPTION_MILLISECONDS(preread_timeout_ms, NUMBER),
    OPTION_MILLISECONDS(handshake_timeout_ms, NUMBER),
    OPTION_MILLISECONDS(proxy_protocol_timeout_ms, NUMBER),
    OPTION_RANGE(connections_per_address, NUMBER_OR_OFF, 1, INT32_MAX),
    OPTION_RANGE(requests, NUMBER_OR_OFF, 1, INT32_MAX),
    OPTION_RANGE(responses, NUMBER_OR_OFF, 1, INT32_MAX),
};
const struct schema relaying_schema = {
    SCHEMA(edge_set_relaying, SCOPE_SERVER | SCOPES_RELAY, relaying_options),
    .check = check_relaying,
    .defaults =
        EDGE_RELAYING(.connect_timeout_ms = 5000, .tries = EDGE_OFF, .proxy_protocol = EDGE_OFF,
                      .max_flows = 100000, .retry = EDGE_ON, .retry_timeout_ms = EDGE_OFF,
                      .half_close = EDGE_ON, .preread_bytes = 160 * 1024,
                      .preread_timeout_ms = 30000, .handshake_timeout_ms = 60000,
                      .proxy_protocol_timeout_ms = 30000, .requests = EDGE_OFF),
};
#undef OPTIONS_TYPE

#define OPTIONS_TYPE edge_quic_routing_options
static const struct option routing_options[] = {
    OPTION(key, SECRET),
    OPTION(reserved, RESERVED),
    OPTION_RANGE(config_id, NUMBER, 0, QUIC_LB_LAST_CONFIG_ID),
    OPTION_RANGE(server_id_bytes, NUMBER, 1, QUIC_LB_LONGEST_SERVER_ID),
    OPTION_RANGE(nonce_bytes, NUMBER, QUIC_LB_SHORTEST_NONCE, QUIC_LB_LONGEST_BLOCK - 1),
};
const struct schema quic_routing_schema = {
    SCHEMA(edge_set_quic_routing, SCOPE_RELAY, routing_options)};
#undef OPTIONS_TYPE

SCOPE_CALL(edge_set_relaying, edge_relaying_options, relaying_schema)
SCOPE_CALL(edge_set_quic_routing, edge_quic_routing_options, quic_routing_schema)
