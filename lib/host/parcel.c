/* Making parcels, queueing them, and cutting them into slices. */
#include "host/parcel.h"

bool payload_read(struct payload *payload, const char *text, const void *bytes, int64_t length) {
    const char *data = text ? text : bytes;
    if ((text && bytes) || length < 0 || (uint64_t)length > SIZE_MAX / 4 || (length && !data))
        return false;
    payload->bytes = text && !length ? text_of(text) : (struct text){data, (size_t)length};
    return true;
}

void parcel_discard(struct parcel *parcel) {
    if (!parcel)
        return;
    struct memory memory = parcel->memory;
    memory_free(&memory, parcel);
}

static void destroy_parcel(struct block *block) {
    struct parcel *parcel = CONTAINER_OF(block, struct parcel, block);
    if (parcel->lent.release)
        parcel->lent.release(parcel->lent.release_user);
    parcel_discard(parcel);
}

struct parcel *parcel_new(const struct memory *memory, size_t prefix_length,
                          const struct payload *payload) {
    size_t copied = payload->release ? 0 : payload->bytes.length;
    struct parcel *parcel = memory_alloc(memory, sizeof *parcel + prefix_length + copied);
    if (!parcel)
        return NULL;
    *parcel = (struct parcel){.block = {destroy_parcel, 1, BLOCK_IN_MEMORY},
                              .memory = *memory,
                              .length = prefix_length + copied};
    if (payload->release)
        parcel->lent = *payload;
    if (copied)
        memcpy(parcel->own + prefix_length, payload->bytes.data, copied);
    return parcel;
}

static size_t weight_of(const struct parcel *parcel) {
    return sizeof *parcel + parcel->length + parcel->lent.bytes.length;
}

bool parcel_queue_admits(struct parcel_queue *queue) {
    if (queue->bytes < queue->limit)
        return true;
    queue->has_refused = true;
    return false;
}

void parcel_queue_push(struct parcel_queue *queue, struct parcel *parcel) {
    *(queue->first ? &queue->last->next : &queue->first) = parcel;
    queue->last = parcel;
    queue->bytes += weight_of(parcel);
}

struct parcel *parcel_queue_pop(struct parcel_queue *queue) {
    struct parcel *parcel = queue->first;
    if (!parcel)
        return NULL;
    queue->first = parcel->next;
    queue->bytes -= weight_of(parcel);
    return parcel;
}

void parcel_queue_release(struct parcel_queue *queue) {
    for (struct parcel *parcel; (parcel = parcel_queue_pop(queue));)
        block_release(&parcel->block);
}

void parcel_reader_open(struct parcel_reader *reader, struct parcel *parcel, size_t skipped) {
    struct text own = text_skip((struct text){parcel->own, parcel->length}, skipped);
    if (own.length)
        reader->own = slice_share(&parcel->block, own);
    if (parcel->lent.bytes.length)
        reader->lent = slice_share(&parcel->block, parcel->lent.bytes);
}

struct slice parcel_reader_cut(struct parcel_reader *reader, size_t limit) {
    return slice_cut(reader->own.length ? &reader->own : &reader->lent, limit);
}

void parcel_reader_release(struct parcel_reader *reader) {
    slice_release(&reader->own);
    slice_release(&reader->lent);
}
