/* Taking a proxy's URL apart, as it is written or as its variables make it. */
#include "modules/proxy/proxy.h"

#include "base/cursor.h"

enum {
    HTTPS_PORT = 443
};

static bool is_before_uri(int byte) {
    return byte != '/' && byte != '?';
}

static bool is_in_authority(int byte) {
    return is_before_uri(byte) && byte != '$';
}

static bool is_in_socket_path(int byte) {
    return byte != ':';
}

static struct text take_authority(struct cursor *cursor) {
    struct text start = cursor->rest;
    if (!cursor_accept_text(cursor, TEXT("unix:")))
        return cursor_take_while(cursor, is_in_authority);
    cursor_take_while(cursor, is_in_socket_path);
    struct text authority = text_head(start, start.length - cursor->rest.length);
    cursor_accept(cursor, ':');
    return authority;
}

bool proxy_url_parse(const struct proxy_family *family, struct text written, struct proxy_url *url,
                     struct problem *problem) {
    struct cursor cursor = cursor_of(written);
    url->secure = cursor_accept_text(&cursor, family->secure_scheme);
    if (!url->secure && !cursor_accept_text(&cursor, family->scheme) && !family->takes_addresses)
        return problem_set(problem, "\"%.*s\" is not a URL such as http://127.0.0.1:3000",
                           TEXT_ARGUMENTS(written));
    url->authority = take_authority(&cursor);
    url->uri = cursor.rest;
    if (url->uri.length && family->takes_addresses)
        return problem_set(problem, "\"%.*s\" is not an address such as %s127.0.0.1:9000",
                           TEXT_ARGUMENTS(written), family->scheme.data);
    if (!place_parse(url->authority, false, &url->place, problem))
        return false;
    if (url->secure && !url->place.has_port)
        url->place.port = HTTPS_PORT;
    return true;
}

struct text proxy_url_host(const struct proxy_url *url) {
    if (url->place.socket_path.data)
        return TEXT("localhost");
    struct text usual_port = url->secure ? TEXT(":443") : TEXT(":80");
    bool is_usual = text_ends_with(url->authority, usual_port);
    return text_head(url->authority, url->authority.length - (is_usual ? usual_port.length : 0));
}

/* In "app$1" the variable is the URI: a request must not be able to lengthen the host. */
static bool authority_varies(struct text authority) {
    size_t dollar = text_find(authority, '$');
    if (dollar == authority.length)
        return false;
    int last = dollar ? authority.data[dollar - 1] : 0;
    return !(ascii_is_alphanumeric(last) || last == ']') ||
           text_contains(text_skip(authority, dollar), ':');
}

struct text proxy_url_varying_start(struct text written) {
    struct cursor cursor = cursor_of(written);
    struct text first = cursor_take_while(&cursor, is_before_uri);
    bool has_scheme = text_ends_with(first, TEXT(":")) && cursor_accept_text(&cursor, TEXT("//"));
    struct text authority = has_scheme ? cursor_take_while(&cursor, is_before_uri) : TEXT("");
    bool varies = text_contains(first, '$') || authority_varies(authority);
    return varies ? text_head(written, written.length - cursor.rest.length) : TEXT_NONE;
}

bool proxy_check_url(const struct proxy_family *family, const char *given,
                     struct problem *problem) {
    struct text written = text_of(given);
    struct text start = proxy_url_varying_start(written);
    struct proxy_url url = {.uri = text_skip(written, start.length)};
    bool may_have_scheme =
        text_starts_with(start, TEXT("http")) || text_starts_with(start, TEXT("$"));
    if (family->takes_addresses && text_contains(written, '$'))
        return !strstr(given, "unix:") ||
               problem_set(problem, "the socket's path in \"%s\" can't use variables", given);
    if (!may_have_scheme && !proxy_url_parse(family, written, &url, problem))
        return false;
    if (text_contains(url.place.socket_path, '$'))
        return problem_set(problem, "the socket's path in \"%s\" can't use variables", given);
    if (!field_value_is_valid(url.uri) || text_contains(url.uri, ' ') ||
        text_contains(url.uri, '#'))
        return problem_set(problem, "\"%s\" has a blank or a \"#\"; percent-encode it", given);
    return true;
}

bool proxy_check_pass(const void *given, struct problem *problem) {
    return proxy_check_url(&proxy_family, ((const edge_proxy_pass_options *)given)->url, problem);
}
