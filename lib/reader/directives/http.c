/* HTTP towards clients: limits, timeouts and added headers. */
#include "reader/directives/values.h"

/* The most that edge_limits_options.head_bytes takes. */
enum {
    LARGEST_HEAD = 32 << 20
};

SCOPE_SETTER(limits)
SCOPE_SETTER(timeouts)
SCOPE_SETTER(http)
SCOPE_SETTER(responses)
SCOPE_SETTER(trailers)
SCOPE_SETTER(body_file)

static bool parse_body_file(const struct use *use, const struct word *word, union value *value) {
    return parse_keyword(
        use, word,
        KEYWORDS({"on", EDGE_BODY_FILE_KEPT}, {"clean", EDGE_BODY_FILE_REMOVED}, {"off", EDGE_OFF}),
        &value->number);
}

static void apply_header_buffers(const struct use *use) {
    union value count;
    union value size;
    if (!parse_count(use, &use->arguments[0], &count) ||
        !parse_size(use, &use->arguments[1], &size))
        return;
    bool is_capped = size.number > LARGEST_HEAD / count.number;
    if (is_capped)
        warn(use, use->arguments, "a head can have 32m at most, so that is the limit");
    edge_set_limits(
        use->scope,
        EDGE_LIMITS(.origin = ORIGIN(&use->arguments[1]),
                    .head_bytes = is_capped ? LARGEST_HEAD : count.number * size.number,
                    .head_line_bytes = size.number < LARGEST_HEAD ? size.number : LARGEST_HEAD));
}

static bool parse_keepalive(const struct use *use, const struct word *word, union value *value) {
    if (use->count == 2 && parse_time_or_off(use, word + 1, value))
        warn(use, word + 1, "the second time is ignored: no Keep-Alive header is sent");
    return parse_time_or_off(use, word, value);
}

/* nginx serves a connection's first request even when the limit is zero. */
static bool parse_requests(const struct use *use, const struct word *word, union value *value) {
    value->number = 1;
    return equal(word->text, "0") || parse_count(use, word, value);
}

static bool parse_excluded_browsers(const struct use *use, const struct word *word,
                                    union value *value) {
    (void)word;
    bool is_valid = parse_keyword_bits(
        use, KEYWORDS({"none", 0}, {"msie6", EDGE_BROWSER_MSIE6}, {"safari", EDGE_BROWSER_SAFARI}),
        &value->number);
    value->number = value->number ? value->number : EDGE_OFF;
    return is_valid;
}

static bool parse_lingering(const struct use *use, const struct word *word, union value *value) {
    return parse_keyword(
        use, word, KEYWORDS({"on", EDGE_ON}, {"always", EDGE_LINGER_ALWAYS}, {"off", EDGE_OFF}),
        &value->number);
}

static bool parse_always(const struct use *use, edge_switch *successful_only) {
    *successful_only = EDGE_ON;
    return use->count == 2 ||
           parse_keyword(use, &use->arguments[2], KEYWORDS({"always", EDGE_OFF}), successful_only);
}

static void apply_add_header(const struct use *use) {
    const struct word *words = use->arguments;
    edge_header_options options =
        *EDGE_HEADER(.origin = ORIGIN(words), .name = words[0].text, .value = words[1].template);
    if (parse_always(use, &options.successful_only))
        edge_header_add(use->scope, &options);
}

static void apply_add_trailer(const struct use *use) {
    const struct word *words = use->arguments;
    edge_trailer_options options =
        *EDGE_TRAILER(.origin = ORIGIN(words), .name = words[0].text, .value = words[1].template);
    if (parse_always(use, &options.successful_only))
        edge_trailer_add(use->scope, &options);
}

static void apply_empty_gif(const struct use *use) {
    edge_serve_empty_gif(use->scope, EDGE_EMPTY_GIF(.origin = ORIGIN(&use->statement->name)));
}

static void apply_expires(const struct use *use) {
    const struct word *time = &use->arguments[use->count - 1];
    edge_switch from_modified = EDGE_OFF;
    if (use->count == 1 ||
        parse_keyword(use, use->arguments, KEYWORDS({"modified", EDGE_ON}), &from_modified))
        edge_set_responses(use->scope,
                           EDGE_RESPONSES(.origin = ORIGIN(time), .expires = time->template,
                                          .expires_from_modified = from_modified));
}

static bool parse_charset(const struct use *use, const struct word *word, union value *value) {
    value->string = "";
    return equal(word->text, "off") || parse_template(use, word, value);
}

static void apply_rate(const struct use *use) {
    const struct word *word = use->arguments;
    bool is_rate = equal(use->directive->name, "limit_rate");
    edge_responses_options options = *EDGE_RESPONSES(.origin = ORIGIN(word));
    union value size;
    if (strchr(word->template, '$'))
        *(is_rate ? &options.rate : &options.unpaced) = word->template;
    else if (parse_size_or_off(use, word, &size))
        *(is_rate ? &options.bytes_per_second : &options.unpaced_bytes) = size.number;
    edge_set_responses(use->scope, &options);
}

static void apply_charset_types(const struct use *use) {
    union value types;
    parse_strings(use, use->arguments, &types);
    edge_set_responses(use->scope, EDGE_RESPONSES(.charset_types = EDGE_LIST("text/html")));
    edge_set_responses(use->scope, EDGE_RESPONSES(.charset_types = types.list));
}

static bool parse_tokens(const struct use *use, const struct word *word, union value *value) {
    if (equal(word->text, "off"))
        value->string = "edge";
    else if (equal(word->text, "on") || equal(word->text, "build"))
        value->string = pool_format(&use->config->pool, "edge/%s", edge_version());
    else
        return parse_file_name(use, word, value);
    return true;
}

static const struct directive rows[] = {
    {"client_max_body_size", IN_HTTP_SCOPES, TAKES(1),
     FIELD(limits, body_bytes, parse_size_or_off)},
    {"client_body_in_file_only", IN_HTTP_SCOPES, TAKES(1), FIELD(body_file, mode, parse_body_file)},
    {"large_client_header_buffers", IN_SITES, TAKES(2), .apply = apply_header_buffers},
    {"client_header_buffer_size", IN_SITES, TAKES(1), FIELD(limits, head_extra_bytes, parse_size)},
    {"max_headers", IN_SITES, TAKES(1), FIELD(limits, head_fields, parse_count)},
    {"keepalive_requests", IN_HTTP_SCOPES, TAKES(1),
     FIELD(limits, requests_per_connection, parse_requests)},
    {"keepalive_timeout", IN_HTTP_SCOPES, TAKES(1, 2),
     FIELD(timeouts, keepalive_ms, parse_keepalive)},
    {"keepalive_time", IN_HTTP_SCOPES, TAKES(1), FIELD(timeouts, connection_ms, parse_time)},
    {"keepalive_disable", IN_HTTP_SCOPES, TAKES(1, 2),
     FIELD(timeouts, keepalive_excluded, parse_excluded_browsers)},
    {"lingering_close", IN_HTTP_SCOPES, TAKES(1), FIELD(timeouts, linger, parse_lingering)},
    {"lingering_time", IN_HTTP_SCOPES, TAKES(1), FIELD(timeouts, linger_ms, parse_time)},
    {"lingering_timeout", IN_HTTP_SCOPES, TAKES(1), FIELD(timeouts, linger_idle_ms, parse_time)},
    {"reset_timedout_connection", IN_HTTP_SCOPES, TAKES(1),
     FIELD(timeouts, reset_stalled, parse_switch)},
    {"client_header_timeout", IN_SITES, TAKES(1), FIELD(timeouts, head_ms, parse_time)},
    {"client_body_timeout", IN_HTTP_SCOPES, TAKES(1), FIELD(timeouts, body_ms, parse_time)},
    {"send_timeout", IN_HTTP_SCOPES, TAKES(1), FIELD(timeouts, send_ms, parse_time)},
    {"underscores_in_headers", IN_SITES, TAKES(1),
     FIELD(http, underscores_in_headers, parse_switch)},
    {"absolute_redirect", IN_HTTP_SCOPES, TAKES(1), FIELD(http, absolute_redirects, parse_switch)},
    {"ignore_invalid_headers", IN_SITES, TAKES(1),
     FIELD(http, unusual_header_names, parse_opposite)},
    {"port_in_redirect", IN_HTTP_SCOPES, TAKES(1), FIELD(http, port_in_redirects, parse_switch)},
    {"server_name_in_redirect", IN_HTTP_SCOPES, TAKES(1),
     FIELD(http, site_name_in_redirects, parse_switch)},
    {"add_header", IN_HTTP_SCOPES, TAKES(2, 3), .repeats = true, .apply = apply_add_header},
    {"add_header_inherit", IN_HTTP_SCOPES, TAKES(1),
     FIELD(responses, header_inheritance, parse_inheritance)},
    {"add_trailer", IN_HTTP_SCOPES, TAKES(2, 3), .repeats = true, .apply = apply_add_trailer},
    {"add_trailer_inherit", IN_HTTP_SCOPES, TAKES(1),
     FIELD(trailers, inheritance, parse_inheritance)},
    {"log_subrequest", IN_HTTP_SCOPES, TAKES(1), FIELD(responses, log_subrequests, parse_switch)},
    {"empty_gif", IN_LOCATION, TAKES(0), .apply = apply_empty_gif},
    {"expires", IN_HTTP_SCOPES, TAKES(1, 2), .apply = apply_expires},
    {"charset", IN_HTTP_SCOPES, TAKES(1), FIELD(responses, charset, parse_charset)},
    {"charset_types", IN_HTTP_SCOPES, TAKES(1, MANY), .repeats = true,
     .apply = apply_charset_types},
    {"server_tokens", IN_HTTP_SCOPES, TAKES(1), FIELD(responses, server_header, parse_tokens)},
    {"limit_rate", IN_HTTP_SCOPES, TAKES(1), .apply = apply_rate},
    {"limit_rate_after", IN_HTTP_SCOPES, TAKES(1), .apply = apply_rate},
    {"chunked_transfer_encoding", IN_HTTP_SCOPES, TAKES(1),
     FIELD(responses, chunked, parse_switch)},
    {"http2", IN_SITES, TAKES(1), FIELD(http, http2, parse_switch)},
    {"http2_max_concurrent_streams", IN_SITES, TAKES(1), FIELD(limits, http2_streams, parse_count)},
};
const struct topic http_topic = {rows, COUNT_OF(rows)};
