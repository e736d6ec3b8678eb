/* Reading *, +, ? and counts in braces. */
#include "regex/reader.h"

enum {
    /* Each repetition is compiled, and x{1,1000} nearly fills a program. */
    LARGEST_COUNT = 1000
};

static bool is_count_byte(int byte) {
    return ascii_is_digit(byte) || ascii_is_blank(byte) || byte == ',';
}

static bool is_count_filler(int byte) {
    return is_count_byte(byte) && !ascii_is_digit(byte);
}

/*
 * Other braces are literals. PCRE2's versions disagree on whether {,2} and {1, 2} are counts, so
 * they are taken as counts here, to be refused.
 */
static bool at_counts(struct cursor cursor) {
    if (!cursor_accept(&cursor, '{'))
        return false;
    cursor_take_while(&cursor, is_count_filler);
    return cursor_take_while(&cursor, is_count_byte).length > 0 && cursor_accept(&cursor, '}');
}

bool reader_at_quantifier(const struct reader *reader) {
    int byte = cursor_peek(&reader->cursor);
    return !reader->is_quoting &&
           (byte == '*' || byte == '+' || byte == '?' || at_counts(reader->cursor));
}

static bool read_count(struct cursor *cursor, uint16_t *count) {
    uint64_t number;
    if (!cursor_number(cursor, &number) || number > LARGEST_COUNT)
        return false;
    *count = (uint16_t)number;
    return true;
}

static bool read_counts(struct cursor *cursor, struct node *node) {
    if (!read_count(cursor, &node->least))
        return false;
    node->most = node->least;
    if (cursor_accept_text(cursor, TEXT(",}"))) {
        node->most = UNBOUNDED;
        return true;
    }
    if (cursor_accept(cursor, ',') && !read_count(cursor, &node->most))
        return false;
    return node->least <= node->most && cursor_accept(cursor, '}');
}

bool reader_quantifier(struct reader *reader, struct node *node) {
    size_t offset = reader_offset(reader);
    int byte = cursor_next(&reader->cursor);
    node->least = byte == '+';
    node->most = byte == '?' ? 1 : UNBOUNDED;
    if (byte == '{' && !read_counts(&reader->cursor, node))
        return reader_refuse(reader, offset, "expected {n}, {n,} or {n,m} with n <= m <= 1000");
    if (cursor_peek(&reader->cursor) == '+')
        return reader_refuse(reader, offset, "possessive quantifiers are not supported");
    node->lazy = cursor_accept(&reader->cursor, '?');
    return true;
}
