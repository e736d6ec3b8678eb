/* HTTP towards clients: limits, timeouts and added headers. */
#include "directives/values.h"

/* The most that edge_limits_options.head_bytes takes. */
enum {
    LARGEST_HEAD = 1 << 20
};

SCOPE_SETTER(limits)
SCOPE_SETTER(timeouts)
SCOPE_SETTER(http)

static void apply_header_buffers(const struct use *use) {
    union value count;
    union value size;
    if (!parse_count(use, &use->arguments[0], &count) ||
        !parse_size(use, &use->arguments[1], &size))
        return;
    if (size.number > LARGEST_HEAD / count.number)
        refuse(use, use->arguments, "the buffers can come to 1m at most");
    else
        edge_set_limits(use->scope, EDGE_LIMITS(.origin = ORIGIN(&use->arguments[1]),
                                                .head_bytes = count.number * size.number,
                                                .head_line_bytes = size.number));
}

static bool parse_keepalive(const struct use *use, const struct word *word, union value *value) {
    if (use->count == 2)
        return refuse(use, word + 1, "a second time, for a Keep-Alive header, is not supported");
    return parse_time_or_off(use, word, value);
}

/* nginx serves a connection's first request even when the limit is zero. */
static bool parse_requests(const struct use *use, const struct word *word, union value *value) {
    value->number = 1;
    return equal(word->text, "0") || parse_count(use, word, value);
}

static void apply_add_header(const struct use *use) {
    static const struct keyword flags[] = {{"always", EDGE_OFF}, {NULL, 0}};
    const struct word *words = use->arguments;
    edge_switch successful_only = EDGE_ON;
    if (use->count == 2 || parse_keyword(use, &words[2], flags, &successful_only))
        edge_header_add(use->scope, EDGE_HEADER(.origin = ORIGIN(words), .name = words[0].text,
                                                .value = words[1].template,
                                                .successful_only = successful_only));
}

static const struct directive rows[] = {
    {"client_max_body_size", IN_HTTP_SCOPES, TAKES(1),
     FIELD(limits, body_bytes, parse_size_or_off)},
    {"large_client_header_buffers", IN_SITES, TAKES(2), .apply = apply_header_buffers},
    {"max_headers", IN_SITES, TAKES(1), FIELD(limits, head_fields, parse_count)},
    {"keepalive_requests", IN_HTTP_SCOPES, TAKES(1),
     FIELD(limits, requests_per_connection, parse_requests)},
    {"keepalive_timeout", IN_HTTP_SCOPES, TAKES(1, 2),
     FIELD(timeouts, keepalive_ms, parse_keepalive)},
    {"client_header_timeout", IN_SITES, TAKES(1), FIELD(timeouts, head_ms, parse_time)},
    {"client_body_timeout", IN_HTTP_SCOPES, TAKES(1), FIELD(timeouts, body_ms, parse_time)},
    {"send_timeout", IN_HTTP_SCOPES, TAKES(1), FIELD(timeouts, send_ms, parse_time)},
    {"underscores_in_headers", IN_SITES, TAKES(1),
     FIELD(http, underscores_in_headers, parse_switch)},
    {"absolute_redirect", IN_HTTP_SCOPES, TAKES(1), FIELD(http, absolute_redirects, parse_switch)},
    {"add_header", IN_HTTP_SCOPES, TAKES(2, 3), .repeats = true, .apply = apply_add_header},
    {"http2", IN_SITES, TAKES(1), FIELD(http, http2, parse_switch)},
    {"http2_max_concurrent_streams", IN_SITES, TAKES(1), FIELD(limits, http2_streams, parse_count)},
};
const struct topic http_topic = {rows, COUNT_OF(rows)};
