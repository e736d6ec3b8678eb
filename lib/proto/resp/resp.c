/* Reading replies and writing commands. */
#include "proto/resp/resp.h"

#include "base/address.h"

enum {
    /* These bound what a reply can make us search, and keep the scanner's count from wrapping. */
    LONGEST_LINE = 4096,
    MOST_ITEMS = INT32_MAX
};

static enum resp_status take_line_end(struct cursor *cursor) {
    if (cursor_accept_text(cursor, TEXT("\r\n")))
        return RESP_WHOLE;
    return text_starts_with(TEXT("\r\n"), cursor->rest) ? RESP_PARTIAL : RESP_INVALID;
}

static enum resp_status take_line(struct cursor *cursor, struct text *line) {
    size_t length = text_find(text_head(cursor->rest, LONGEST_LINE), '\r');
    if (length == LONGEST_LINE || !cursor_take(cursor, length, line))
        return RESP_INVALID;
    return take_line_end(cursor);
}

static enum resp_status take_sized(struct cursor *cursor, int type, struct resp_item *item) {
    struct text digits = item->text;
    uint64_t size;
    *item = (struct resp_item){.kind = RESP_NULL};
    if (text_equal(digits, TEXT("-1")))
        return RESP_WHOLE;
    if (!text_to_number(digits, &size) || size > MOST_ITEMS)
        return RESP_INVALID;
    if (type == '*') {
        *item = (struct resp_item){.kind = RESP_ARRAY, .count = size};
        return RESP_WHOLE;
    }
    item->kind = RESP_STRING;
    return cursor_take(cursor, (size_t)size, &item->text) ? take_line_end(cursor) : RESP_PARTIAL;
}

static bool is_integer(struct text text) {
    uint64_t number;
    return text_to_number(text_skip(text, text_starts_with(text, TEXT("-"))), &number);
}

enum resp_status resp_take(struct cursor *cursor, struct resp_item *item) {
    struct cursor ahead = *cursor;
    int type = cursor_next(&ahead);
    *item = (struct resp_item){.kind = type == '-'   ? RESP_ERROR
                                       : type == ':' ? RESP_INTEGER
                                                     : RESP_STRING};
    if (type == CURSOR_END)
        return RESP_PARTIAL;
    if (!text_contains(TEXT("+-:$*"), (char)type))
        return RESP_INVALID;
    enum resp_status status = take_line(&ahead, &item->text);
    if (status == RESP_WHOLE && (type == '$' || type == '*'))
        status = take_sized(&ahead, type, item);
    if (status == RESP_WHOLE && type == ':' && !is_integer(item->text))
        status = RESP_INVALID;
    if (status == RESP_WHOLE)
        *cursor = ahead;
    return status;
}

enum resp_status resp_scan(struct resp_scanner *scanner, struct text bytes) {
    struct cursor cursor = cursor_of(text_skip(bytes, scanner->length));
    for (;; scanner->pending--) {
        struct resp_item item;
        enum resp_status status = resp_take(&cursor, &item);
        if (status != RESP_WHOLE)
            return status;
        scanner->length = bytes.length - cursor.rest.length;
        scanner->pending += item.count;
        if (scanner->pending > MOST_ITEMS)
            return RESP_INVALID;
        if (!scanner->pending)
            return RESP_WHOLE;
    }
}

static void write_size(char type, size_t size, struct buffer *out) {
    buffer_append_byte(out, type);
    buffer_append_number(out, size);
    buffer_append(out, TEXT("\r\n"));
}

void resp_write_command(const struct text *words, size_t count, struct buffer *out) {
    write_size('*', count, out);
    for (size_t i = 0; i < count; i++) {
        write_size('$', words[i].length, out);
        buffer_append(out, words[i]);
        buffer_append(out, TEXT("\r\n"));
    }
}

/* As in "MOVED 3999 192.0.2.1:6381". An IPv6 address has no brackets here. */
bool resp_read_redirect(struct text error, struct resp_redirect *redirect) {
    struct text verb = text_split(&error, ' ');
    (void)text_split(&error, ' ');
    size_t colon = text_find_last(error, ':');
    redirect->host = text_head(error, colon);
    redirect->is_temporary = text_equal(verb, TEXT("ASK"));
    return (redirect->is_temporary || text_equal(verb, TEXT("MOVED"))) &&
           address_parse_port(text_skip(error, colon + 1), &redirect->port) && redirect->port;
}
