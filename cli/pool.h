/* Memory that is freed all at once, and strings in it. Running out of it ends the program. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <string.h>

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))
/* To GCC, "printf" means the system's, and the old C runtime of Windows lacks C99's formats. */
#ifdef __clang__
#define FORMATS(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))
#else
#define FORMATS(format_index) __attribute__((format(gnu_printf, format_index, (format_index) + 1)))
#endif

struct pool {
    struct allocation *latest;
};

/* The bytes are zeroed. */
void *pool_allocate(struct pool *pool, size_t size);
/* A NUL follows the copy. */
char *pool_copy(struct pool *pool, const void *bytes, size_t length);
/* NULL gives NULL. */
char *pool_string(struct pool *pool, const char *text);
FORMATS(2) char *pool_format(struct pool *pool, const char *format, ...);
/* Puts `folder`, which may be NULL, before a path that is relative. */
const char *path_join(struct pool *pool, const char *folder, const char *path);
/* A config may have secrets in it, so this wipes what it frees. */
void pool_release(struct pool *pool);

_Noreturn void exit_out_of_memory(void);

bool equal(const char *left, const char *right);
/* What follows `prefix`, or NULL if `text` doesn't start with it. */
const char *after_prefix(const char *text, const char *prefix);
