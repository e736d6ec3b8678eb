/* WebTransport's settings. */
#include "config/compiler.h"

#include "base/cursor.h"
#include "http/uri.h"

/* As a browser writes it, since nothing else could ever match. */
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
