/* Three bytes to four characters, and back. */
#include "base/base64.h"

static const char alphabet[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

void base64_encode(struct text bytes, struct buffer *out) {
    for (; bytes.length; bytes = text_skip(bytes, 3)) {
        uint32_t group = 0;
        for (size_t i = 0; i < 3; i++)
            group = group << 8 | (i < bytes.length ? (unsigned char)bytes.data[i] : 0U);
        for (size_t i = 0; i < 4; i++)
            buffer_append_byte(
                out, (char)(i <= bytes.length ? alphabet[group >> (18 - 6 * i) & 63] : '='));
    }
}

bool base64_decode(struct text text, struct buffer *out) {
    if (text.length % 4 == 0)
        text.length -= text_ends_with(text, TEXT("==")) ? 2 : text_ends_with(text, TEXT("="));
    uint32_t pending = 0;
    unsigned bits = 0;
    for (size_t i = 0; i < text.length; i++) {
        size_t digit = text_find((struct text){alphabet, 64}, text.data[i]);
        if (digit == 64)
            return false;
        pending = pending << 6 | (uint32_t)digit;
        bits += 6;
        if (bits < 8)
            continue;
        bits -= 8;
        buffer_append_byte(out, (char)(pending >> bits));
    }
    return text.length % 4 != 1 && !out->failed;
}
