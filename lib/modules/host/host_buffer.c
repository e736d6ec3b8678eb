/* Reading the host's payloads, and making, queueing and slicing host buffers. */
#include "modules/host/host_buffer.h"

#include "config/schema.h"

const char *payload_read(struct payload *payload, const char *text, const void *bytes,
                         int64_t length) {
    const char *data = text ? text : bytes;
    if ((text && bytes) || length < 0 || (uint64_t)length > SIZE_MAX / 4 || (length && !data))
        return "give `text`, or `bytes` and `length`";
    payload->bytes = text && !length ? text_of(text) : (struct text){data, (size_t)length};
    return NULL;
}

const char *payload_from_chunk(struct payload *payload, const edge_chunk *chunk, bool *is_last) {
    edge_chunk own;
    struct problem problem;
    if (!options_resize(&own, sizeof own, chunk, &problem) || own.reserved)
        return BAD_STRUCT;
    *payload = (struct payload){.release = own.release, .release_user = own.release_user};
    *is_last = own.last == EDGE_ON;
    return payload_read(payload, own.text, own.bytes, own.length);
}

const char *payload_from_message(struct payload *payload, const edge_message *message,
                                 bool *is_text) {
    edge_message own;
    struct problem problem;
    if (!options_resize(&own, sizeof own, message, &problem) || own.reserved)
        return BAD_STRUCT;
    *payload = (struct payload){.release = own.release,
                                .release_user = own.release_user,
                                .is_latest = own.latest == EDGE_ON};
    *is_text = own.text != NULL || own.is_text == EDGE_ON;
    return payload_read(payload, own.text, own.bytes, own.length);
}

void host_buffer_discard(struct host_buffer *buffer) {
    if (!buffer)
        return;
    struct memory memory = buffer->memory;
    memory_free(&memory, buffer);
}

static void destroy_host_buffer(struct block *block) {
    struct host_buffer *buffer = CONTAINER_OF(block, struct host_buffer, block);
    if (buffer->lent.release)
        buffer->lent.release(buffer->lent.release_user);
    host_buffer_discard(buffer);
}

struct host_buffer *host_buffer_new(const struct memory *memory, size_t prefix_length,
                                    const struct payload *payload) {
    size_t copied = payload->release ? 0 : payload->bytes.length;
    struct host_buffer *buffer = memory_alloc(memory, sizeof *buffer + prefix_length + copied);
    if (!buffer)
        return NULL;
    *buffer = (struct host_buffer){.block = {destroy_host_buffer, 1, BLOCK_IN_MEMORY},
                                   .memory = *memory,
                                   .is_latest = payload->is_latest,
                                   .length = prefix_length + copied};
    if (payload->release)
        buffer->lent = *payload;
    if (copied)
        memcpy(buffer->own + prefix_length, payload->bytes.data, copied);
    return buffer;
}

static size_t weight_of(const struct host_buffer *buffer) {
    return sizeof *buffer + host_buffer_length(buffer);
}

bool host_buffer_queue_admits(struct host_buffer_queue *queue, const struct payload *payload) {
    /* Lent bytes count until the worker has given them back, so replacing them makes no room. */
    bool makes_room = payload->is_latest && queue->latest && !queue->latest->lent.release;
    if (queue->bytes < queue->limit || makes_room)
        return true;
    queue->has_refused = true;
    return false;
}

static void unlink_buffer(struct host_buffer_queue *queue, struct host_buffer *buffer) {
    *(buffer->previous ? &buffer->previous->next : &queue->first) = buffer->next;
    *(buffer->next ? &buffer->next->previous : &queue->last) = buffer->previous;
    if (queue->latest == buffer)
        queue->latest = NULL;
}

static void drop_latest(struct host_buffer_queue *queue) {
    struct host_buffer *buffer = queue->latest;
    unlink_buffer(queue, buffer);
    if (buffer->lent.release) {
        buffer->next = queue->replaced;
        queue->replaced = buffer;
        return;
    }
    queue->bytes -= weight_of(buffer);
    host_buffer_discard(buffer);
}

void host_buffer_queue_push(struct host_buffer_queue *queue, struct host_buffer *buffer) {
    if (buffer->is_latest && queue->latest)
        drop_latest(queue);
    if (buffer->is_latest)
        queue->latest = buffer;
    buffer->sequence = queue->published ? *queue->published : 0;
    buffer->next = NULL;
    buffer->previous = queue->last;
    *(queue->last ? &queue->last->next : &queue->first) = buffer;
    queue->last = buffer;
    queue->bytes += weight_of(buffer);
}

static void release_chain(struct host_buffer *buffer) {
    for (struct host_buffer *next; buffer; buffer = next) {
        next = buffer->next;
        block_release(&buffer->block);
    }
}

void host_buffer_queue_release_replaced(struct host_buffer_queue *queue, struct handle *handle) {
    if (!queue->replaced)
        return;
    handle_lock(handle);
    struct host_buffer *chain = queue->replaced;
    queue->replaced = NULL;
    for (const struct host_buffer *buffer = chain; buffer; buffer = buffer->next)
        queue->bytes -= weight_of(buffer);
    handle_unlock(handle);
    release_chain(chain);
}

int host_buffer_queue_send(struct host_buffer_queue *queue, struct handle *handle,
                           const struct payload *payload, bool is_last) {
    if ((payload->bytes.length || !is_last) && !host_buffer_queue_admits(queue, payload))
        return EDGE_ERROR_FULL;
    struct host_buffer *buffer = host_buffer_new(&handle->memory, 0, payload);
    if (!buffer)
        return EDGE_ERROR_MEMORY;
    host_buffer_queue_push(queue, buffer);
    handle_wake(handle);
    return EDGE_OK;
}

bool host_buffer_queue_take_recovery(struct host_buffer_queue *queue, struct handle *handle) {
    handle_lock(handle);
    bool has_recovered = handle_is_open(handle) && host_buffer_queue_has_recovered(queue);
    queue->has_refused = queue->has_refused && !has_recovered;
    handle_unlock(handle);
    return has_recovered;
}

struct host_buffer *host_buffer_queue_pop(struct host_buffer_queue *queue) {
    struct host_buffer *buffer = queue->first;
    if (!buffer)
        return NULL;
    unlink_buffer(queue, buffer);
    queue->bytes -= weight_of(buffer);
    return buffer;
}

void host_buffer_queue_release(struct host_buffer_queue *queue) {
    for (struct host_buffer *buffer; (buffer = host_buffer_queue_pop(queue));)
        block_release(&buffer->block);
    release_chain(queue->replaced);
    queue->replaced = NULL;
}

void host_buffer_reader_open(struct host_buffer_reader *reader, struct host_buffer *buffer,
                             size_t skipped) {
    struct text own = text_skip((struct text){buffer->own, buffer->length}, skipped);
    if (own.length)
        reader->own = slice_share(&buffer->block, own);
    if (buffer->lent.bytes.length)
        reader->lent = slice_share(&buffer->block, buffer->lent.bytes);
}

struct slice host_buffer_reader_cut(struct host_buffer_reader *reader, size_t limit) {
    return slice_cut(reader->own.length ? &reader->own : &reader->lent, limit);
}

void host_buffer_reader_release(struct host_buffer_reader *reader) {
    slice_release(&reader->own);
    slice_release(&reader->lent);
}
