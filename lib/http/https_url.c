/* Splitting an https URL. */
#include "http/https_url.h"

#include "base/address.h"
#include "base/cursor.h"

enum {
    HTTPS_PORT = 443,
    LONGEST_URL = 2048,
    LONGEST_HOST = 240
};

static bool is_url_byte(int byte) {
    return byte > ' ' && byte <= '~' && !text_contains(TEXT("\"#\\"), (char)byte);
}

static bool is_name_byte(int byte) {
    return ascii_is_alphanumeric(byte) || byte == '-' || byte == '.' || byte == '_';
}

static bool is_host(struct text host) {
    struct address address;
    struct cursor name = cursor_of(host);
    return address_parse_ip(host, &address) ||
           (ascii_is_alphanumeric(cursor_peek(&name)) && host.length <= LONGEST_HOST &&
            cursor_take_while(&name, is_name_byte).length == host.length);
}

bool https_url_parse(struct text text, struct https_url *url) {
    struct cursor cursor = cursor_of(text);
    if (text.length > LONGEST_URL || !cursor_accept_text(&cursor, TEXT("https://")))
        return false;
    struct text rest = cursor_take_while(&cursor, is_url_byte);
    size_t slash = text_find(rest, '/');
    *url = (struct https_url){.authority = text_head(rest, slash),
                              .port = HTTPS_PORT,
                              .target = slash < rest.length ? text_skip(rest, slash) : TEXT("/")};
    struct text port;
    return cursor_at_end(&cursor) && address_split(url->authority, &url->host, &port) &&
           is_host(url->host) && (!port.data || address_parse_port(port, &url->port)) && url->port;
}
