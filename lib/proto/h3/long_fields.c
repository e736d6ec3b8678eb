/* Finds the lengths of the strings in QPACK's field lines and encoder instructions. */
#include "proto/h3/long_fields.h"

enum {
    /* These are nghttp3's limits, on the lengths before Huffman's code is undone. */
    LONGEST_NAME = 256,
    LONGEST_VALUE = 64 << 10,
    VALUE_PREFIX = 7
};

/* Zero if the section ends first. */
static uint64_t take_integer(struct cursor *section, int prefix) {
    struct prefixed_integer integer = {0};
    return prefixed_integer_read(&integer, prefix, section) ? integer.value : 0;
}

/* Skips the string, and says whether it is longer than `longest`. */
static bool take_long_string(struct cursor *section, int prefix, size_t longest) {
    uint64_t length = take_integer(section, prefix);
    section->rest = text_skip(section->rest, (size_t)MIN(length, section->rest.length));
    return length > longest;
}

/* The kinds of line are those of RFC 9204, 4.5.2 to 4.5.6. */
static bool take_long_line(struct cursor *section) {
    int first = cursor_peek(section);
    bool is_indexed = first & 0x80 || (first & 0xf0) == 0x10;
    if (is_indexed)
        take_integer(section, first & 0x80 ? 6 : 4);
    else if ((first & 0xe0) != 0x20)
        take_integer(section, first & 0x40 ? 4 : 3);
    else if (take_long_string(section, 3, LONGEST_NAME))
        return true;
    return !is_indexed && take_long_string(section, VALUE_PREFIX, LONGEST_VALUE);
}

bool section_has_long_field(struct text section) {
    if (section.length <= LONGEST_NAME)
        return false;
    struct cursor cursor = cursor_of(section);
    take_integer(&cursor, 8);
    take_integer(&cursor, 7);
    while (!cursor_at_end(&cursor))
        if (take_long_line(&cursor))
            return true;
    return false;
}

static struct text pass_string(struct instruction_filter *filter, struct text *input) {
    struct text piece = text_head(*input, (size_t)MIN(filter->string_left, input->length));
    *input = text_skip(*input, piece.length);
    filter->string_left -= piece.length;
    return filter->drops_string ? TEXT_NONE : piece;
}

/* The instructions are those of RFC 9204, 4.3. Only the two that insert an entry have strings. */
struct text instruction_filter_next(struct instruction_filter *filter, struct text *input,
                                    size_t table_bytes) {
    if (filter->string_left)
        return pass_string(filter, input);
    struct prefixed_integer *integer = &filter->integer;
    struct cursor cursor = cursor_of(*input);
    int first = integer->length ? integer->bytes[0] : cursor_peek(&cursor);
    bool is_value = filter->is_at_value;
    bool is_name = !is_value && (first & 0xc0) == 0x40;
    bool is_whole = prefixed_integer_read(integer,
                                          is_value       ? VALUE_PREFIX
                                          : first & 0x80 ? 6
                                                         : 5,
                                          &cursor);
    *input = cursor.rest;
    if (!is_whole)
        return TEXT_NONE;

    struct text bytes = text_of_bytes(integer->bytes, integer->length);
    integer->length = 0;
    filter->is_at_value = !is_value && first & 0xc0;
    filter->string_left = is_value || is_name ? integer->value : 0;
    /* Huffman's longest code has 30 bits, so a still longer name can't be meant for this table. */
    filter->drops_string =
        is_name && integer->value > LONGEST_NAME && integer->value <= 4 * table_bytes;
    /* The first byte means an entry with a literal name of 13 bytes. */
    return filter->drops_string ? TEXT("\x4d" OVERLONG_NAME) : bytes;
}
