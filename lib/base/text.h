/* A view of bytes that someone else owns. It need not end in a NUL; case folding is ASCII. */
#pragma once

#include "base/compiler.h"

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

struct text {
    const char *data; /* NULL means absent, where that differs from empty. */
    size_t length;
};

#define TEXT_INIT(literal) \
    { "" literal, sizeof(literal) - 1 }
#define TEXT(literal) ((struct text)TEXT_INIT(literal))
#define TEXT_NONE ((struct text){NULL, 0})
/* The two arguments of printf's %.*s. */
#define TEXT_ARGUMENTS(text) (int)(text).length, (text).data ? (text).data : ""

static inline bool ascii_is_digit(int c) {
    return c >= '0' && c <= '9';
}

static inline bool ascii_is_letter(int c) {
    return (c | 0x20) >= 'a' && (c | 0x20) <= 'z';
}

static inline bool ascii_is_alphanumeric(int c) {
    return ascii_is_letter(c) || ascii_is_digit(c);
}

static inline bool ascii_is_blank(int c) {
    return c == ' ' || c == '\t';
}

static inline char ascii_lower(char c) {
    return (char)(c >= 'A' && c <= 'Z' ? c | 0x20 : c);
}

/* -1 for anything but a hexadecimal digit. */
static inline int ascii_hex_value(int c) {
    if (ascii_is_digit(c))
        return c - '0';
    return (c | 0x20) >= 'a' && (c | 0x20) <= 'f' ? (c | 0x20) - 'a' + 10 : -1;
}

static inline struct text text_of(const char *string) {
    return (struct text){string, string ? strlen(string) : 0};
}

static inline struct text text_of_bytes(const void *bytes, size_t length) {
    return (struct text){bytes, length};
}

/* At most the first `count` bytes. */
static inline struct text text_head(struct text text, size_t count) {
    return (struct text){text.data, MIN(count, text.length)};
}

/* What is left after at most `count` bytes. */
static inline struct text text_skip(struct text text, size_t count) {
    count = MIN(count, text.length);
    return count ? (struct text){text.data + count, text.length - count} : text;
}

static inline bool text_equal(struct text a, struct text b) {
    return a.length == b.length && (a.length == 0 || memcmp(a.data, b.data, a.length) == 0);
}

static inline bool text_starts_with(struct text text, struct text prefix) {
    return text_equal(text_head(text, prefix.length), prefix);
}

static inline bool text_ends_with(struct text text, struct text suffix) {
    return text.length >= suffix.length &&
           text_equal(text_skip(text, text.length - suffix.length), suffix);
}

/* The index of the first `byte`, or the text's length when there is none. */
static inline size_t text_find(struct text text, char byte) {
    const char *found = text.length ? memchr(text.data, byte, text.length) : NULL;
    return found ? (size_t)(found - text.data) : text.length;
}

static inline bool text_contains(struct text text, char byte) {
    return text_find(text, byte) < text.length;
}

/* The index of the last `byte`, or the text's length when there is none. */
size_t text_find_last(struct text text, char byte);
/* What follows the first `part`, or absent if there is none. It suits only a short `part`. */
struct text text_after(struct text text, struct text part);
/* The time taken depends only on the length of `given`, which its sender knows already. */
bool text_equal_secret(struct text given, struct text secret);
bool text_equal_caseless(struct text a, struct text b);
bool text_starts_with_caseless(struct text text, struct text prefix);
bool text_ends_with_caseless(struct text text, struct text suffix);
int text_compare(struct text a, struct text b);
/* A lower-case copy in `storage`, or TEXT_NONE when that is too small. */
struct text text_lower_into(struct text text, char *storage, size_t size);
/* Without leading and trailing spaces and tabs. */
struct text text_trim(struct text text);
/* Returns what precedes the first separator and leaves what follows it in `rest`. */
struct text text_split(struct text *rest, char separator);
/* Decimal digits only: no sign, no blanks, no overflow. */
MUST_USE bool text_to_number(struct text text, uint64_t *number);
/* A number of bytes, which may end in k, m or g. */
MUST_USE bool text_to_size(struct text text, uint64_t *size);

/* Checks UTF-8 (RFC 3629) that may come in pieces. A zeroed check is between characters. */
struct utf8_check {
    uint8_t missing;     /* Bytes that the current character lacks. */
    uint8_t least, most; /* The range of the next such byte. */
};

/* False as soon as no continuation could make the text valid. */
MUST_USE bool utf8_feed(struct utf8_check *check, struct text bytes);
bool utf8_is_valid(struct text bytes);
