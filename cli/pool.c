/* The pool, as a list of the C library's allocations. */
#include "pool.h"

#include "path.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

struct allocation {
    struct allocation *earlier;
    size_t size;
    max_align_t bytes[];
};

void exit_out_of_memory(void) {
    fputs("edge-cli: out of memory\n", stderr);
    _Exit(EXIT_FAILURE);
}

void *pool_allocate(struct pool *pool, size_t size) {
    struct allocation *added = calloc(1, sizeof *added + size);
    if (!added)
        exit_out_of_memory();
    added->earlier = pool->latest;
    added->size = size;
    pool->latest = added;
    return added->bytes;
}

char *pool_copy(struct pool *pool, const void *bytes, size_t length) {
    return memcpy(pool_allocate(pool, length + 1), length ? bytes : "", length);
}

char *pool_string(struct pool *pool, const char *text) {
    return text ? pool_copy(pool, text, strlen(text)) : NULL;
}

/* Without `nonnull`, GCC 12 warns of a null format on a path that its own sanitizer adds. */
__attribute__((nonnull)) char *pool_format(struct pool *pool, const char *format, ...) {
    va_list to_measure;
    va_list to_write;
    va_start(to_measure, format);
    va_copy(to_write, to_measure);
    char none[1];
    int length = vsnprintf(none, sizeof none, format, to_measure);
    size_t size = length < 0 ? 1 : (size_t)length + 1;
    char *text = pool_allocate(pool, size);
    vsnprintf(text, size, format, to_write);
    va_end(to_write);
    va_end(to_measure);
    return text;
}

const char *path_join(struct pool *pool, const char *folder, const char *path) {
    size_t length = folder && !path_is_absolute(path) ? strlen(folder) : 0;
    return length ? pool_format(pool, "%s%s%s", folder, folder[length - 1] == '/' ? "" : "/", path)
                  : path;
}

void pool_release(struct pool *pool) {
    for (struct allocation *freed; (freed = pool->latest); free(freed)) {
        pool->latest = freed->earlier;
        volatile char *bytes = (volatile char *)freed->bytes;
        for (size_t i = 0; i < freed->size; i++)
            bytes[i] = 0;
    }
}

bool equal(const char *left, const char *right) {
    return strcmp(left, right) == 0;
}

const char *after_prefix(const char *text, const char *prefix) {
    for (; *prefix; prefix++, text++)
        if (*text != *prefix)
            return NULL;
    return text;
}
