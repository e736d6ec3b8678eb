/* The ranges of the settings that every upstream protocol has. */
#include "gateway/settings.h"

#include "config/header_rules.h"
#include "http/field.h"

enum {
    EVERY_RETRY_CAUSE = 2 * EDGE_RETRY_NON_IDEMPOTENT - 1
};

static bool check_names(const char *const *names, struct problem *problem) {
    for (; names && *names; names++)
        if (!field_name_is_valid(text_of(*names)))
            return problem_set(problem, "\"%s\" is not a header name", *names);
    return true;
}

bool gateway_parse_source(struct text written, struct address *source) {
    *source = (struct address){.family = ADDRESS_NONE};
    return !written.length || address_parse_ip(written, source) || address_parse(written, source);
}

bool gateway_check_settings(const edge_proxy_options *options, struct problem *problem) {
    struct text bind = text_of(options->bind);
    struct text rate = text_of(options->rate);
    struct address source;
    uint64_t size;
    if (!text_contains(bind, '$') && !gateway_parse_source(bind, &source))
        return problem_set(problem, "\"%s\" is not an IP address to connect from", bind.data);
    if (rate.data && !text_contains(rate, '$') && !text_to_size(rate, &size))
        return problem_set(problem, "\"%s\" is not a rate such as 512k", rate.data);
    return check_names(options->hidden_headers, problem) &&
           check_names(options->passed_headers, problem) &&
           check_names(options->ignored_headers, problem);
}

#define OPTIONS_TYPE edge_proxy_options
const struct option gateway_options[] = {
    OPTION(method, STRING),
    OPTION(hidden_headers, LIST),
    OPTION(passed_headers, LIST),
    OPTION(ignored_headers, LIST),
    OPTION_MILLISECONDS(connect_timeout_ms, NUMBER),
    OPTION_MILLISECONDS(send_timeout_ms, NUMBER),
    OPTION_MILLISECONDS(read_timeout_ms, NUMBER),
    OPTION(preserve_host, SWITCH),
    OPTION_RANGE(retry_on, NUMBER_OR_OFF, 1, EVERY_RETRY_CAUSE),
    OPTION_RANGE(retry_tries, NUMBER_OR_OFF, 1, 1000),
    OPTION_MILLISECONDS(retry_timeout_ms, NUMBER_OR_OFF),
    OPTION(pass_request_body, SWITCH),
    OPTION(pass_request_headers, SWITCH),
    OPTION(collect_body, SWITCH),
    OPTION_RANGE(collected_bytes, NUMBER_OR_OFF, 1, INT64_MAX),
    OPTION(unmap_redirects, SWITCH),
    OPTION_RANGE(header_inheritance, NUMBER, EDGE_INHERIT_UNLESS_OWN, EDGE_INHERIT_NONE),
    OPTION(request_temp_path, STRING),
    OPTION(response_temp_path, STRING),
    OPTION_RANGE(request_memory_bytes, NUMBER, 1, INT64_MAX),
    OPTION(chunk_requests, SWITCH),
    OPTION(buffer_response, SWITCH),
    OPTION_RANGE(response_memory_bytes, NUMBER, 1, INT64_MAX),
    OPTION_RANGE(response_file_bytes, NUMBER_OR_OFF, 1, INT64_MAX),
    OPTION_RANGE(response_head_bytes, NUMBER, 1, INT64_MAX),
    OPTION(ignore_client_abort, SWITCH),
    OPTION(intercept_errors, SWITCH),
    OPTION_RANGE(http_version, NUMBER, 1, 3),
    OPTION(pass_trailers, SWITCH),
    OPTION(socket_keepalive, SWITCH),
    OPTION(bind_transparent, SWITCH),
    OPTION(bind, STRING),
    OPTION(body, STRING),
    OPTION(rate, STRING),
    OPTION(early_hints, LIST),
};
#undef OPTIONS_TYPE
_Static_assert(COUNT_OF(gateway_options) == GATEWAY_OPTION_COUNT, "the count is out of date");

bool gateway_check_header(const void *given, struct problem *problem) {
    const edge_proxy_header_options *options = given;
    return header_rule_check(options->name, options->value, problem);
}

#define OPTIONS_TYPE edge_proxy_header_options
const struct option gateway_header_options[] = {OPTION(name, STRING), OPTION(value, STRING)};
#undef OPTIONS_TYPE
