/* The ranges and defaults of the settings that the core shares with modules. */
#include "config/topics.h"

#include "base/cursor.h"
#include "config/draft.h"
#include "http/expiry.h"
#include "http/message.h"
#include "http/uri.h"

static bool check_responses(const void *given, struct problem *problem) {
    const edge_responses_options *options = given;
    struct text expires = text_of(options->expires);
    struct expiry expiry;
    if (!check_module(MODULE_HEADERS, expires.data || text_of(options->charset).length, problem) ||
        !check_module(MODULE_LIMIT_RATE, options->bytes_per_second > 0 || options->rate, problem))
        return false;
    if (expires.data && !text_contains(expires, '$') &&
        !expiry_parse(expires, options->expires_from_modified == EDGE_ON, &expiry))
        return problem_set(problem,
                           "\"%s\" is not an expiry such as 1h30m, -1, @15h, epoch, max or off",
                           expires.data);
    if (!field_value_is_valid(text_of(options->server_header)))
        return problem_set(problem, "the value of Server has a line break or a control character");
    struct text charset = text_of(options->charset);
    return charset.length == 0 || text_contains(charset, '$') || field_name_is_valid(charset) ||
           problem_set(problem, "\"%s\" is not a charset such as utf-8", charset.data);
}

#define OPTIONS_TYPE edge_responses_options
static const struct option responses_options[] = {
    OPTION(expires, STRING),
    OPTION(server_header, STRING),
    OPTION(charset, STRING),
    OPTION(charset_types, LIST),
    OPTION(rate, STRING),
    OPTION(unpaced, STRING),
    OPTION(expires_from_modified, SWITCH),
    OPTION_RANGE(bytes_per_second, NUMBER_OR_OFF, 1, INT64_C(1) << 40),
    OPTION_RANGE(unpaced_bytes, NUMBER_OR_OFF, 1, INT64_MAX),
    OPTION(chunked, SWITCH),
    OPTION(log_subrequests, SWITCH),
    OPTION_RANGE(header_inheritance, NUMBER, EDGE_INHERIT_UNLESS_OWN, EDGE_INHERIT_NONE),
};
const struct schema responses_schema = {
    SCHEMA(edge_set_responses, SCOPES_HTTP, responses_options),
    .check = check_responses,
    .defaults =
        EDGE_RESPONSES(.server_header = "edge", .charset = "",
                       .charset_types = EDGE_LIST("text/html", "text/xml", "text/plain",
                                                  "text/vnd.wap.wml", "text/javascript",
                                                  "application/javascript", "application/rss+xml"),
                       .bytes_per_second = EDGE_OFF, .unpaced_bytes = EDGE_OFF),
};
#undef OPTIONS_TYPE

static bool check_access(const void *given, struct problem *problem) {
    const edge_access_options *options = given;
    return check_module(MODULE_ACCESS, options->require_client_cert == EDGE_ON, problem);
}

#define OPTIONS_TYPE edge_access_options
static const struct option access_options[] = {
    OPTION(satisfy_any, SWITCH),
    OPTION(require_client_cert, SWITCH),
    OPTION_RANGE(rate_status, NUMBER, 400, 599),
    OPTION_RANGE(rate_log_level, NUMBER, EDGE_LOG_ERROR, EDGE_LOG_DEBUG),
    OPTION(rate_dry_run, SWITCH),
    OPTION_RANGE(concurrency_status, NUMBER, 400, 599),
    OPTION_RANGE(concurrency_log_level, NUMBER, EDGE_LOG_ERROR, EDGE_LOG_DEBUG),
    OPTION(concurrency_dry_run, SWITCH),
};
const struct schema access_schema = {
    SCHEMA(edge_set_access, SCOPES_HTTP | SCOPES_RELAY, access_options),
    .check = check_access,
    .guard_role = SETS_GUARD,
    .defaults = EDGE_ACCESS(.rate_status = 429, .rate_log_level = EDGE_LOG_INFO,
                            .concurrency_status = 503, .concurrency_log_level = EDGE_LOG_INFO),
};
#undef OPTIONS_TYPE

/* An origin must be written as a browser sends it, or it could never match. */
static bool is_origin(struct text origin) {
    struct cursor cursor = cursor_of(origin);
    bool secure = cursor_accept_text(&cursor, TEXT("https://"));
    struct text host;
    return (secure || cursor_accept_text(&cursor, TEXT("http://"))) && cursor.rest.length &&
           uri_parse_host(cursor.rest, &host) && !text_contains(host, '*') &&
           !text_ends_with(origin, secure ? TEXT(":443") : TEXT(":80"));
}

static bool check_webtransport(const void *given, struct problem *problem) {
    const edge_webtransport_access_options *options = given;
    for (const char *const *entry = options->origins; entry && *entry; entry++) {
        struct text origin = text_of(*entry);
        if (!is_origin(origin) && !text_equal(origin, TEXT("*")) &&
            !text_equal(origin, TEXT("none")))
            return problem_set(problem,
                               "\"%s\" is not \"*\", \"none\" or an origin such as "
                               "https://game.example, with no path, wildcard or default port",
                               *entry);
    }
    return true;
}

#define OPTIONS_TYPE edge_webtransport_access_options
static const struct option webtransport_options[] = {OPTION(origins, LIST),
                                                     OPTION(reserved, RESERVED)};
const struct schema webtransport_access_schema = {
    SCHEMA(edge_set_webtransport_access, SCOPES_HTTP, webtransport_options),
    .check = check_webtransport,
    .defaults = EDGE_WEBTRANSPORT_ACCESS(.origins = EDGE_LIST("*")),
};
#undef OPTIONS_TYPE

#define OPTIONS_TYPE edge_spool_options
static const struct option spool_options[] = {
    OPTION_RANGE(memory_bytes, NUMBER, 1, INT64_MAX),
    OPTION_RANGE(disk_bytes, NUMBER, 1, INT64_MAX),
    OPTION_RANGE(files, NUMBER, 1, INT32_MAX),
};
/* The defaults depend on the machine, so they stay zero until the server starts. */
const struct schema spool_schema = {
    SCHEMA(edge_set_spool, SCOPE_SERVER, spool_options),
    .defaults = EDGE_SPOOL(.files = 0),
};
#undef OPTIONS_TYPE

SCOPE_CALL(edge_set_responses, edge_responses_options, responses_schema)
SCOPE_CALL(edge_set_access, edge_access_options, access_schema)
SCOPE_CALL(edge_set_webtransport_access, edge_webtransport_access_options,
           webtransport_access_schema)
SCOPE_CALL(edge_set_spool, edge_spool_options, spool_schema)
