/*
 * An allocator for one thread that keeps small freed blocks for reuse. nghttp2 allocates several
 * for each stream and frees them in bursts, which overflow the C library's own short lists.
 */
#pragma once

#include "base/memory.h"

enum {
    RECYCLER_LISTS = 16
};

/* Set `source`, and zero the rest. */
struct recycler {
    const struct memory *source;
    struct recycled_block *kept[RECYCLER_LISTS];
    size_t kept_bytes;
};

/* Frees the blocks that are kept. The recycler can still be used afterwards. */
void recycler_empty(struct recycler *recycler);

/* As MEMORY_HOOKS. A block from these hooks must be freed by them. `user` is the recycler. */
#define RECYCLER_HOOKS(recycler) \
    (recycler), recycler_malloc, recycler_free, recycler_calloc, recycler_realloc

void *recycler_malloc(size_t size, void *user);
void recycler_free(void *pointer, void *user);
void *recycler_calloc(size_t count, size_t size, void *user);
void *recycler_realloc(void *pointer, size_t size, void *user);
