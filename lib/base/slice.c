/* Cutting slices, and the plain heap block. */
#include "base/slice.h"

struct heap_block {
    struct block block;
    const struct memory *memory;
    char bytes[];
};

static void destroy_heap_block(struct block *block) {
    struct heap_block *heap = CONTAINER_OF(block, struct heap_block, block);
    memory_free(heap->memory, heap);
}

void slice_advance(struct slice *slice, size_t count) {
    count = MIN(count, slice->length);
    if (slice_is_file(slice))
        slice->offset += count;
    else if (count)
        slice->data += count;
    slice->length -= count;
}

struct slice slice_cut(struct slice *slice, size_t count) {
    struct slice front = *slice;
    if (count >= slice->length) {
        *slice = (struct slice){0};
        return front;
    }
    if (front.owner)
        block_retain(front.owner);
    front.length = count;
    slice_advance(slice, count);
    return front;
}

char *slice_alloc(struct slice *slice, const struct memory *memory, size_t length) {
    struct heap_block *heap =
        length > SIZE_MAX / 2 ? NULL : memory_alloc(memory, sizeof *heap + length);
    if (!heap)
        return NULL;
    heap->block = (struct block){destroy_heap_block, 1, BLOCK_IN_MEMORY};
    heap->memory = memory;
    *slice = (struct slice){.owner = &heap->block, .data = heap->bytes, .length = length};
    return heap->bytes;
}

bool slice_copy(struct slice *slice, const struct memory *memory, struct text text) {
    char *bytes = slice_alloc(slice, memory, text.length);
    if (bytes && text.length)
        memcpy(bytes, text.data, text.length);
    return bytes != NULL;
}

bool slice_keep(struct slice *kept, const struct memory *memory, const struct slice *slice) {
    if (!slice->owner)
        return slice_copy(kept, memory, slice_text(slice));
    *kept = *slice;
    block_retain(kept->owner);
    return true;
}
