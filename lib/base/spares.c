/* A short free list. */
#include "base/spares.h"

/* A spare is still out of bounds to whoever freed it. */
#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(start, size) ((void)(start), (void)(size))
#define ASAN_UNPOISON_MEMORY_REGION(start, size) ((void)(start), (void)(size))
#endif

/* About what one turn frees; more would be memory that an idle worker keeps. */
enum {
    MOST_SPARES = 64
};

struct spare {
    struct spare *next;
};

void *spares_take(struct spares *spares, const struct memory *memory, size_t size) {
    struct spare *spare = spares->first;
    if (!spare)
        return memory_alloc(memory, size);
    spares->first = spare->next;
    spares->count--;
    ASAN_UNPOISON_MEMORY_REGION(spare, size);
    return spare;
}

void spares_give(struct spares *spares, const struct memory *memory, void *object, size_t size) {
    if (spares->count == MOST_SPARES) {
        memory_free(memory, object);
        return;
    }
    struct spare *spare = object;
    spare->next = spares->first;
    spares->first = spare;
    spares->count++;
    spares->size = size;
    ASAN_POISON_MEMORY_REGION(spare + 1, size - sizeof *spare);
}

void spares_release(struct spares *spares, const struct memory *memory) {
    while (spares->first)
        memory_free(memory, spares_take(spares, memory, spares->size));
}
