/* The call that makes a server one of a fleet. */
#include "modules/fleet/plan.h"

#include "base/cursor.h"

enum {
    USUAL_PORT = 6379
};

static bool is_name_byte(int byte) {
    return ascii_is_alphanumeric(byte) || byte == '-' || byte == '_' || byte == '.';
}

static bool is_name(struct text text, size_t longest) {
    struct cursor cursor = cursor_of(text);
    return text.length && text.length <= longest &&
           cursor_take_while(&cursor, is_name_byte).length == text.length;
}

/* No message quotes the URL, since a wrong one may have a password in it. */
bool store_url_parse(struct text text, struct store_url *url, struct problem *problem) {
    struct cursor cursor = cursor_of(text);
    *url = (struct store_url){.port = USUAL_PORT,
                              .is_secure = cursor_accept_text(&cursor, TEXT("rediss://"))};
    bool has_scheme = url->is_secure || cursor_accept_text(&cursor, TEXT("redis://"));
    if (text_contains(cursor.rest, '@'))
        url->user = text_split(&cursor.rest, '@');
    if (has_scheme && text_contains(url->user, ':'))
        return problem_set(problem, "the store's password goes in a file, and not in its URL");
    struct text authority = text_split(&cursor.rest, '/'), port;
    uint64_t database = 0;
    bool is_valid = has_scheme && address_split(authority, &url->host, &port) &&
                    (is_name(url->host, LONGEST_STORE_HOST) ||
                     address_parse_ip(url->host, &(struct address){0})) &&
                    (!port.data || (address_parse_port(port, &url->port) && url->port)) &&
                    (!cursor.rest.length || text_to_number(cursor.rest, &database));
    url->database = database ? cursor.rest : TEXT("");
    return is_valid || problem_set(problem, "the store's URL must be like redis://HOST:PORT, or "
                                            "rediss://USER@HOST:PORT/DATABASE");
}

static bool check_fleet(const void *given, struct problem *problem) {
    const edge_fleet_options *options = given;
    for (size_t i = 0; i < string_list_length(options->urls); i++)
        if (!store_url_parse(text_of(options->urls[i]), &(struct store_url){0}, problem))
            return false;
    return !options->name || is_name(text_of(options->name), LONGEST_FLEET_NAME) ||
           problem_set(problem,
                       "a fleet's name has up to %d letters, digits, dots, hyphens and underscores",
                       LONGEST_FLEET_NAME);
}

#define OPTIONS_TYPE edge_fleet_options
static const struct option fleet_options[] = {
    OPTION(urls, LIST),
    OPTION(name, STRING),
    OPTION(password_file, STRING),
    OPTION(secret_file, STRING),
    OPTION(sentinel, STRING),
    OPTION(ca_file, STRING),
    OPTION(certificate, STRING),
    OPTION(key, STRING),
    OPTION_RANGE(interval_ms, NUMBER, 10, 1000),
    OPTION_RANGE(key_rotation_ms, NUMBER, 1000, 86400000),
};
const struct schema fleet_schema = {
    SCHEMA(edge_set_fleet, SCOPE_SERVER, fleet_options),
    .module = MODULE_FLEET,
    .check = check_fleet,
    .defaults = EDGE_FLEET(.name = "default", .interval_ms = 100, .key_rotation_ms = 3600000),
};
#undef OPTIONS_TYPE

SERVER_CALL(edge_set_fleet, edge_fleet_options, fleet_schema)
