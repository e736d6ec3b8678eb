/* The reverse proxy, for requests and for WebTransport. */
#include "directives/values.h"

SCOPE_SETTER(proxy)
SCOPE_SETTER(webtransport_access)
SETTER(proxy_pass, edge_proxy_pass, use->scope)
SETTER(webtransport_pass, edge_webtransport_pass, use->scope)

static bool parse_url(const struct use *use, const struct word *word, union value *value) {
    if (after_prefix(word->template, "$") || after_prefix(word->template, "http://$") ||
        after_prefix(word->template, "https://$"))
        return refuse(use, word, "a variable as the upstream's host is not supported");
    return parse_template(use, word, value);
}

static void apply_set_header(const struct use *use) {
    const struct word *words = use->arguments;
    edge_proxy_header_add(use->scope,
                          EDGE_PROXY_HEADER(.origin = ORIGIN(words), .name = words[0].text,
                                            .value = words[1].template));
}

static bool parse_retry_causes(const struct use *use, const struct word *first,
                               union value *value) {
    static const struct keyword causes[] = {
        {"error", EDGE_RETRY_ERROR},
        {"timeout", EDGE_RETRY_TIMEOUT},
        {"invalid_header", EDGE_RETRY_INVALID_HEAD},
        {"http_403", EDGE_RETRY_403},
        {"http_404", EDGE_RETRY_404},
        {"http_429", EDGE_RETRY_429},
        {"http_500", EDGE_RETRY_500},
        {"http_502", EDGE_RETRY_502},
        {"http_503", EDGE_RETRY_503},
        {"http_504", EDGE_RETRY_504},
        {"non_idempotent", EDGE_RETRY_NON_IDEMPOTENT},
        {"off", EDGE_OFF},
        {NULL, 0},
    };
    value->number = 0;
    for (const struct word *word = first; word < first + use->count; word++) {
        int64_t cause;
        if (!parse_keyword(use, word, causes, &cause))
            return false;
        value->number |= cause;
    }
    return true;
}

static const struct directive rows[] = {
    {"proxy_pass", IN_LOCATION, TAKES(1), FIELD(proxy_pass, url, parse_url)},
    {"proxy_set_header", IN_HTTP_SCOPES, TAKES(2), .repeats = true, .apply = apply_set_header},
    {"proxy_connect_timeout", IN_HTTP_SCOPES, TAKES(1),
     FIELD(proxy, connect_timeout_ms, parse_time)},
    {"proxy_pass_request_body", IN_HTTP_SCOPES, TAKES(1),
     FIELD(proxy, pass_request_body, parse_switch)},
    {"proxy_send_timeout", IN_HTTP_SCOPES, TAKES(1), FIELD(proxy, send_timeout_ms, parse_time)},
    {"proxy_read_timeout", IN_HTTP_SCOPES, TAKES(1), FIELD(proxy, read_timeout_ms, parse_time)},
    {"proxy_redirect", IN_HTTP_SCOPES, TAKES(1, 2), .only = "off"},
    {"proxy_request_buffering", IN_HTTP_SCOPES, TAKES(1), .only = "off"},
    {"proxy_next_upstream", IN_HTTP_SCOPES, TAKES(1, MANY),
     FIELD(proxy, retry_on, parse_retry_causes)},
    {"proxy_next_upstream_tries", IN_HTTP_SCOPES, TAKES(1),
     FIELD(proxy, retry_tries, parse_count_or_off)},
    {"proxy_next_upstream_timeout", IN_HTTP_SCOPES, TAKES(1),
     FIELD(proxy, retry_timeout_ms, parse_time_or_off)},
    {"webtransport_pass", IN_LOCATION, TAKES(1), FIELD(webtransport_pass, url, parse_url)},
    {"webtransport_origins", IN_HTTP_SCOPES, TAKES(1, MANY), .repeats = true,
     FIELD(webtransport_access, origins, parse_strings)},
};
const struct topic proxy_topic = {rows, COUNT_OF(rows)};
