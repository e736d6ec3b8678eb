/* A bump allocator over a list of chunks. */
#include "base/arena.h"

#include <stdalign.h>

/* Chunks grow with the arena, so small ones waste little and large ones allocate rarely. */
enum {
    SMALLEST_CHUNK = 2048,
    LARGEST_CHUNK = 64 * 1024,
    ALIGNMENT = alignof(max_align_t)
};

struct arena_chunk {
    struct arena_chunk *next;
    alignas(max_align_t) char bytes[];
};

struct arena_hook {
    struct arena_hook *next;
    void (*dispose)(void *object);
    void *object;
};

void arena_init(struct arena *arena, const struct memory *memory, size_t limit) {
    *arena = (struct arena){.memory = memory, .limit = MIN(limit, SIZE_MAX / 2)};
}

void arena_seed(struct arena *arena, void *storage, size_t size) {
    arena->free = storage;
    arena->room = size - size % ALIGNMENT;
}

void arena_release(struct arena *arena) {
    while (arena->hooks) {
        struct arena_hook *hook = arena->hooks;
        arena->hooks = hook->next;
        hook->dispose(hook->object);
    }
    while (arena->chunks) {
        struct arena_chunk *chunk = arena->chunks;
        arena->chunks = chunk->next;
        memory_free(arena->memory, chunk);
    }
    arena_init(arena, arena->memory, arena->limit);
}

static void *alloc_from_new_chunk(struct arena *arena, size_t size) {
    size_t usual = arena->allocated < LARGEST_CHUNK / 2 ? SMALLEST_CHUNK : LARGEST_CHUNK;
    size_t left = arena->limit - arena->allocated;
    if (size > left)
        return NULL;
    size_t capacity = size > usual / 2 ? size : MIN(usual, left);
    struct arena_chunk *chunk = memory_alloc(arena->memory, sizeof *chunk + capacity);
    if (!chunk)
        return NULL;
    chunk->next = arena->chunks;
    arena->chunks = chunk;
    arena->allocated += capacity;
    if (capacity > size)
        arena_seed(arena, chunk->bytes + size, capacity - size);
    return chunk->bytes;
}

void *arena_alloc(struct arena *arena, size_t size) {
    if (size > SIZE_MAX / 2)
        return NULL;
    size = (MAX(size, 1) + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    if (size > arena->room)
        return alloc_from_new_chunk(arena, size);
    void *pointer = arena->free;
    arena->free += size;
    arena->room -= size;
    return pointer;
}

void *arena_zalloc(struct arena *arena, size_t size) {
    void *pointer = arena_alloc(arena, size);
    return pointer ? memset(pointer, 0, size) : NULL;
}

void *arena_array(struct arena *arena, size_t count, size_t size) {
    if (size != 0 && count > SIZE_MAX / size)
        return NULL;
    return arena_zalloc(arena, count * size);
}

struct text arena_copy(struct arena *arena, struct text text) {
    return arena_join(arena, text, TEXT_NONE);
}

struct text arena_copy_lower(struct arena *arena, struct text text) {
    char *copy = arena_alloc(arena, text.length + 1);
    if (!copy)
        return TEXT_NONE;
    for (size_t i = 0; i < text.length; i++)
        copy[i] = ascii_lower(text.data[i]);
    copy[text.length] = '\0';
    return (struct text){copy, text.length};
}

struct text arena_join(struct arena *arena, struct text first, struct text second) {
    size_t length = first.length + second.length;
    char *joined = arena_alloc(arena, length + 1);
    if (!joined)
        return TEXT_NONE;
    if (first.length)
        memcpy(joined, first.data, first.length);
    if (second.length)
        memcpy(joined + first.length, second.data, second.length);
    joined[length] = '\0';
    return (struct text){joined, length};
}

bool arena_on_release(struct arena *arena, void (*dispose)(void *object), void *object) {
    struct arena_hook *hook = arena_alloc(arena, sizeof *hook);
    if (!hook) {
        dispose(object);
        return false;
    }
    *hook = (struct arena_hook){arena->hooks, dispose, object};
    arena->hooks = hook;
    return true;
}

static void wipe_text(void *object) {
    const struct text *text = object;
    memory_wipe((void *)text->data, text->length);
}

bool arena_wipe_on_release(struct arena *arena, const void *bytes, size_t size) {
    struct text *secret = arena_alloc(arena, sizeof *secret);
    if (!secret) {
        memory_wipe((void *)bytes, size);
        return false;
    }
    *secret = (struct text){bytes, size};
    return arena_on_release(arena, wipe_text, secret);
}
