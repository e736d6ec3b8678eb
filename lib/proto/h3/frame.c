/* Reading and writing numbers and frame headers. */
#include "proto/h3/frame.h"

#include "base/cursor.h"

enum {
    /* A number's first two bits are the logarithm of its size. */
    SIZE_SHIFT = 6,
    VALUE_BITS = 0x3f,
    LAST_HTTP2_TYPE = 0x9
};

bool varint_read(struct varint_reader *reader, struct text *input) {
    struct cursor cursor = cursor_of(*input);
    bool whole = false;
    for (int byte; !whole && (byte = cursor_next(&cursor)) != CURSOR_END;) {
        if (reader->missing) {
            reader->value = reader->value << 8 | (uint64_t)byte;
            reader->missing--;
        } else {
            reader->value = (uint64_t)byte & VALUE_BITS;
            reader->missing = (uint8_t)((1 << (byte >> SIZE_SHIFT)) - 1);
        }
        whole = !reader->missing;
    }
    *input = cursor.rest;
    return whole;
}

void varint_write(struct buffer *out, uint64_t value) {
    if (value <= VALUE_BITS) {
        buffer_append_byte(out, (char)value);
        return;
    }
    int logarithm = 0;
    while (logarithm < 3 && value >> ((8 << logarithm) - 2))
        logarithm++;
    int bits = 8 << logarithm;
    value |= (uint64_t)logarithm << (bits - 2);
    buffer_append_integer(out, (size_t)bits / 8, value);
}

enum frame_event frame_read(struct frame_reader *reader, struct text *input, struct text *piece) {
    if (reader->stage == FRAME_AT_TYPE && varint_read(&reader->number, input)) {
        reader->type = reader->number.value;
        reader->stage = FRAME_AT_LENGTH;
    }
    if (reader->stage == FRAME_AT_LENGTH && varint_read(&reader->number, input)) {
        reader->left = reader->number.value;
        reader->stage = FRAME_AT_PAYLOAD;
        return FRAME_BEGUN;
    }
    if (reader->stage != FRAME_AT_PAYLOAD || (reader->left && !input->length))
        return FRAME_WANTS_MORE;
    *piece = text_head(*input, (size_t)MIN(reader->left, input->length));
    *input = text_skip(*input, piece->length);
    reader->left -= piece->length;
    reader->stage = reader->left ? FRAME_AT_PAYLOAD : FRAME_AT_TYPE;
    return FRAME_PIECE;
}

bool frame_is_between(const struct frame_reader *reader) {
    return reader->stage == FRAME_AT_TYPE && !reader->number.missing;
}

bool frame_type_is_known(uint64_t type) {
    return type <= LAST_HTTP2_TYPE || type == H3_MAX_PUSH_ID || type == H3_PRIORITY_UPDATE ||
           type == H3_PUSH_PRIORITY_UPDATE;
}
