/* The cursor's reads of more than one byte. */
#include "base/cursor.h"

bool cursor_accept_text(struct cursor *cursor, struct text expected) {
    if (!text_starts_with(cursor->rest, expected))
        return false;
    cursor->rest = text_skip(cursor->rest, expected.length);
    return true;
}

struct text cursor_take_while(struct cursor *cursor, bool (*wanted)(int byte)) {
    struct text start = cursor->rest;
    while (!cursor_at_end(cursor) && wanted(cursor_peek(cursor)))
        cursor_next(cursor);
    return text_head(start, start.length - cursor->rest.length);
}

bool cursor_take(struct cursor *cursor, size_t count, struct text *taken) {
    if (count > cursor->rest.length)
        return false;
    *taken = text_head(cursor->rest, count);
    cursor->rest = text_skip(cursor->rest, count);
    return true;
}

bool cursor_number(struct cursor *cursor, uint64_t *number) {
    struct text rest = cursor->rest;
    uint64_t value = 0;
    size_t count = 0;
    for (; count < rest.length && ascii_is_digit(rest.data[count]); count++) {
        uint64_t digit = (uint64_t)(rest.data[count] - '0');
        if (value > UINT64_MAX / 10 || value * 10 > UINT64_MAX - digit)
            return false;
        value = value * 10 + digit;
    }
    if (count == 0)
        return false;
    cursor->rest = text_skip(rest, count);
    *number = value;
    return true;
}

bool cursor_integer(struct cursor *cursor, size_t width, uint64_t *number) {
    struct text bytes;
    if (width > sizeof *number || !cursor_take(cursor, width, &bytes))
        return false;
    *number = 0;
    for (size_t i = 0; i < width; i++)
        *number = *number << 8 | (unsigned char)bytes.data[i];
    return true;
}

bool cursor_vector(struct cursor *cursor, size_t width, struct text *bytes) {
    struct cursor ahead = *cursor;
    uint64_t length;
    if (!cursor_integer(&ahead, width, &length) || !cursor_take(&ahead, (size_t)length, bytes))
        return false;
    *cursor = ahead;
    return true;
}

bool cursor_digits(struct cursor *cursor, size_t count, int *number) {
    uint64_t value;
    struct text digits = text_head(cursor->rest, count);
    if (!text_to_number(digits, &value) || !cursor_take(cursor, count, &digits))
        return false;
    *number = (int)value;
    return true;
}
