/* Reading a client's frames, and joining them into messages. */
#include "proto/websocket/websocket.h"

#include "base/cursor.h"
#include "edge_features.h"

enum {
    FINAL_BIT = 0x80,
    RESERVED_BITS = 0x70,
    MASKED_BIT = 0x80,
    LENGTH_BITS = 0x7f,
    MASK_BYTES = 4,
};

void websocket_reader_init(struct websocket_reader *reader, const struct memory *memory,
                           size_t largest_message) {
    *reader = (struct websocket_reader){
        .header = buffer_over(reader->header_storage, sizeof reader->header_storage),
        .control = buffer_over(reader->control_storage, sizeof reader->control_storage),
        .message = buffer_growing(NULL, 0, memory, largest_message + 1),
    };
}

void websocket_reader_release(struct websocket_reader *reader) {
    buffer_release(&reader->message);
}

static bool is_control(enum websocket_opcode opcode) {
    return opcode >= WEBSOCKET_CLOSE;
}

static size_t width_of_length(int second) {
    return (second & LENGTH_BITS) == 127 ? 8 : (second & LENGTH_BITS) == 126 ? 2 : 0;
}

static bool gather_header(struct websocket_reader *reader, struct text *input, size_t wanted) {
    struct text part = text_head(*input, wanted - MIN(wanted, reader->header.length));
    buffer_append(&reader->header, part);
    *input = text_skip(*input, part.length);
    return reader->header.length >= wanted;
}

static bool may_come_next(const struct websocket_reader *reader, int first, int second) {
    int opcode = first & WEBSOCKET_OPCODE_BITS;
    bool may_be_compressed =
        reader->zlib && (opcode == WEBSOCKET_TEXT || opcode == WEBSOCKET_BINARY);
    int allowed = may_be_compressed ? WEBSOCKET_COMPRESSED_BIT : 0;
    if ((first & RESERVED_BITS & ~allowed) || !(second & MASKED_BIT))
        return false;
    if (opcode >= WEBSOCKET_CLOSE)
        return opcode <= WEBSOCKET_PONG && (first & FINAL_BIT) &&
               (second & LENGTH_BITS) <= WEBSOCKET_LONGEST_CONTROL;
    return opcode <= WEBSOCKET_BINARY &&
           (opcode == WEBSOCKET_CONTINUATION) == (reader->message_opcode != WEBSOCKET_CONTINUATION);
}

/* This and the functions below give zero, or the code to close with. */
static int begin_frame(struct websocket_reader *reader) {
    struct cursor cursor = cursor_of(buffer_text(&reader->header));
    int first = cursor_next(&cursor);
    int second = cursor_next(&cursor);
    size_t width = width_of_length(second);
    uint64_t length = (uint64_t)second & LENGTH_BITS;
    if (width && (!cursor_integer(&cursor, width, &length) || length > INT64_MAX ||
                  length < (width == 2 ? 126 : 65536)))
        return WEBSOCKET_PROTOCOL_ERROR;
    reader->opcode = (enum websocket_opcode)(first & WEBSOCKET_OPCODE_BITS);
    if (!is_control(reader->opcode) && length >= reader->message.limit - reader->message.length)
        return WEBSOCKET_TOO_LARGE;
    if (reader->opcode == WEBSOCKET_TEXT || reader->opcode == WEBSOCKET_BINARY) {
        reader->message_opcode = reader->opcode;
        reader->is_compressed = first & WEBSOCKET_COMPRESSED_BIT;
    }
    reader->is_final = first & FINAL_BIT;
    reader->mask = cursor.rest.data;
    reader->length = (size_t)length;
    reader->taken = 0;
    reader->is_in_payload = true;
    buffer_clear(&reader->control);
    return 0;
}

static int read_header(struct websocket_reader *reader, struct text *input) {
    if (!gather_header(reader, input, 2))
        return 0;
    int second = (uint8_t)reader->header_storage[1];
    if (!may_come_next(reader, (uint8_t)reader->header_storage[0], second))
        return WEBSOCKET_PROTOCOL_ERROR;
    bool is_whole = gather_header(reader, input, 2 + width_of_length(second) + MASK_BYTES);
    return is_whole ? begin_frame(reader) : 0;
}

static void unmask(char *out, struct text in, const char *mask, size_t phase) {
    char turned[8];
    for (size_t i = 0; i < sizeof turned; i++)
        turned[i] = mask[(phase + i) % MASK_BYTES];
    uint64_t wide_mask;
    memcpy(&wide_mask, turned, sizeof wide_mask);
    size_t done = 0;
    for (uint64_t word; in.length - done >= sizeof word; done += sizeof word) {
        memcpy(&word, in.data + done, sizeof word);
        word ^= wide_mask;
        memcpy(out + done, &word, sizeof word);
    }
    for (; done < in.length; done++)
        out[done] = (char)(in.data[done] ^ turned[done % MASK_BYTES]);
}

/* Memory is taken as the bytes come, since a header's length can't be trusted. */
static int read_payload(struct websocket_reader *reader, struct text *input) {
    struct buffer *out = is_control(reader->opcode) ? &reader->control : &reader->message;
    struct text part = text_head(*input, reader->length - reader->taken);
    char *room = buffer_reserve(out, part.length + 1);
    if (!room)
        return WEBSOCKET_INTERNAL_ERROR;
    unmask(room, part, reader->mask, reader->taken);
    room[part.length] = '\0';
    out->length += part.length;
    reader->taken += part.length;
    *input = text_skip(*input, part.length);
    bool is_text = out == &reader->message && reader->message_opcode == WEBSOCKET_TEXT &&
                   !reader->is_compressed;
    return !is_text || utf8_feed(&reader->utf8, (struct text){room, part.length})
               ? 0
               : WEBSOCKET_NOT_UTF8;
}

static int read_closure(struct websocket_event *event) {
    event->code = WEBSOCKET_NO_CODE;
    if (!event->payload.length)
        return 0;
    struct cursor cursor = cursor_of(event->payload);
    uint64_t code;
    if (!cursor_integer(&cursor, 2, &code) || !websocket_code_is_valid((int)code))
        return WEBSOCKET_PROTOCOL_ERROR;
    event->code = (int)code;
    event->payload = cursor.rest;
    return utf8_is_valid(cursor.rest) ? 0 : WEBSOCKET_NOT_UTF8;
}

static int inflate_message(struct websocket_reader *reader) {
    struct buffer compressed = reader->message;
    reader->message = buffer_growing(NULL, 0, compressed.memory, compressed.limit);
    int code = FEATURE_GZIP ? websocket_inflate(reader->zlib, compressed.memory,
                                                buffer_text(&compressed), &reader->message)
                            : WEBSOCKET_PROTOCOL_ERROR;
    buffer_release(&compressed);
    bool is_text = !code && reader->message_opcode == WEBSOCKET_TEXT;
    return is_text && !utf8_is_valid(buffer_text(&reader->message)) ? WEBSOCKET_NOT_UTF8 : code;
}

static int end_frame(struct websocket_reader *reader, struct websocket_event *event) {
    reader->is_in_payload = false;
    buffer_clear(&reader->header);
    if (is_control(reader->opcode)) {
        *event = (struct websocket_event){reader->opcode, buffer_text(&reader->control), 0};
        return reader->opcode == WEBSOCKET_CLOSE ? read_closure(event) : 0;
    }
    if (!reader->is_final)
        return 0;
    int code = reader->is_compressed ? inflate_message(reader) : 0;
    if (code)
        return code;
    *event = (struct websocket_event){reader->message_opcode, buffer_text(&reader->message), 0};
    reader->message_opcode = WEBSOCKET_CONTINUATION;
    return reader->utf8.missing ? WEBSOCKET_NOT_UTF8 : 0;
}

static int advance(struct websocket_reader *reader, struct text *input,
                   struct websocket_event *event) {
    int code = reader->is_in_payload ? 0 : read_header(reader, input);
    if (code || !reader->is_in_payload)
        return code;
    code = read_payload(reader, input);
    return code || reader->taken < reader->length ? code : end_frame(reader, event);
}

enum websocket_result websocket_read(struct websocket_reader *reader, struct text *input,
                                     struct websocket_event *event) {
    *event = (struct websocket_event){0};
    if (reader->message_opcode == WEBSOCKET_CONTINUATION)
        buffer_release(&reader->message);
    while (input->length) {
        int code = advance(reader, input, event);
        if (code) {
            event->code = code;
            return WEBSOCKET_FAILED;
        }
        if (event->opcode != WEBSOCKET_CONTINUATION)
            return WEBSOCKET_EVENT;
    }
    return WEBSOCKET_MORE;
}
