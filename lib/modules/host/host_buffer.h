/* Bytes on their way from a host's thread to a worker, copied or lent, and a bounded queue. */
#pragma once

#include "modules/host/handle.h"

#include <edge/edge.h>

/* The bytes as the public structs give them. */
struct payload {
    struct text bytes;
    edge_release_callback *release;
    void *release_user;
    bool is_latest;
};

/* These return NULL, or what is wrong with the host's struct. */
const char *payload_read(struct payload *payload, const char *text, const void *bytes,
                         int64_t length);
const char *payload_from_chunk(struct payload *payload, const edge_chunk *chunk, bool *is_last);
const char *payload_from_message(struct payload *payload, const edge_message *message,
                                 bool *is_text);

#define BAD_STRUCT "the struct is NULL, or its `size` or a reserved field is wrong"

static inline edge_chunk chunk_of(struct text bytes, bool is_last) {
    return (edge_chunk){.size = sizeof(edge_chunk),
                        .bytes = bytes.length ? bytes.data : "",
                        .length = (int64_t)bytes.length,
                        .last = is_last ? EDGE_ON : 0};
}

/* Any thread may make a buffer. Once the worker has the buffer, it is an ordinary block. */
struct host_buffer {
    struct block block;
    struct host_buffer *next, *previous;
    uint64_t sequence; /* The number of the last publication before it was queued. */
    bool is_latest;
    bool is_published;
    struct memory memory;
    struct payload lent;
    size_t length; /* `own` has the prefix, and then the payload unless that is lent. */
    char own[];
};

static inline size_t host_buffer_length(const struct host_buffer *buffer) {
    return buffer->length + buffer->lent.bytes.length;
}

/* What follows a prefix of that length. */
static inline struct text host_buffer_payload(const struct host_buffer *buffer, size_t prefix) {
    return buffer->lent.release ? buffer->lent.bytes
                                : text_skip((struct text){buffer->own, buffer->length}, prefix);
}

/* The caller writes the prefix. */
MUST_USE struct host_buffer *host_buffer_new(const struct memory *memory, size_t prefix_length,
                                             const struct payload *payload);
/* Frees a buffer that no worker took, or NULL. Lent bytes get no release callback. */
void host_buffer_discard(struct host_buffer *buffer);

/* A queue is guarded by its handle's lock. It starts zeroed, apart from `limit`. */
struct host_buffer_queue {
    struct host_buffer *first, *last;
    size_t bytes; /* Includes each buffer's overhead, so that empty buffers count too. */
    size_t limit;
    bool has_refused;
    const _Atomic uint64_t *published; /* The newest publication's number, once it subscribes. */
    struct host_buffer *latest;        /* The waiting buffer that the next `latest` one replaces. */
    /* Replaced buffers whose bytes are lent, which only the worker may give back. */
    struct host_buffer *_Atomic replaced;
};

/* Returns false, and notes the refusal, if `limit` bytes are waiting that it wouldn't replace. */
MUST_USE bool host_buffer_queue_admits(struct host_buffer_queue *queue,
                                       const struct payload *payload);
void host_buffer_queue_push(struct host_buffer_queue *queue, struct host_buffer *buffer);
/* Queues a payload and wakes the worker. Returns an EDGE_* code. An empty last one always fits. */
MUST_USE int host_buffer_queue_send(struct host_buffer_queue *queue, struct handle *handle,
                                    const struct payload *payload, bool is_last);
MUST_USE struct host_buffer *host_buffer_queue_pop(struct host_buffer_queue *queue);
/* Whether the queue has refused a write, and has room again. */
static inline bool host_buffer_queue_has_recovered(const struct host_buffer_queue *queue) {
    return queue->has_refused && queue->bytes <= queue->limit / 2;
}
/* The same, but true only once for each refusal. It takes the lock. */
bool host_buffer_queue_take_recovery(struct host_buffer_queue *queue, struct handle *handle);
/* Call this on the worker, without the lock. */
void host_buffer_queue_release_replaced(struct host_buffer_queue *queue, struct handle *handle);
/* Call this on the worker, once the handle is closed, and without the lock. */
void host_buffer_queue_release(struct host_buffer_queue *queue);

/* What is left to send of one buffer. Only the worker uses it. A zeroed reader is empty. */
struct host_buffer_reader {
    struct slice own;
    struct slice lent;
};

/* The reader must be empty. It takes its own references, and skips `skipped` bytes. */
void host_buffer_reader_open(struct host_buffer_reader *reader, struct host_buffer *buffer,
                             size_t skipped);
struct slice host_buffer_reader_cut(struct host_buffer_reader *reader, size_t limit);
void host_buffer_reader_release(struct host_buffer_reader *reader);

static inline bool host_buffer_reader_is_empty(const struct host_buffer_reader *reader) {
    return !reader->own.length && !reader->lent.length;
}
