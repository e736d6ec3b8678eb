/*
 * The reader's memory, which is freed all at once. Running out of it jumps back to where the reader
 * was entered, so no caller has a result to check. Nothing allocates from it inside a library call.
 */
#pragma once

#include "reader/reader.h"

#include <setjmp.h>
#include <stdio.h>
#include <string.h>

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))
/* mingw-w64 names its own dialect, since the old C runtime of Windows lacks C99's formats. */
#ifdef __MINGW_PRINTF_FORMAT
#define PRINTF_LIKE(format_index, first) \
    __attribute__((format(__MINGW_PRINTF_FORMAT, format_index, first)))
#else
#define PRINTF_LIKE(format_index, first) __attribute__((format(printf, format_index, first)))
#endif

struct pool {
    const struct reader_setup *setup; /* Has the allocator. */
    jmp_buf on_exhaustion;
    struct pool_chunk *chunks;
    char *room;
    size_t room_size;
};

/* The bytes are zeroed. */
void *pool_allocate(struct pool *pool, size_t size);
char *pool_copy(struct pool *pool, const char *bytes, size_t length);
char *pool_format(struct pool *pool, const char *format, ...) PRINTF_LIKE(2, 3);
/* A config may have secrets in it, so this wipes all that it frees. */
void pool_release(struct pool *pool);

/* Bytes that grow, in a pool. Once anything has been added, a NUL follows them. */
struct builder {
    struct pool *pool;
    char *data;
    size_t length;
    size_t capacity;
};

void builder_add(struct builder *builder, const void *bytes, size_t length);
void builder_add_string(struct builder *builder, const char *string);

static inline const char *builder_string(const struct builder *builder) {
    return builder->data ? builder->data : "";
}

static inline char *pool_string(struct pool *pool, const char *text) {
    return pool_copy(pool, text, strlen(text));
}

static inline bool equal(const char *left, const char *right) {
    return strcmp(left, right) == 0;
}

bool equal_ignoring_case(const char *left, const char *right);

/* What follows `prefix`, or NULL if `text` doesn't start with it. */
static inline const char *after_prefix(const char *text, const char *prefix) {
    size_t length = strlen(prefix);
    return strncmp(text, prefix, length) == 0 ? text + length : NULL;
}
