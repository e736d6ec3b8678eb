/* Many allocations with one lifetime, and hooks that run when it ends. */
#pragma once

#include "base/memory.h"
#include "base/text.h"

struct arena {
    const struct memory *memory;
    char *free;
    size_t room;
    size_t allocated; /* Heap bytes taken so far, against the limit. */
    size_t limit;
    struct arena_chunk *chunks;
    struct arena_hook *hooks;
};

/* `limit` bounds what the arena takes from `memory`. */
void arena_init(struct arena *arena, const struct memory *memory, size_t limit);
/* Gives a new arena aligned storage to use before it allocates any. */
void arena_seed(struct arena *arena, void *storage, size_t size);
/* Runs the hooks, newest first, and frees everything. The arena is then as new. */
void arena_release(struct arena *arena);

MUST_USE void *arena_alloc(struct arena *arena, size_t size);
MUST_USE void *arena_zalloc(struct arena *arena, size_t size);
/* Zeroed; NULL when count * size overflows. */
MUST_USE void *arena_array(struct arena *arena, size_t count, size_t size);
/* Copies end in a NUL that their length leaves out. `data` is NULL on failure. */
MUST_USE struct text arena_copy(struct arena *arena, struct text text);
MUST_USE struct text arena_copy_lower(struct arena *arena, struct text text);
MUST_USE struct text arena_join(struct arena *arena, struct text first, struct text second);
/* Has `dispose` called on release. On failure it is called at once, so nothing leaks. */
MUST_USE bool arena_on_release(struct arena *arena, void (*dispose)(void *object), void *object);
/* Has the bytes wiped on release. On failure they are wiped at once. */
MUST_USE bool arena_wipe_on_release(struct arena *arena, const void *bytes, size_t size);

#define ARENA_NEW(arena, type) ((type *)arena_zalloc(arena, sizeof(type)))
