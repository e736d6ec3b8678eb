/* Comparing, trimming, splitting and checking views. */
#include "base/text.h"

#include "base/cursor.h"

size_t text_find_last(struct text text, char byte) {
    for (size_t i = text.length; i > 0; i--)
        if (text.data[i - 1] == byte)
            return i - 1;
    return text.length;
}

bool text_equal_caseless(struct text a, struct text b) {
    if (a.length != b.length)
        return false;
    for (size_t i = 0; i < a.length; i++)
        if (ascii_lower(a.data[i]) != ascii_lower(b.data[i]))
            return false;
    return true;
}

struct text text_lower_into(struct text text, char *storage, size_t size) {
    if (text.length > size)
        return TEXT_NONE;
    for (size_t i = 0; i < text.length; i++)
        storage[i] = ascii_lower(text.data[i]);
    return (struct text){storage, text.length};
}

bool text_starts_with_caseless(struct text text, struct text prefix) {
    return text_equal_caseless(text_head(text, prefix.length), prefix);
}

bool text_ends_with_caseless(struct text text, struct text suffix) {
    return text.length >= suffix.length &&
           text_equal_caseless(text_skip(text, text.length - suffix.length), suffix);
}

int text_compare(struct text a, struct text b) {
    size_t common = MIN(a.length, b.length);
    int order = common ? memcmp(a.data, b.data, common) : 0;
    return order ? order : (a.length > b.length) - (a.length < b.length);
}

struct text text_trim(struct text text) {
    while (text.length && ascii_is_blank(text.data[0]))
        text = text_skip(text, 1);
    while (text.length && ascii_is_blank(text.data[text.length - 1]))
        text.length--;
    return text;
}

struct text text_split(struct text *rest, char separator) {
    struct text part = text_head(*rest, text_find(*rest, separator));
    *rest = text_skip(*rest, part.length + 1);
    return part;
}

bool text_to_number(struct text text, uint64_t *number) {
    struct cursor cursor = cursor_of(text);
    return cursor_number(&cursor, number) && cursor_at_end(&cursor);
}

bool text_to_size(struct text text, uint64_t *size) {
    int unit = text.length ? ascii_lower(text.data[text.length - 1]) : '0';
    int shift = unit == 'k' ? 10 : unit == 'm' ? 20 : unit == 'g' ? 30 : 0;
    if (!text_to_number(text_head(text, text.length - (shift != 0)), size) ||
        *size > (uint64_t)INT64_MAX >> shift)
        return false;
    *size <<= shift;
    return true;
}

/* The byte ranges of RFC 3629, section 4: no overlong form, no surrogate, nothing past U+10FFFF. */
static bool begin_character(struct utf8_check *check, uint8_t byte) {
    check->missing = byte >= 0xf0 ? 3 : byte >= 0xe0 ? 2 : 1;
    check->least = byte == 0xe0 ? 0xa0 : byte == 0xf0 ? 0x90 : 0x80;
    check->most = byte == 0xed ? 0x9f : byte == 0xf4 ? 0x8f : 0xbf;
    return byte >= 0xc2 && byte <= 0xf4;
}

static bool continue_character(struct utf8_check *check, uint8_t byte) {
    bool fits = byte >= check->least && byte <= check->most;
    *check = (struct utf8_check){(uint8_t)(check->missing - 1), 0x80, 0xbf};
    return fits;
}

bool utf8_feed(struct utf8_check *check, struct text bytes) {
    for (size_t i = 0; i < bytes.length; i++) {
        uint8_t byte = (uint8_t)bytes.data[i];
        if (check->missing ? !continue_character(check, byte)
                           : byte >= 0x80 && !begin_character(check, byte))
            return false;
    }
    return true;
}

bool utf8_is_valid(struct text bytes) {
    struct utf8_check check = {0};
    return utf8_feed(&check, bytes) && !check.missing;
}

struct text text_after(struct text text, struct text part) {
    for (; text.data && text.length >= part.length; text = text_skip(text, 1))
        if (text_starts_with(text, part))
            return text_skip(text, part.length);
    return TEXT_NONE;
}

bool text_equal_secret(struct text given, struct text secret) {
    volatile unsigned difference = given.length != secret.length;
    for (size_t i = 0; secret.length && i < given.length; i++)
        difference |= (unsigned char)(given.data[i] ^ secret.data[i % secret.length]);
    return difference == 0;
}
