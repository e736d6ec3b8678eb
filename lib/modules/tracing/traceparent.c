/* The header is a version, a trace's ID, a span's ID and flags, in hexadecimal and with dashes. */
#include "modules/tracing/traceparent.h"

#include "base/cursor.h"

static bool is_lower_hex(int byte) {
    return ascii_is_digit(byte) || (byte >= 'a' && byte <= 'f');
}

static bool take_digits(struct cursor *cursor, size_t count, struct text *digits) {
    *digits = cursor_take_while(cursor, is_lower_hex);
    return digits->length == count;
}

static bool take_id(struct cursor *cursor, size_t count, struct text *id) {
    return take_digits(cursor, count, id) && cursor_accept(cursor, '-') &&
           !text_starts_with(TEXT("00000000000000000000000000000000"), *id);
}

bool traceparent_parse(struct text value, struct traceparent *parsed) {
    struct cursor cursor = cursor_of(value);
    struct text version, flags;
    if (!take_digits(&cursor, 2, &version) || text_equal(version, TEXT("ff")) ||
        !cursor_accept(&cursor, '-') || !take_id(&cursor, TRACE_ID_DIGITS, &parsed->trace_id) ||
        !take_id(&cursor, SPAN_ID_DIGITS, &parsed->parent_id) || !take_digits(&cursor, 2, &flags))
        return false;
    parsed->flags = ascii_hex_value(flags.data[1]) & (TRACE_SAMPLED | TRACE_ID_IS_RANDOM);
    /* A later version may have more fields. */
    return cursor_at_end(&cursor) ||
           (!text_equal(version, TEXT("00")) && cursor_accept(&cursor, '-'));
}
