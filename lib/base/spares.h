/* Freed objects of one size, kept for reuse on one thread. Zeroed, there are none. */
#pragma once

#include "base/memory.h"

struct spares {
    struct spare *first;
    size_t count;
};

/* Not zeroed. `size` is the same on every call, and at least a pointer's. */
MUST_USE void *spares_take(struct spares *spares, const struct memory *memory, size_t size);
void spares_give(struct spares *spares, const struct memory *memory, void *object);
void spares_release(struct spares *spares, const struct memory *memory);
