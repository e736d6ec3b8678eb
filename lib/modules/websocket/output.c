/* Framing published messages, and compressing messages for clients that agreed to that. */
#include "modules/websocket/websocket.h"

static enum websocket_opcode opcode_for(const struct published *message) {
    return message->is_text ? WEBSOCKET_TEXT : WEBSOCKET_BINARY;
}

static bool encode_plain(const struct published *message, struct services *services,
                         struct buffer *out) {
    (void)services;
    websocket_write_header(opcode_for(message), message->bytes.length, out);
    return true;
}

static bool encode_deflated(const struct published *message, struct services *services,
                            struct buffer *out) {
    return !websocket_write_deflated(websocket_zlib_of(services), opcode_for(message),
                                     message->bytes, out) &&
           encode_plain(message, services, out);
}

const struct topic_format *websocket_topic_format(const edge_websocket *socket) {
    static const struct topic_format plain = {FORMAT_WEBSOCKET, encode_plain};
    static const struct topic_format deflated = {FORMAT_WEBSOCKET_DEFLATED, encode_deflated};
    return socket->deflates ? &deflated : &plain;
}

struct host_buffer *websocket_compress_frame(edge_websocket *socket, struct host_buffer *frame) {
    enum websocket_opcode opcode = (enum websocket_opcode)(frame->own[0] & WEBSOCKET_OPCODE_BITS);
    if (!socket->deflates || frame->is_published || opcode >= WEBSOCKET_CLOSE)
        return frame;
    const struct services *services = socket->exchange->session.services;
    const struct memory *memory = services->loop->memory;
    struct text message = host_buffer_payload(frame, websocket_header_length(frame->own));
    struct buffer out = buffer_growing(NULL, 0, memory, host_buffer_length(frame));
    struct host_buffer *smaller = NULL;
    if (websocket_write_deflated(websocket_zlib_of(services), opcode, message, &out) && !out.failed)
        smaller = host_buffer_new(memory, 0, &(struct payload){.bytes = buffer_text(&out)});
    buffer_release(&out);
    if (smaller)
        block_release(&frame->block);
    return smaller ? smaller : frame;
}
