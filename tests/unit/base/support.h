/* What the tests of the base types share: seeded numbers and an allocator that runs out. */
#pragma once

#include "base/memory.h"
#include "base/text.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

static inline size_t random_below(uint64_t *seed, size_t bound) {
    *seed = *seed * 6364136223846793005U + 1442695040888963407U;
    return (size_t)(*seed >> 33) % bound;
}

static inline void *resize_while_allowed(void *user, void *pointer, size_t size) {
    size_t *allowed = user;
    if (size && *allowed == 0)
        return NULL;
    *allowed -= size != 0;
    return memory_system.resize(NULL, pointer, size);
}

/* Each allocation counts `allowed` down, and fails when it is zero. */
static inline struct memory memory_allowing(size_t *allowed) {
    return (struct memory){resize_while_allowed, allowed};
}

/* Writes `start`, and letters up to `length` in all. */
static inline struct text padded(char *storage, const char *start, size_t length) {
    struct text head = text_head(text_of(start), length);
    memset(storage, 'a', length);
    memcpy(storage, head.data, head.length);
    return (struct text){storage, length};
}

static inline void assert_text(struct text text, const char *expected) {
    if (!text_equal(text, text_of(expected)))
        fail_msg("\"%.*s\" is not \"%s\"", TEXT_ARGUMENTS(text), expected);
}
