/* Compressing and inflating whole messages with zlib. */
#include "proto/websocket/deflate.h"

#include "proto/websocket/websocket.h"

#define ZLIB_CONST
#include <zlib.h>

enum {
    RAW_WINDOW_BITS = -MAX_WBITS, /* The sign asks for no header and no checksum. */
    MEMORY_LEVEL = 8,             /* zlib's default. */
    SHORTEST_COMPRESSED = 64,
    /* A message is compressed in one go, and this much holds a worker for about 10 ms. */
    LONGEST_COMPRESSED = 1 << 20,
    LEAST_ROOM = 1024,
};
/* A flush ends with these bytes, which are left off on the wire. */
#define FLUSH_MARK TEXT("\x00\x00\xff\xff")

static void *allocate(void *memory, unsigned count, unsigned size) {
    return memory_array(memory, count, size);
}

static void release(void *memory, void *pointer) {
    memory_free(memory, pointer);
}

static z_stream *stream_new(const struct memory *memory, bool deflates) {
    z_stream *stream = memory_alloc(memory, sizeof *stream);
    if (!stream)
        return NULL;
    *stream = (z_stream){.zalloc = allocate, .zfree = release, .opaque = (void *)memory};
    if ((deflates ? deflateInit2(stream, Z_BEST_SPEED, Z_DEFLATED, RAW_WINDOW_BITS, MEMORY_LEVEL,
                                 Z_DEFAULT_STRATEGY)
                  : inflateInit2(stream, RAW_WINDOW_BITS)) == Z_OK)
        return stream;
    memory_free(memory, stream);
    return NULL;
}

void websocket_zlib_release(struct websocket_zlib *zlib, const struct memory *memory) {
    if (zlib->deflater)
        deflateEnd(zlib->deflater);
    if (zlib->inflater)
        inflateEnd(zlib->inflater);
    memory_free(memory, zlib->deflater);
    memory_free(memory, zlib->inflater);
    *zlib = (struct websocket_zlib){0};
}

bool websocket_deflate(struct websocket_zlib *zlib, const struct memory *memory,
                       struct text message, struct buffer *out) {
    if (message.length < SHORTEST_COMPRESSED || message.length > LONGEST_COMPRESSED)
        return false;
    if (!zlib->deflater)
        zlib->deflater = stream_new(memory, true);
    z_stream *stream = zlib->deflater;
    char *room = buffer_reserve(out, message.length);
    if (!stream || !room || deflateReset(stream) != Z_OK)
        return false;
    stream->next_in = (const Bytef *)message.data;
    stream->next_out = (Bytef *)room;
    stream->avail_in = stream->avail_out = (uInt)message.length;
    if (deflate(stream, Z_SYNC_FLUSH) != Z_OK || !stream->avail_out)
        return false;
    out->length += message.length - stream->avail_out - FLUSH_MARK.length;
    return true;
}

/* The room doubles as the message grows, so a claim of great size costs nothing by itself. */
static int inflate_piece(z_stream *stream, struct text piece, struct buffer *out, bool *has_ended) {
    stream->next_in = (const Bytef *)piece.data;
    stream->avail_in = (uInt)piece.length;
    do {
        size_t wanted = MIN(MAX(out->length, LEAST_ROOM), out->limit - out->length);
        char *room = buffer_reserve(out, wanted);
        if (!room)
            return WEBSOCKET_INTERNAL_ERROR;
        stream->next_out = (Bytef *)room;
        stream->avail_out = (uInt)wanted;
        int status = inflate(stream, Z_SYNC_FLUSH);
        out->length += wanted - stream->avail_out;
        if (status != Z_OK && status != Z_BUF_ERROR && status != Z_STREAM_END)
            return status == Z_MEM_ERROR ? WEBSOCKET_INTERNAL_ERROR : WEBSOCKET_PROTOCOL_ERROR;
        if (out->length == out->limit)
            return WEBSOCKET_TOO_LARGE;
        *has_ended = status == Z_STREAM_END;
    } while (!stream->avail_out && !*has_ended);
    return 0;
}

int websocket_inflate(struct websocket_zlib *zlib, const struct memory *memory,
                      struct text compressed, struct buffer *out) {
    enum {
        AT_END_OF_BLOCK = 128 /* A flag in zlib's `data_type`. */
    };
    if (!zlib->inflater)
        zlib->inflater = stream_new(memory, false);
    z_stream *stream = zlib->inflater;
    if (!stream || inflateReset(stream) != Z_OK)
        return WEBSOCKET_INTERNAL_ERROR;
    bool has_ended = false;
    int code = inflate_piece(stream, compressed, out, &has_ended);
    /* A client that can't flush ends with a final block and one byte of padding (section 7.2.3.4).
     */
    if (!code && has_ended && stream->avail_in > 1)
        return WEBSOCKET_PROTOCOL_ERROR;
    if (!code && !has_ended && compressed.length)
        code = inflate_piece(stream, FLUSH_MARK, out, &has_ended);
    if (!code && !has_ended && compressed.length && !(stream->data_type & AT_END_OF_BLOCK))
        return WEBSOCKET_PROTOCOL_ERROR;
    return code || buffer_string(out) ? code : WEBSOCKET_INTERNAL_ERROR;
}
