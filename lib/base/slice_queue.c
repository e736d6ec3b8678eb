/* A queue of slices kept contiguous, so that its front can be handed to a gathering write. */
#include "base/slice_queue.h"

enum {
    FIRST_CAPACITY = 4
};

static bool make_room(struct slice_queue *queue, const struct memory *memory) {
    if (queue->first + queue->count < queue->capacity)
        return true;
    if (queue->first > queue->count) {
        memcpy(queue->slots, queue->slots + queue->first, queue->count * sizeof *queue->slots);
        queue->first = 0;
        return true;
    }
    if (queue->capacity > UINT32_MAX / 2 / sizeof *queue->slots)
        return false;
    uint32_t capacity = queue->capacity ? queue->capacity * 2 : FIRST_CAPACITY;
    struct slice *slots = memory_resize(memory, queue->slots, capacity * sizeof *slots);
    if (!slots)
        return false;
    queue->slots = slots;
    queue->capacity = capacity;
    return true;
}

bool slice_queue_push(struct slice_queue *queue, const struct memory *memory,
                      const struct slice *slice) {
    if (slice->length == 0)
        return true;
    if (!make_room(queue, memory) ||
        !slice_keep(&queue->slots[queue->first + queue->count], memory, slice))
        return false;
    queue->count++;
    queue->bytes += slice->length;
    return true;
}

struct slice slice_queue_pop(struct slice_queue *queue, size_t limit) {
    struct slice *front = slice_queue_front(queue);
    if (!front)
        return (struct slice){0};
    struct slice taken = slice_cut(front, limit);
    queue->bytes -= taken.length;
    if (front->length == 0) {
        queue->count--;
        queue->first = queue->count ? queue->first + 1 : 0;
    }
    return taken;
}

void slice_queue_drop(struct slice_queue *queue, size_t bytes) {
    while (bytes && queue->count) {
        struct slice dropped = slice_queue_pop(queue, bytes);
        bytes -= dropped.length;
        slice_release(&dropped);
    }
}

void slice_queue_release(struct slice_queue *queue, const struct memory *memory) {
    slice_queue_drop(queue, SIZE_MAX);
    memory_free(memory, queue->slots);
    *queue = (struct slice_queue){0};
}
