/* Sending and receiving a handover's records. */
#include "server/handover/record.h"

#include "base/cursor.h"
#include "base/memory.h"
#include "io/io.h"
#include "io/passing.h"

enum {
    HEAD_BYTES = 3
};

void record_send(struct record_stream *stream, enum record_kind kind, struct text bytes,
                 int descriptor) {
    bytes = text_head(bytes, LONGEST_RECORD);
    const uint8_t head[HEAD_BYTES] = {(uint8_t)kind, (uint8_t)(bytes.length >> 8),
                                      (uint8_t)bytes.length};
    if (!stream->error)
        stream->error = passing_send(stream->socket, text_of_bytes(head, sizeof head), descriptor,
                                     stream->deadline);
    if (!stream->error)
        stream->error = passing_send(stream->socket, bytes, IO_NO_DESCRIPTOR, stream->deadline);
}

static bool receive(struct record_stream *stream, size_t length) {
    if (!stream->error)
        stream->error = passing_receive(stream->socket, stream->storage, length,
                                        &stream->descriptor, stream->deadline);
    stream->bytes = (struct text){stream->storage, stream->error ? 0 : length};
    return !stream->error;
}

bool record_receive(struct record_stream *stream) {
    passing_close(stream->descriptor);
    stream->descriptor = IO_NO_DESCRIPTOR;
    if (!receive(stream, HEAD_BYTES))
        return false;
    struct cursor head = cursor_of(stream->bytes);
    uint64_t length;
    stream->kind = (enum record_kind)cursor_next(&head);
    return cursor_integer(&head, 2, &length) && receive(stream, (size_t)length);
}

int record_take_descriptor(struct record_stream *stream) {
    int descriptor = stream->descriptor;
    stream->descriptor = IO_NO_DESCRIPTOR;
    if (descriptor < 0 && !stream->error)
        stream->error = -EPROTO;
    return descriptor;
}

void record_stream_release(struct record_stream *stream) {
    passing_close(stream->descriptor);
    memory_wipe(stream->storage, sizeof stream->storage);
}
