/* The reverse proxy, for requests and for WebTransport, and what other gateways share with it. */
#include "reader/directives/values.h"

const struct family families[FAMILY_COUNT] = {
    {"proxy", edge_set_proxy, edge_set_proxy_tls, .add_header = edge_proxy_header_add},
    {"fastcgi", edge_set_fastcgi_proxy, .pass = edge_fastcgi_pass,
     .add_param = edge_fastcgi_param_add},
    {"uwsgi", edge_set_uwsgi_proxy, edge_set_uwsgi_tls, .pass = edge_uwsgi_pass,
     .add_param = edge_uwsgi_param_add},
    {"scgi", edge_set_scgi_proxy, .pass = edge_scgi_pass, .add_param = edge_scgi_param_add},
    {"grpc", edge_set_grpc_proxy, edge_set_grpc_tls, .add_header = edge_grpc_header_add},
};

/* A directive with no family's prefix, such as client_body_temp_path, is for all of them. */
static void configure(const struct use *use, const edge_proxy_options *options) {
    for (const struct family *family = families; family < families + FAMILY_COUNT; family++)
        if (!use->directive->family || use->directive->family == family)
            family->configure(use->scope, options);
    tell_cache_of_gateway(use, options);
}

SETTER(proxy, configure, use)
SCOPE_SETTER(spool)
SCOPE_SETTER(webtransport_access)
SETTER(proxy_pass, edge_proxy_pass, use->scope)
SETTER(grpc_pass, edge_grpc_pass, use->scope)
SETTER(webtransport_pass, edge_webtransport_pass, use->scope)

static void apply_set_header(const struct use *use) {
    const struct word *words = use->arguments;
    use->directive->family->add_header(use->scope, EDGE_PROXY_HEADER(.origin = ORIGIN(words),
                                                                     .name = words[0].text,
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
    (void)first;
    return parse_keyword_bits(use, causes, &value->number);
}

/* An upstream that needs HTTP/1.0 can only mind chunked bodies, so "1.0" turns those off. */
static void apply_http_version(const struct use *use) {
    int64_t version;
    if (parse_keyword(use, use->arguments, KEYWORDS({"1.0", 0}, {"1.1", 1}, {"2", 2}, {"3", 3}),
                      &version))
        configure(use, EDGE_PROXY(.origin = ORIGIN(use->arguments),
                                  .http_version = version ? version : 1,
                                  .chunk_requests = version ? EDGE_ON : EDGE_OFF));
}

static void apply_bind(const struct use *use) {
    const struct word *words = use->arguments;
    if (use->count == 2 && !equal(words[1].text, "transparent"))
        refuse_value(use, &words[1], "\"transparent\"");
    if (use->count == 2)
        config_tell(use->config, SETTING(use->arguments, .kind = EDGE_SETTING_TRANSPARENT_BIND));
    configure(use, EDGE_PROXY(.origin = ORIGIN(words),
                              .bind = equal(words->text, "off") ? "" : words->template,
                              .bind_transparent = use->count == 2 ? EDGE_ON : EDGE_OFF));
}

static void apply_early_hints(const struct use *use) {
    for (const struct word *word = use->arguments; word < use->arguments + use->count; word++)
        configure(use,
                  EDGE_PROXY(.origin = ORIGIN(word), .early_hints = EDGE_LIST(word->template)));
}

/* nginx spreads its files over subfolders by the numbers after the path. Ours have no names. */
static bool parse_temp_path(const struct use *use, const struct word *first, union value *value) {
    for (const struct word *level = first + 1; level < first + use->count; level++)
        if (!parse_count(use, level, value))
            return false;
    return parse_file_name(use, first, value);
}

static bool parse_buffers(const struct use *use, const struct word *first, union value *value) {
    union value count;
    if (!parse_count(use, first, &count) || !parse_size(use, first + 1, value))
        return false;
    if (value->number > INT64_MAX / count.number)
        return refuse(use, first, "the buffers come to more than can be counted");
    value->number *= count.number;
    return true;
}

static bool parse_ignored(const struct use *use, const struct word *first, union value *value) {
    static const struct keyword names[] = {
        {"X-Accel-Redirect", 0},
        {"X-Accel-Limit-Rate", 0},
        {"X-Accel-Buffering", 0},
        {"X-Accel-Charset", 0},
        {"X-Accel-Expires", 0},
        {"Expires", 0},
        {"Cache-Control", 0},
        {"Set-Cookie", 0},
        {"Vary", 0},
        {NULL, 0},
    };
    return parse_keyword_bits(use, names, &value->number) && parse_strings(use, first, value);
}

/* The arguments after the first, with blanks between them. */
static const char *join_replacement(const struct use *use) {
    struct builder joined = {.pool = &use->config->pool};
    for (size_t i = 1; i < use->count; i++) {
        builder_add_string(&joined, i > 1 ? " " : "");
        builder_add_string(&joined, use->arguments[i].template);
    }
    return builder_string(&joined);
}

static void add_edit(const struct use *use, int64_t part) {
    const struct word *words = use->arguments;
    edge_proxy_edit_options edit = *EDGE_PROXY_EDIT(.origin = ORIGIN(words), .part = part);
    if (use->count > 1) {
        const char *caseless = after_prefix(words[0].text, "~*");
        edit.regex = caseless ? caseless : after_prefix(words[0].text, "~");
        edit.caseless = caseless ? EDGE_ON : 0;
        edit.text = edit.regex ? NULL : words[0].template;
        edit.replacement = join_replacement(use);
    } else if (equal(words[0].text, "off")) {
        edit.action = EDGE_EDIT_NOTHING;
    } else if (equal(words[0].text, "default") && part == EDGE_PART_REDIRECT) {
        edit.action = EDGE_EDIT_UNMAP;
    } else {
        refuse_value(use, words, "a text and its replacement, or off");
        return;
    }
    edge_proxy_edit_add(use->scope, &edit);
}

static void apply_redirect(const struct use *use) {
    add_edit(use, EDGE_PART_REDIRECT);
}

static void apply_cookie_path(const struct use *use) {
    add_edit(use, EDGE_PART_COOKIE_PATH);
}

static void apply_cookie_domain(const struct use *use) {
    add_edit(use, EDGE_PART_COOKIE_DOMAIN);
}

static void apply_cookie_flags(const struct use *use) {
    add_edit(use, EDGE_PART_COOKIE_FLAGS);
}

static const struct directive rows[] = {
    {"proxy_pass", IN_LOCATION, TAKES(1), FIELD(proxy_pass, url, parse_template)},
    {"grpc_pass", IN_LOCATION, TAKES(1), FIELD(grpc_pass, address, parse_template)},
    {"*_set_header", IN_HTTP_SCOPES, TAKES(2), .repeats = true, .apply = apply_set_header,
     .families = FOR_PROXY | FOR_GRPC},
    {"*_set_body", IN_HTTP_SCOPES, TAKES(1), FIELD(proxy, body, parse_template),
     .families = FOR_PROXY},
    {"*_pass_trailers", IN_HTTP_SCOPES, TAKES(1), FIELD(proxy, pass_trailers, parse_switch),
     .families = FOR_PROXY},
    {"early_hints", IN_HTTP_SCOPES, TAKES(1, MANY), .repeats = true, .apply = apply_early_hints},
    {"*_bind", IN_HTTP_SCOPES, TAKES(1, 2), .apply = apply_bind, .families = FOR_ALL_GATEWAYS},
    {"*_socket_keepalive", IN_HTTP_SCOPES, TAKES(1), FIELD(proxy, socket_keepalive, parse_switch),
     .families = FOR_ALL_GATEWAYS},
    {"*_limit_rate", IN_HTTP_SCOPES, TAKES(1), FIELD(proxy, rate, parse_template),
     .families = FOR_GATEWAYS},
    {"*_connect_timeout", IN_HTTP_SCOPES, TAKES(1), FIELD(proxy, connect_timeout_ms, parse_time),
     .families = FOR_ALL_GATEWAYS},
    {"*_pass_request_body", IN_HTTP_SCOPES, TAKES(1), FIELD(proxy, pass_request_body, parse_switch),
     .families = FOR_GATEWAYS},
    {"*_send_timeout", IN_HTTP_SCOPES, TAKES(1), FIELD(proxy, send_timeout_ms, parse_time),
     .families = FOR_ALL_GATEWAYS},
    {"*_read_timeout", IN_HTTP_SCOPES, TAKES(1), FIELD(proxy, read_timeout_ms, parse_time),
     .families = FOR_ALL_GATEWAYS},
    {"proxy_redirect", IN_HTTP_SCOPES, TAKES(1, 2), .repeats = true, .apply = apply_redirect},
    {"proxy_cookie_path", IN_HTTP_SCOPES, TAKES(1, 2), .repeats = true, .apply = apply_cookie_path},
    {"proxy_cookie_domain", IN_HTTP_SCOPES, TAKES(1, 2), .repeats = true,
     .apply = apply_cookie_domain},
    {"proxy_cookie_flags", IN_HTTP_SCOPES, TAKES(1, 4), .repeats = true,
     .apply = apply_cookie_flags},
    {"*_hide_header", IN_HTTP_SCOPES, TAKES(1), .repeats = true,
     FIELD(proxy, hidden_headers, parse_strings), .families = FOR_ALL_GATEWAYS},
    {"*_pass_header", IN_HTTP_SCOPES, TAKES(1), .repeats = true,
     FIELD(proxy, passed_headers, parse_strings), .families = FOR_ALL_GATEWAYS},
    {"*_ignore_headers", IN_HTTP_SCOPES, TAKES(1, MANY), .repeats = true,
     FIELD(proxy, ignored_headers, parse_ignored), .families = FOR_ALL_GATEWAYS},
    {"*_set_header_inherit", IN_HTTP_SCOPES, TAKES(1),
     FIELD(proxy, header_inheritance, parse_inheritance), .families = FOR_PROXY | FOR_GRPC},
    {"*_method", IN_HTTP_SCOPES, TAKES(1), FIELD(proxy, method, parse_template),
     .families = FOR_PROXY},
    {"*_pass_request_headers", IN_HTTP_SCOPES, TAKES(1),
     FIELD(proxy, pass_request_headers, parse_switch), .families = FOR_GATEWAYS},
    {"*_http_version", IN_HTTP_SCOPES, TAKES(1), .apply = apply_http_version,
     .families = FOR_PROXY},
    {"*_request_buffering", IN_HTTP_SCOPES, TAKES(1), FIELD(proxy, collect_body, parse_switch),
     .families = FOR_GATEWAYS},
    {"*_request_buffering_limit", IN_HTTP_SCOPES, TAKES(1),
     FIELD(proxy, collected_bytes, parse_size_or_off), .families = FOR_GATEWAYS},
    {"client_body_buffer_size", IN_HTTP_SCOPES, TAKES(1),
     FIELD(proxy, request_memory_bytes, parse_size_or_one)},
    {"client_body_temp_path", IN_HTTP_SCOPES, TAKES(1, 4),
     FIELD(proxy, request_temp_path, parse_temp_path)},
    {"*_buffering", IN_HTTP_SCOPES, TAKES(1), FIELD(proxy, buffer_response, parse_switch),
     .families = FOR_GATEWAYS},
    {"*_buffers", IN_HTTP_SCOPES, TAKES(2), FIELD(proxy, response_memory_bytes, parse_buffers),
     .families = FOR_GATEWAYS},
    {"*_buffer_size", IN_HTTP_SCOPES, TAKES(1),
     FIELD(proxy, response_head_bytes, parse_size_or_one), .families = FOR_ALL_GATEWAYS},
    {"*_max_temp_file_size", IN_HTTP_SCOPES, TAKES(1),
     FIELD(proxy, response_file_bytes, parse_size_or_off), .families = FOR_GATEWAYS},
    {"*_temp_path", IN_HTTP_SCOPES, TAKES(1, 4), FIELD(proxy, response_temp_path, parse_temp_path),
     .families = FOR_GATEWAYS},
    {"*_ignore_client_abort", IN_HTTP_SCOPES, TAKES(1),
     FIELD(proxy, ignore_client_abort, parse_switch), .families = FOR_GATEWAYS},
    {"spool_memory_limit", IN_HTTP, TAKES(1), FIELD(spool, memory_bytes, parse_size)},
    {"spool_disk_limit", IN_HTTP, TAKES(1), FIELD(spool, disk_bytes, parse_size)},
    {"spool_file_limit", IN_HTTP, TAKES(1), FIELD(spool, files, parse_count)},
    {"*_next_upstream", IN_HTTP_SCOPES, TAKES(1, MANY), FIELD(proxy, retry_on, parse_retry_causes),
     .families = FOR_ALL_GATEWAYS},
    {"*_next_upstream_tries", IN_HTTP_SCOPES, TAKES(1),
     FIELD(proxy, retry_tries, parse_count_or_off), .families = FOR_ALL_GATEWAYS},
    {"*_next_upstream_timeout", IN_HTTP_SCOPES, TAKES(1),
     FIELD(proxy, retry_timeout_ms, parse_time_or_off), .families = FOR_ALL_GATEWAYS},
    {"*_intercept_errors", IN_HTTP_SCOPES, TAKES(1), FIELD(proxy, intercept_errors, parse_switch),
     .families = FOR_ALL_GATEWAYS},
    {"webtransport_pass", IN_LOCATION, TAKES(1), FIELD(webtransport_pass, url, parse_template)},
    {"webtransport_origins", IN_HTTP_SCOPES, TAKES(1, MANY), .repeats = true,
     FIELD(webtransport_access, origins, parse_strings)},
};
const struct topic proxy_topic = {rows, COUNT_OF(rows)};
