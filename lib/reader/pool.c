/* The pool and the builder. */
#include "reader/pool.h"

#include <stdalign.h>
#include <stdarg.h>
#include <stdio.h>

/* Small for an appliance, yet a config of 100,000 locations takes only some thousand chunks. */
enum {
    CHUNK_SIZE = 32 * 1024
};

struct pool_chunk {
    struct pool_chunk *next;
    size_t size;
    max_align_t bytes[];
};

static char *add_chunk(struct pool *pool, size_t size) {
    const struct reader_setup *setup = pool->setup;
    struct pool_chunk *chunk = setup->allocator(setup->allocator_user, NULL, sizeof *chunk + size);
    if (!chunk)
        longjmp(pool->on_exhaustion, 1);
    memset(chunk->bytes, 0, size);
    chunk->next = pool->chunks;
    chunk->size = size;
    pool->chunks = chunk;
    return (char *)chunk->bytes;
}

void *pool_allocate(struct pool *pool, size_t size) {
    size += -size % alignof(max_align_t);
    if (size > CHUNK_SIZE / 4)
        return add_chunk(pool, size);
    if (!pool->room || size > pool->room_size) {
        pool->room = add_chunk(pool, CHUNK_SIZE);
        pool->room_size = CHUNK_SIZE;
    }
    char *bytes = pool->room;
    pool->room += size;
    pool->room_size -= size;
    return bytes;
}

char *pool_copy(struct pool *pool, const char *bytes, size_t length) {
    char *copy = pool_allocate(pool, length + 1);
    if (length)
        memcpy(copy, bytes, length);
    return copy;
}

char *pool_format(struct pool *pool, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    /* Without the test, GCC warns of a null format when it builds with UBSan. */
    int length = format ? vsnprintf(NULL, 0, format, arguments) : -1;
    va_end(arguments);
    if (length < 0)
        longjmp(pool->on_exhaustion, 1);
    char *text = pool_allocate(pool, (size_t)length + 1);
    va_start(arguments, format);
    vsnprintf(text, (size_t)length + 1, format, arguments);
    va_end(arguments);
    return text;
}

void pool_release(struct pool *pool) {
    /* The optimiser can't tell what this calls, so it keeps the call. */
    void *(*const volatile fill)(void *, int, size_t) = memset;
    while (pool->chunks) {
        struct pool_chunk *chunk = pool->chunks;
        pool->chunks = chunk->next;
        fill(chunk->bytes, 0, chunk->size);
        pool->setup->allocator(pool->setup->allocator_user, chunk, 0);
    }
}

static void builder_grow(struct builder *builder, size_t capacity) {
    char *larger = pool_allocate(builder->pool, capacity);
    if (builder->data)
        memcpy(larger, builder->data, builder->length);
    builder->data = larger;
    builder->capacity = capacity;
}

void builder_add(struct builder *builder, const void *bytes, size_t length) {
    if (!builder->data || length >= builder->capacity - builder->length)
        builder_grow(builder, 2 * (builder->length + length + 1));
    memcpy(builder->data + builder->length, bytes, length);
    builder->length += length;
    builder->data[builder->length] = '\0';
}

void builder_add_string(struct builder *builder, const char *string) {
    builder_add(builder, string, strlen(string));
}

/* Unlike tolower(), this doesn't depend on the locale. */
static int lower(char byte) {
    return byte >= 'A' && byte <= 'Z' ? byte - 'A' + 'a' : byte;
}

bool equal_ignoring_case(const char *left, const char *right) {
    while (*left && lower(*left) == lower(*right))
        left++, right++;
    return !*left && !*right;
}
