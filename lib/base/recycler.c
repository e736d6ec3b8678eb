/* Free lists by size, with each block's size in a header before it. */
#include "base/recycler.h"

#include "base/quota.h"

#include <stdalign.h>
#include <stdint.h>
#include <string.h>

/* List N holds blocks of N steps. The first list stays empty, and stands for "not to be kept". */
enum {
    SIZE_STEP = 32,
    LARGEST_KEPT = SIZE_STEP * (RECYCLER_LISTS - 1),
};

/* This holds what a few hundred streams free. */
#define MOST_KEPT_BYTES (256 * KIB)

struct recycled_block {
    struct recycled_block *next;
    size_t list;
    alignas(max_align_t) char bytes[];
};

/*
 * Reuse would hide faults from AddressSanitizer. Kept blocks would also count against a quota, and
 * could make an idle server refuse connections.
 */
static bool may_keep(const struct recycler *recycler) {
#if defined(__SANITIZE_ADDRESS__) || defined(FUZZING)
    (void)recycler;
    return false;
#else
    return !quota_applies(recycler->source);
#endif
}

/* Allocates a block, or resizes `old`. */
static void *resize(const struct recycler *recycler, struct recycled_block *old, size_t size,
                    size_t list) {
    struct recycled_block *block =
        size > SIZE_MAX / 2 ? NULL : memory_resize(recycler->source, old, sizeof *block + size);
    if (!block)
        return NULL;
    block->list = list;
    return block->bytes;
}

void *recycler_malloc(size_t size, void *user) {
    struct recycler *recycler = user;
    size_t list = size > LARGEST_KEPT ? 0 : (size + SIZE_STEP - 1) / SIZE_STEP;
    struct recycled_block *block = recycler->kept[list];
    if (!block)
        return list && may_keep(recycler) ? resize(recycler, NULL, list * SIZE_STEP, list)
                                          : resize(recycler, NULL, size, 0);
    recycler->kept[list] = block->next;
    recycler->kept_bytes -= list * SIZE_STEP;
    return block->bytes;
}

void recycler_free(void *pointer, void *user) {
    struct recycler *recycler = user;
    if (!pointer)
        return;
    struct recycled_block *block = CONTAINER_OF(pointer, struct recycled_block, bytes);
    if (!block->list || recycler->kept_bytes >= MOST_KEPT_BYTES) {
        memory_free(recycler->source, block);
        return;
    }
    block->next = recycler->kept[block->list];
    recycler->kept[block->list] = block;
    recycler->kept_bytes += block->list * SIZE_STEP;
}

void *recycler_calloc(size_t count, size_t size, void *user) {
    void *pointer = size && count > SIZE_MAX / size ? NULL : recycler_malloc(count * size, user);
    return pointer ? memset(pointer, 0, count * size) : NULL;
}

void *recycler_realloc(void *pointer, size_t size, void *user) {
    return resize(user, pointer ? CONTAINER_OF(pointer, struct recycled_block, bytes) : NULL, size,
                  0);
}

void recycler_empty(struct recycler *recycler) {
    for (size_t list = 1; list < RECYCLER_LISTS; list++)
        while (recycler->kept[list]) {
            struct recycled_block *block = recycler->kept[list];
            recycler->kept[list] = block->next;
            memory_free(recycler->source, block);
        }
    recycler->kept_bytes = 0;
}
