/* Access control, client limits and trusted proxies. */
#include "reader/directives/values.h"

/* nginx uses this much for a key, so a zone of a given size remembers as many keys here. */
enum {
    BYTES_PER_KEY = 64,
    MINUTE_MS = 60000
};

SCOPE_SETTER(access)
SCOPE_SETTER(real_ip)
SETTER(server, edge_server_configure, use->config->server)

static void apply_ip_rule(const struct use *use) {
    edge_ip_rule_options options = *EDGE_IP_RULE(.origin = ORIGIN(use->arguments));
    *(equal(use->directive->name, "allow") ? &options.allow : &options.deny) = use->arguments->text;
    edge_ip_rule_add(use->scope, &options);
}

static bool parse_satisfy(const struct use *use, const struct word *word, union value *value) {
    return parse_keyword(use, word, KEYWORDS({"all", EDGE_OFF}, {"any", EDGE_ON}), &value->number);
}

static bool parse_log_level(const struct use *use, const struct word *word, union value *value) {
    return parse_keyword(use, word,
                         KEYWORDS({"info", EDGE_LOG_INFO}, {"notice", EDGE_LOG_INFO},
                                  {"warn", EDGE_LOG_WARNING}, {"error", EDGE_LOG_ERROR}),
                         &value->number);
}

static edge_switch unless_off(const struct word *word) {
    return equal(word->text, "off") ? EDGE_OFF : EDGE_ON;
}

static void apply_auth_basic(const struct use *use) {
    const struct word *word = use->arguments;
    edge_basic_auth(use->scope, EDGE_BASIC_AUTH(.origin = ORIGIN(word), .realm = word->template,
                                                .enabled = unless_off(word)));
}

static void apply_user_file(const struct use *use) {
    const struct word *word = use->arguments;
    edge_set_users(use->scope, EDGE_USERS(.origin = ORIGIN(word), .file = word->template,
                                          .file_is_template = EDGE_ON));
}

static void apply_auth_request(const struct use *use) {
    const struct word *word = use->arguments;
    edge_auth_request(use->scope, EDGE_AUTH_REQUEST(.origin = ORIGIN(word), .uri = word->text,
                                                    .enabled = unless_off(word)));
}

static void apply_auth_request_set(const struct use *use) {
    const struct word *words = use->arguments;
    const char *name = after_prefix(words[0].text, "$");
    if (name)
        edge_auth_variable_add(use->scope, EDGE_AUTH_VARIABLE(.origin = ORIGIN(words), .name = name,
                                                              .value = words[1].template));
    else
        refuse_value(use, words, "a variable such as $user");
}

static bool read_rate(const struct use *use, const struct word *word, int64_t *rate,
                      int64_t *period_ms) {
    size_t digits = strspn(word->text, "0123456789");
    const char *unit = word->text + digits;
    *period_ms = equal(unit, "r/m") ? MINUTE_MS : 0;
    return (read_number(pool_copy(&use->config->pool, word->text, digits), rate) && *rate > 0 &&
            (!unit[0] || equal(unit, "r/s") || *period_ms)) ||
           refuse_value(use, word, "a rate such as 10r/s or 30r/m");
}

static bool read_zone(const struct use *use, const struct word *word, edge_zone_options *options) {
    size_t length = strcspn(word->text, ":");
    if (!length || !word->text[length])
        return refuse_value(use, word, "zone=NAME:SIZE");
    struct word size = {word->text + length + 1, word->text + length + 1, word->position};
    union value bytes;
    if (!parse_size(use, &size, &bytes))
        return false;
    options->name = pool_copy(&use->config->pool, word->text, length);
    options->keys = (bytes.number - 1) / BYTES_PER_KEY + 1;
    return true;
}

static void apply_zone(const struct use *use) {
    bool for_rate = equal(use->directive->name, "limit_req_zone");
    bool has_flag = use->count == use->directive->most;
    edge_zone_options options =
        *EDGE_ZONE(.origin = ORIGIN(use->arguments), .for_relays = in_stream(use));
    bool valid = true;
    for (const struct word *word = use->arguments; valid && word < use->arguments + use->count;
         word++) {
        struct word rest;
        if (split_parameter(word, "zone=", &rest))
            valid = read_zone(use, &rest, &options);
        else if (for_rate && split_parameter(word, "rate=", &rest))
            valid = read_rate(use, &rest, &options.rate, &options.period_ms);
        else if (has_flag && !options.sync && equal(word->text, "sync"))
            options.sync = EDGE_ON;
        else if (!options.key)
            options.key = word->template;
        else
            valid = refuse_value(use, word, for_rate ? "zone=, rate= or sync" : "zone= or sync");
    }
    if (valid && (!options.key || !options.name || (for_rate && !options.rate)))
        refuse(use, use->arguments, "\"%s\" takes KEY zone=NAME:SIZE%s", use->directive->name,
               for_rate ? " rate=RATE" : "");
    else if (valid)
        edge_zone_add(use->config->server, &options);
}

static bool read_limit_parameter(const struct use *use, const struct word *word,
                                 edge_rate_limit_options *options) {
    struct word rest;
    if (split_parameter(word, "rate=", &rest))
        return read_rate(use, &rest, &options->rate, &options->period_ms);
    if (split_parameter(word, "burst=", &rest))
        return read_number(rest.text, &options->burst) || refuse_value(use, word, "burst=NUMBER");
    if (split_parameter(word, "delay=", &rest))
        return read_number(rest.text, &options->undelayed) ||
               refuse_value(use, word, "delay=NUMBER");
    if (split_parameter(word, "zone=", &rest))
        options->zone = rest.text;
    else if (equal(word->text, "nodelay"))
        options->delay = EDGE_OFF;
    else
        return refuse_value(use, word, "zone=, rate=, burst=, delay= or nodelay");
    return true;
}

static void apply_limit_req(const struct use *use) {
    edge_rate_limit_options options =
        *EDGE_RATE_LIMIT(.origin = ORIGIN(use->arguments), .delay = EDGE_ON);
    for (size_t i = 0; i < use->count; i++)
        if (!read_limit_parameter(use, &use->arguments[i], &options))
            return;
    if (options.delay == EDGE_OFF && options.undelayed)
        refuse(use, use->arguments, "\"limit_req\" takes delay= or nodelay, not both");
    else
        edge_rate_limit_add(use->scope, &options);
}

static void apply_limit_conn(const struct use *use) {
    const struct word *words = use->arguments;
    union value most;
    if (parse_count(use, &words[1], &most))
        edge_concurrency_limit_add(use->scope, EDGE_CONCURRENCY_LIMIT(.origin = ORIGIN(words),
                                                                      .zone = words[0].text,
                                                                      .requests = most.number));
}

static void apply_real_ip_header(const struct use *use) {
    const struct word *word = use->arguments;
    edge_switch is_header = equal(word->text, "proxy_protocol") ? EDGE_OFF : EDGE_ON;
    edge_set_real_ip(use->scope, EDGE_REAL_IP(.origin = ORIGIN(word), .header = word->text,
                                              .use_header = is_header));
}

static const struct directive rows[] = {
    {"allow", IN_HTTP_SCOPES, TAKES(1), .repeats = true, .apply = apply_ip_rule},
    {"deny", IN_HTTP_SCOPES, TAKES(1), .repeats = true, .apply = apply_ip_rule},
    {"satisfy", IN_HTTP_SCOPES, TAKES(1), FIELD(access, satisfy_any, parse_satisfy)},
    {"require_client_cert", IN_HTTP_SCOPES, TAKES(1),
     FIELD(access, require_client_cert, parse_switch)},
    {"auth_basic", IN_HTTP_SCOPES, TAKES(1), .apply = apply_auth_basic},
    {"auth_basic_user_file", IN_HTTP_SCOPES, TAKES(1), .apply = apply_user_file},
    {"auth_request", IN_HTTP_SCOPES, TAKES(1), .apply = apply_auth_request},
    {"auth_request_set", IN_HTTP_SCOPES, TAKES(2), .repeats = true,
     .apply = apply_auth_request_set},

    {"limit_req_zone", IN_HTTP, TAKES(3, 4), .repeats = true, .apply = apply_zone},
    {"limit_req", IN_HTTP_SCOPES, TAKES(1, 3), .repeats = true, .apply = apply_limit_req},
    {"limit_req_status", IN_HTTP_SCOPES, TAKES(1), FIELD(access, rate_status, parse_count)},
    {"limit_req_log_level", IN_HTTP_SCOPES, TAKES(1),
     FIELD(access, rate_log_level, parse_log_level)},
    {"limit_req_dry_run", IN_HTTP_SCOPES, TAKES(1), FIELD(access, rate_dry_run, parse_switch)},
    {"limit_conn_zone", IN_HTTP, TAKES(2, 3), .repeats = true, .apply = apply_zone},
    {"limit_conn", IN_HTTP_SCOPES, TAKES(2), .repeats = true, .apply = apply_limit_conn},
    {"limit_conn_status", IN_HTTP_SCOPES, TAKES(1), FIELD(access, concurrency_status, parse_count)},
    {"limit_conn_log_level", IN_HTTP_SCOPES, TAKES(1),
     FIELD(access, concurrency_log_level, parse_log_level)},
    {"limit_conn_dry_run", IN_HTTP_SCOPES, TAKES(1),
     FIELD(access, concurrency_dry_run, parse_switch)},
    {"max_connections_per_ip", IN_MAIN | IN_EVENTS | IN_HTTP, TAKES(1),
     FIELD(server, connections_per_address, parse_count)},
    {"max_tracked_clients", IN_MAIN | IN_EVENTS | IN_HTTP, TAKES(1),
     FIELD(server, tracked_clients, parse_count)},

    {"set_real_ip_from", IN_HTTP_SCOPES, TAKES(1), .repeats = true,
     FIELD(real_ip, trusted, parse_strings)},
    {"real_ip_header", IN_HTTP_SCOPES, TAKES(1), .apply = apply_real_ip_header},
    {"real_ip_recursive", IN_HTTP_SCOPES, TAKES(1), FIELD(real_ip, recursive, parse_switch)},
};
const struct topic access_topic = {rows, COUNT_OF(rows)};
