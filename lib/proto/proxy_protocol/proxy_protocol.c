/* Reading and writing PROXY protocol headers. */
#include "proto/proxy_protocol/proxy_protocol.h"

#include "base/cursor.h"
#include "base/network.h"

#define V1_START TEXT("PROXY ")
#define V2_START TEXT("\r\n\r\n\0\r\nQUIT\n")

enum {
    V1_LONGEST = 107,
    V2_FIXED_BYTES = 16,
    /* The version and the command share a byte; so do the family and the transport. */
    V2_LOCAL = 0x20,
    V2_PROXY = 0x21,
    V2_INET = 1,
    V2_INET6 = 2,
    V2_UNIX = 3,
    V2_STREAM = 1,
    V2_DATAGRAM = 2,
    V2_UNIX_BYTES = 216,
};

static bool read_v1_ip(struct text *line, enum address_family family, struct address *address) {
    return address_parse_ip(text_split(line, ' '), address) && address->family == family;
}

static bool read_v1_port(struct text text, struct address *address) {
    return (text.length == 1 || !text_starts_with(text, TEXT("0"))) &&
           address_parse_port(text, &address->port);
}

static bool read_v1_line(struct text line, struct relayed *relayed) {
    struct text protocol = text_split(&line, ' ');
    if (text_equal(protocol, TEXT("UNKNOWN")))
        return true;
    bool ipv6 = text_equal(protocol, TEXT("TCP6"));
    enum address_family family = ipv6 ? ADDRESS_IPV6 : ADDRESS_IPV4;
    if ((!ipv6 && !text_equal(protocol, TEXT("TCP4"))) ||
        !read_v1_ip(&line, family, &relayed->source) ||
        !read_v1_ip(&line, family, &relayed->destination) ||
        !read_v1_port(text_split(&line, ' '), &relayed->source))
        return false;
    return read_v1_port(line, &relayed->destination);
}

static enum proxy_protocol_status read_v1(struct text *bytes, struct relayed *relayed) {
    struct text line = text_head(*bytes, V1_LONGEST);
    size_t end = text_find(line, '\n');
    if (end == line.length)
        return end < V1_LONGEST ? PROXY_PROTOCOL_PARTIAL : PROXY_PROTOCOL_MALFORMED;
    line = text_head(line, end);
    if (!text_ends_with(line, TEXT("\r")) ||
        !read_v1_line(text_skip(text_head(line, end - 1), V1_START.length), relayed))
        return PROXY_PROTOCOL_MALFORMED;
    *bytes = text_skip(*bytes, end + 1);
    return PROXY_PROTOCOL_WHOLE;
}

static bool read_v2_ip(struct cursor *block, enum address_family family, struct address *address) {
    struct text ip;
    address->family = (uint16_t)family;
    if (!cursor_take(block, address_ip_bytes(address).length, &ip))
        return false;
    memcpy(address->ip, ip.data, ip.length);
    return true;
}

static bool read_v2_port(struct cursor *block, struct address *address) {
    uint64_t port = 0;
    bool read = cursor_integer(block, 2, &port);
    address->port = (uint16_t)port;
    return read;
}

static bool skip_extensions(struct cursor *block) {
    while (cursor_next(block) != CURSOR_END) {
        struct text value;
        if (!cursor_vector(block, 2, &value))
            return false;
    }
    return true;
}

struct text proxy_protocol_find(struct text extensions, unsigned type) {
    struct cursor cursor = cursor_of(extensions);
    struct text value;
    for (int own; (own = cursor_next(&cursor)) != CURSOR_END && cursor_vector(&cursor, 2, &value);)
        if ((unsigned)own == type)
            return value;
    return TEXT_NONE;
}

static bool read_v2_block(struct cursor block, unsigned family, unsigned transport,
                          struct relayed *relayed) {
    struct text paths;
    if (family > V2_UNIX || transport > V2_DATAGRAM)
        return false;
    if (family == 0 || transport == 0)
        return true;
    if (family == V2_UNIX)
        return cursor_take(&block, V2_UNIX_BYTES, &paths) && skip_extensions(&block);
    enum address_family ours = family == V2_INET ? ADDRESS_IPV4 : ADDRESS_IPV6;
    if (!read_v2_ip(&block, ours, &relayed->source) ||
        !read_v2_ip(&block, ours, &relayed->destination) ||
        !read_v2_port(&block, &relayed->source) || !read_v2_port(&block, &relayed->destination))
        return false;
    relayed->extensions = block.rest;
    return skip_extensions(&block);
}

static enum proxy_protocol_status read_v2(struct text *bytes, struct relayed *relayed) {
    struct cursor cursor = cursor_of(text_skip(*bytes, V2_START.length));
    int command = cursor_next(&cursor);
    unsigned protocol = (unsigned)cursor_next(&cursor);
    uint64_t length;
    struct text block;
    if (!cursor_integer(&cursor, 2, &length))
        return PROXY_PROTOCOL_PARTIAL;
    if ((command != V2_LOCAL && command != V2_PROXY) ||
        V2_FIXED_BYTES + length > PROXY_PROTOCOL_LONGEST)
        return PROXY_PROTOCOL_MALFORMED;
    if (!cursor_take(&cursor, (size_t)length, &block))
        return PROXY_PROTOCOL_PARTIAL;
    if (command == V2_PROXY &&
        !read_v2_block(cursor_of(block), protocol >> 4, protocol & 15, relayed))
        return PROXY_PROTOCOL_MALFORMED;
    *bytes = cursor.rest;
    return PROXY_PROTOCOL_WHOLE;
}

static bool could_start_with(struct text bytes, struct text start) {
    return text_starts_with(start, text_head(bytes, start.length));
}

enum proxy_protocol_status proxy_protocol_read(struct text *bytes, struct relayed *relayed) {
    *relayed = (struct relayed){0};
    enum proxy_protocol_status status = could_start_with(*bytes, V1_START) ? read_v1(bytes, relayed)
                                        : could_start_with(*bytes, V2_START)
                                            ? read_v2(bytes, relayed)
                                            : PROXY_PROTOCOL_MALFORMED;
    address_unmap(&relayed->source);
    address_unmap(&relayed->destination);
    return status;
}

static void map_to_ipv6(struct address *address) {
    if (address->family != ADDRESS_IPV4)
        return;
    struct address mapped = {{[10] = 0xff, [11] = 0xff}, address->port, ADDRESS_IPV6};
    memcpy(mapped.ip + 12, address->ip, 4);
    *address = mapped;
}

/* Brings both addresses to one family, as a header requires. False if no family fits both. */
static bool unify(struct relayed *pair) {
    if (pair->source.family != pair->destination.family) {
        map_to_ipv6(&pair->source);
        map_to_ipv6(&pair->destination);
    }
    return address_ip_bytes(&pair->source).length && address_ip_bytes(&pair->destination).length;
}

void proxy_protocol_write_v1(const struct relayed *relayed, struct buffer *out) {
    struct relayed pair = *relayed;
    buffer_append(out, V1_START);
    if (!unify(&pair)) {
        buffer_append(out, TEXT("UNKNOWN\r\n"));
        return;
    }
    buffer_append(out, pair.source.family == ADDRESS_IPV4 ? TEXT("TCP4 ") : TEXT("TCP6 "));
    address_write_ip(&pair.source, out);
    buffer_append_byte(out, ' ');
    address_write_ip(&pair.destination, out);
    buffer_append_byte(out, ' ');
    buffer_append_number(out, pair.source.port);
    buffer_append_byte(out, ' ');
    buffer_append_number(out, pair.destination.port);
    buffer_append(out, TEXT("\r\n"));
}

void proxy_protocol_write_v2(const struct relayed *relayed, struct buffer *out) {
    struct relayed pair = *relayed;
    buffer_append(out, V2_START);
    if (!unify(&pair)) {
        buffer_append_integer(out, 2, V2_LOCAL << 8);
        buffer_append_integer(out, 2, 0);
        return;
    }
    size_t family = pair.source.family == ADDRESS_IPV4 ? V2_INET : V2_INET6;
    buffer_append_integer(out, 2, V2_PROXY << 8 | family << 4 | V2_STREAM);
    buffer_append_integer(out, 2,
                          2 * (address_ip_bytes(&pair.source).length + sizeof pair.source.port));
    buffer_append(out, address_ip_bytes(&pair.source));
    buffer_append(out, address_ip_bytes(&pair.destination));
    buffer_append_integer(out, 2, pair.source.port);
    buffer_append_integer(out, 2, pair.destination.port);
}
