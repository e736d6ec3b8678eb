/* Three bytes to four characters, and back. */
#include "http/base64.h"

#define ALPHANUMERICS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789"
#define STANDARD TEXT(ALPHANUMERICS "+/")
#define FOR_URLS TEXT(ALPHANUMERICS "-_")

static void encode(struct text bytes, struct text alphabet, bool padded, struct buffer *out) {
    for (; bytes.length; bytes = text_skip(bytes, 3)) {
        uint32_t group = 0;
        for (size_t i = 0; i < 3; i++)
            group = group << 8 | (i < bytes.length ? (unsigned char)bytes.data[i] : 0U);
        for (size_t i = 0; i < 4 && (padded || i <= bytes.length); i++)
            buffer_append_byte(
                out, (char)(i <= bytes.length ? alphabet.data[group >> (18 - 6 * i) & 63] : '='));
    }
}

static bool decode(struct text text, struct text alphabet, struct buffer *out) {
    if (text.length % 4 == 0)
        text.length -= text_ends_with(text, TEXT("==")) ? 2 : text_ends_with(text, TEXT("="));
    uint32_t pending = 0;
    unsigned bits = 0;
    for (size_t i = 0; i < text.length; i++) {
        size_t digit = text_find(alphabet, text.data[i]);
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

void base64_encode(struct text bytes, struct buffer *out) {
    encode(bytes, STANDARD, true, out);
}

bool base64_decode(struct text text, struct buffer *out) {
    return decode(text, STANDARD, out);
}

void base64url_encode(struct text bytes, struct buffer *out) {
    encode(bytes, FOR_URLS, false, out);
}

bool base64url_decode(struct text text, struct buffer *out) {
    return decode(text, FOR_URLS, out);
}

bool base64url_is_valid(struct text text) {
    for (size_t i = 0; i < text.length; i++)
        if (!text_contains(FOR_URLS, text.data[i]))
            return false;
    return text.length > 0;
}
