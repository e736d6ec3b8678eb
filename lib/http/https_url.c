/* Splitting an http or https URL. */
#include "http/https_url.h"

#include "base/address.h"
#include "base/cursor.h"

enum {
    HTTP_PORT = 80,
    HTTPS_PORT = 443,
    LONGEST_URL = 2048,
    LONGEST_WEB_URL = 16384,
    LONGEST_HOST = 240
};

static bool is_url_byte(int byte) {
    return byte > ' ' && byte <= '~' && !text_contains(TEXT("\"#\\"), (char)byte);
}

static bool is_name_byte(int byte) {
    return ascii_is_alphanumeric(byte) || byte == '-' || byte == '.' || byte == '_';
}

bool url_host_is_valid(struct text host) {
    struct address address;
    struct cursor name = cursor_of(host);
    return address_parse_ip(host, &address) ||
           (ascii_is_alphanumeric(cursor_peek(&name)) && host.length <= LONGEST_HOST &&
            cursor_take_while(&name, is_name_byte).length == host.length);
}

/* `cursor` is after the scheme, and the authority ends at `end`. */
static bool parse_rest(struct cursor cursor, size_t end, uint16_t default_port,
                       struct https_url *url) {
    struct text rest = cursor_take_while(&cursor, is_url_byte);
    *url = (struct https_url){.authority = text_head(rest, end),
                              .port = default_port,
                              .target = end < rest.length ? text_skip(rest, end) : TEXT("/")};
    struct text port;
    return cursor_at_end(&cursor) && address_split(url->authority, &url->host, &port) &&
           url_host_is_valid(url->host) && (!port.data || address_parse_port(port, &url->port)) &&
           url->port;
}

bool https_url_parse(struct text text, struct https_url *url) {
    struct cursor cursor = cursor_of(text);
    return text.length <= LONGEST_URL && cursor_accept_text(&cursor, TEXT("https://")) &&
           parse_rest(cursor, text_find(cursor.rest, '/'), HTTPS_PORT, url);
}

bool web_url_parse(struct text text, struct https_url *url, bool *is_secure) {
    *is_secure = text_starts_with_caseless(text, TEXT("https://"));
    if (text.length > LONGEST_WEB_URL ||
        (!*is_secure && !text_starts_with_caseless(text, TEXT("http://"))))
        return false;
    struct text rest = text_after(text_head(text, text_find(text, '#')), TEXT("://"));
    return parse_rest(cursor_of(rest), MIN(text_find(rest, '/'), text_find(rest, '?')),
                      *is_secure ? HTTPS_PORT : HTTP_PORT, url);
}
