/*
 * The bounded writer. A write that doesn't fit marks the buffer failed and every later one does
 * nothing, so a run of writes needs one check, of `failed`, at its end.
 */
#pragma once

#include "base/memory.h"
#include "base/text.h"

#include <stdarg.h>

struct buffer {
    char *data;
    size_t length;
    size_t capacity;
    size_t limit;
    const struct memory *memory; /* NULL for a buffer that never grows. */
    bool allocated;
    bool failed;
};

static inline struct buffer buffer_over(void *storage, size_t size) {
    return (struct buffer){.data = storage, .capacity = size, .limit = size};
}

/* Starts in `storage`, which may be NULL, and moves to the heap to grow. Needs buffer_release. */
static inline struct buffer buffer_growing(void *storage, size_t size, const struct memory *memory,
                                           size_t limit) {
    return (struct buffer){
        .data = storage, .capacity = MIN(size, limit), .limit = limit, .memory = memory};
}

/* The slow half of buffer_reserve. */
MUST_USE char *buffer_grow(struct buffer *buffer, size_t count);

/* Room for `count` more bytes, or NULL. The caller adds what it wrote there to `length`. */
MUST_USE static inline char *buffer_reserve(struct buffer *buffer, size_t count) {
    if (buffer->data && !buffer->failed && count <= buffer->capacity - buffer->length)
        return buffer->data + buffer->length;
    return buffer_grow(buffer, count);
}

static inline void buffer_append(struct buffer *buffer, struct text text) {
    char *room = text.length ? buffer_reserve(buffer, text.length) : NULL;
    if (!room)
        return;
    memcpy(room, text.data, text.length);
    buffer->length += text.length;
}

static inline void buffer_append_byte(struct buffer *buffer, char byte) {
    buffer_append(buffer, (struct text){&byte, 1});
}

static inline struct text buffer_text(const struct buffer *buffer) {
    return (struct text){buffer->data ? buffer->data : "", buffer->length};
}

static inline void buffer_clear(struct buffer *buffer) {
    buffer->length = 0;
    buffer->failed = false;
}

void buffer_append_number(struct buffer *buffer, uint64_t number);
void buffer_append_hex_number(struct buffer *buffer, uint64_t number);
/* The low `width` bytes of the number, big-endian. */
void buffer_append_integer(struct buffer *buffer, size_t width, uint64_t number);
/* Two lowercase digits for each byte. */
void buffer_append_hex(struct buffer *buffer, struct text bytes);
PRINTF_LIKE(2, 3) void buffer_format(struct buffer *buffer, const char *format, ...);
/* Unlike the other writes, this keeps the part that fitted. */
PRINTF_LIKE(2, 0) void buffer_vformat(struct buffer *buffer, const char *format, va_list arguments);
/* The contents as a C string, or NULL if the buffer has failed or has no room for the NUL. */
MUST_USE const char *buffer_string(struct buffer *buffer);
void buffer_release(struct buffer *buffer);

enum {
    LONGEST_NUMBER = 20
};

/* The digits may start anywhere in the storage. */
struct text number_text(char storage[LONGEST_NUMBER], uint64_t number);
