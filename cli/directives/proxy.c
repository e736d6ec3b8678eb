/* The reverse proxy, and upstream blocks. */
#include "directives/values.h"

SCOPE_SETTER(proxy)
SCOPE_SETTER(pool)
SETTER(proxy_pass, edge_proxy_pass, use->scope)

static bool parse_url(const struct use *use, const struct word *word, union value *value) {
    if (after_prefix(word->text, "https://"))
        return refuse(use, word, "TLS to an upstream is not supported; use http://");
    if (after_prefix(word->template, "$") || after_prefix(word->template, "http://$"))
        return refuse(use, word, "a variable as the upstream's host is not supported");
    return parse_template(use, word, value);
}

static void apply_set_header(const struct use *use) {
    const struct word *words = use->arguments;
    edge_proxy_header_add(use->scope,
                          EDGE_PROXY_HEADER(.origin = ORIGIN(words), .name = words[0].text,
                                            .value = words[1].template));
}

static void apply_upstream(const struct use *use) {
    const struct word *name = use->arguments;
    edge_scope *upstream = edge_upstream_add(
        use->config->server, EDGE_UPSTREAM(.origin = ORIGIN(name), .name = name->text));
    apply_block(use, IN_UPSTREAM, upstream);
}

static void apply_upstream_server(const struct use *use) {
    const struct word *words = use->arguments;
    for (size_t i = 1; i < use->count; i++) {
        if (find_parameter(&words[i], EDGE_LIST("weight=", "max_fails=", "fail_timeout=", "backup",
                                                "down", "max_conns=", "resolve", "slow_start=")))
            refuse_unsupported(use, &words[i]);
        else
            refuse_value(use, &words[i], "only an address");
    }
    edge_upstream_server_add(use->scope,
                             EDGE_UPSTREAM_SERVER(.origin = ORIGIN(words), .address = words->text));
}

static const struct directive rows[] = {
    {"proxy_pass", IN_LOCATION, TAKES(1), FIELD(proxy_pass, url, parse_url)},
    {"proxy_set_header", IN_HTTP_SCOPES, TAKES(2), .repeats = true, .apply = apply_set_header},
    {"proxy_connect_timeout", IN_HTTP_SCOPES, TAKES(1),
     FIELD(proxy, connect_timeout_ms, parse_time)},
    {"proxy_send_timeout", IN_HTTP_SCOPES, TAKES(1), FIELD(proxy, send_timeout_ms, parse_time)},
    {"proxy_read_timeout", IN_HTTP_SCOPES, TAKES(1), FIELD(proxy, read_timeout_ms, parse_time)},
    {"proxy_redirect", IN_HTTP_SCOPES, TAKES(1, 2), .only = "off"},
    {"proxy_request_buffering", IN_HTTP_SCOPES, TAKES(1), .only = "off"},
    {"upstream", IN_HTTP, TAKES(1), .has_block = true, .repeats = true, .apply = apply_upstream},
    {"server", IN_UPSTREAM, TAKES(1, MANY), .repeats = true, .apply = apply_upstream_server},
    {"keepalive", IN_UPSTREAM, TAKES(1), FIELD(pool, idle_connections, parse_count)},
    {"keepalive_timeout", IN_UPSTREAM, TAKES(1), FIELD(pool, idle_timeout_ms, parse_time)},
};
const struct topic proxy_topic = {rows, COUNT_OF(rows)};
