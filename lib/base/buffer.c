/* Growing a buffer, and writing numbers into one. */
#include "base/buffer.h"

#include <stdio.h>

enum {
    SMALLEST_ALLOCATION = 64
};

static const char hex_digits[] = "0123456789abcdef";

static bool reallocate(struct buffer *buffer, size_t needed) {
    size_t doubled = buffer->capacity > buffer->limit / 2 ? buffer->limit : buffer->capacity * 2;
    size_t capacity = MIN(MAX(MAX(doubled, needed), SMALLEST_ALLOCATION), buffer->limit);
    char *data = memory_resize(buffer->memory, buffer->allocated ? buffer->data : NULL, capacity);
    if (!data)
        return false;
    if (!buffer->allocated && buffer->data)
        memcpy(data, buffer->data, buffer->length);
    buffer->data = data;
    buffer->capacity = capacity;
    buffer->allocated = true;
    return true;
}

char *buffer_grow(struct buffer *buffer, size_t count) {
    if (buffer->failed || !buffer->memory || count > buffer->limit - buffer->length ||
        !reallocate(buffer, buffer->length + count)) {
        buffer->failed = true;
        return NULL;
    }
    return buffer->data + buffer->length;
}

/* The digits end where the storage does. */
static inline struct text write_digits(char digits[LONGEST_NUMBER], uint64_t number,
                                       unsigned base) {
    size_t start = LONGEST_NUMBER;
    do {
        digits[--start] = hex_digits[number % base];
        number /= base;
    } while (number);
    return (struct text){digits + start, LONGEST_NUMBER - start};
}

static inline void append_in_base(struct buffer *buffer, uint64_t number, unsigned base) {
    char digits[LONGEST_NUMBER];
    buffer_append(buffer, write_digits(digits, number, base));
}

void buffer_append_number(struct buffer *buffer, uint64_t number) {
    append_in_base(buffer, number, 10);
}

struct text number_text(char storage[LONGEST_NUMBER], uint64_t number) {
    return write_digits(storage, number, 10);
}

void buffer_append_hex_number(struct buffer *buffer, uint64_t number) {
    append_in_base(buffer, number, 16);
}

void buffer_append_integer(struct buffer *buffer, size_t width, uint64_t number) {
    while (width--)
        buffer_append_byte(buffer, (char)(number >> 8 * width));
}

void buffer_append_hex(struct buffer *buffer, struct text bytes) {
    for (size_t i = 0; i < bytes.length; i++) {
        unsigned char byte = (unsigned char)bytes.data[i];
        buffer_append_byte(buffer, hex_digits[byte >> 4]);
        buffer_append_byte(buffer, hex_digits[byte & 0xf]);
    }
}

void buffer_format(struct buffer *buffer, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    buffer_vformat(buffer, format, arguments);
    va_end(arguments);
}

void buffer_vformat(struct buffer *buffer, const char *format, va_list arguments) {
    va_list measured;
    va_copy(measured, arguments);
    int length = vsnprintf(NULL, 0, format, measured);
    va_end(measured);

    size_t wanted = length < 0 ? 0 : (size_t)length + 1;
    size_t size = MIN(wanted, buffer->limit - buffer->length);
    char *room = size ? buffer_reserve(buffer, size) : NULL;
    if (room && vsnprintf(room, size, format, arguments) >= 0)
        buffer->length += size - 1;
    if (!room || size < wanted)
        buffer->failed = true;
}

const char *buffer_string(struct buffer *buffer) {
    char *room = buffer_reserve(buffer, 1);
    if (!room)
        return NULL;
    *room = '\0';
    return buffer->data;
}

void buffer_release(struct buffer *buffer) {
    if (buffer->allocated)
        memory_free(buffer->memory, buffer->data);
    *buffer = buffer_growing(NULL, 0, buffer->memory, buffer->limit);
}
