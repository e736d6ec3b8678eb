/* Encoding field sections, with nghttp3's QPACK and its static table alone. */
#include "proto/h3/private.h"

#include <nghttp3/nghttp3.h>

enum {
    /* Most heads and names are built on the stack. */
    USUAL_HEAD_BYTES = 1024,
    USUAL_NAME_BYTES = 64,
    /* Above the largest head that an upstream can be allowed. */
    MOST_HEAD_BYTES = 64 << 20,
    /* The encoder's buffer is kept for the next field if it is no larger than this. */
    KEPT_BYTES = 1024,
    REMEMBERED_LINES = 128
};

/* Responses repeat most of their fields, and with no dynamic table each has one encoding. */
struct remembered_line {
    uint8_t name_length;
    uint8_t value_length;
    uint8_t line_length;
    char bytes[157]; /* The name, the value and the encoded line. */
};

struct h3_encoder {
    nghttp3_mem allocator;
    nghttp3_qpack_encoder *qpack; /* Made when needed, since a failure ruins it. */
    nghttp3_buf prefix;
    nghttp3_buf line;
    nghttp3_buf instructions; /* Always empty, as there is no dynamic table. */
    bool is_shared;
    struct remembered_line lines[]; /* Only a shared encoder has these. */
};

struct h3_encoder *h3_encoder_new(const struct memory *memory, bool is_shared) {
    size_t lines = is_shared ? REMEMBERED_LINES : 0;
    struct h3_encoder *encoder =
        memory_zalloc(memory, sizeof *encoder + lines * sizeof *encoder->lines);
    if (!encoder)
        return NULL;
    encoder->allocator = (nghttp3_mem){MEMORY_HOOKS(memory)};
    encoder->is_shared = is_shared;
    return encoder;
}

void h3_encoder_free(struct h3_encoder *encoder) {
    if (!encoder)
        return;
    nghttp3_qpack_encoder_del(encoder->qpack);
    nghttp3_buf_free(&encoder->prefix, &encoder->allocator);
    nghttp3_buf_free(&encoder->line, &encoder->allocator);
    nghttp3_buf_free(&encoder->instructions, &encoder->allocator);
    memory_free(encoder->allocator.user_data, encoder);
}

/* With no table there is nothing to acknowledge, so a peer may only cancel (RFC 9204, 4.4). */
void encoder_receive_instructions(struct h3_session *session, struct text bytes) {
    struct prefixed_integer *id = &session->cancelled_stream;
    for (struct cursor cursor = cursor_of(bytes); !cursor_at_end(&cursor);) {
        bool is_whole = prefixed_integer_read(id, 6, &cursor);
        if ((id->bytes[0] & 0xc0) != 0x40 || (is_whole && id->value >> 62)) {
            h3_fail(session, H3_QPACK_DECODER_STREAM_ERROR, "QPACK's decoder stream is malformed");
            return;
        }
        id->length = is_whole ? 0 : id->length;
    }
}

/* The line lasts until the next call. It is empty if memory is short. */
static struct text encode_lowercase(struct h3_encoder *encoder, struct text name,
                                    struct text value) {
    nghttp3_nv field = {(const uint8_t *)name.data, (const uint8_t *)value.data, name.length,
                        value.length, NGHTTP3_NV_FLAG_NONE};
    nghttp3_buf_reset(&encoder->prefix);
    nghttp3_buf_reset(&encoder->line);
    if (!encoder->qpack &&
        nghttp3_qpack_encoder_new2(&encoder->qpack, 0, 0, &encoder->allocator) != 0)
        return TEXT_NONE;
    if (nghttp3_qpack_encoder_encode(encoder->qpack, &encoder->prefix, &encoder->line,
                                     &encoder->instructions, 0, &field, 1) == 0)
        return text_of_bytes(encoder->line.pos, nghttp3_buf_len(&encoder->line));
    nghttp3_qpack_encoder_del(encoder->qpack);
    encoder->qpack = NULL;
    return TEXT_NONE;
}

static struct text encode(struct h3_encoder *encoder, struct text name, struct text value) {
    char storage[USUAL_NAME_BYTES];
    struct buffer lower =
        buffer_growing(storage, sizeof storage, encoder->allocator.user_data, MOST_HEAD_BYTES);
    buffer_append(&lower, name);
    for (size_t i = 0; i < lower.length; i++)
        lower.data[i] = ascii_lower(lower.data[i]);
    struct text line =
        lower.failed ? TEXT_NONE : encode_lowercase(encoder, buffer_text(&lower), value);
    buffer_release(&lower);
    return line;
}

/* Fields that share a place only displace each other, so a few of their bytes are enough. */
static struct remembered_line *place_of(struct h3_encoder *encoder, struct text name,
                                        struct text value) {
    if (!encoder->is_shared || !name.length || !value.length)
        return NULL;
    size_t hash = name.length * 37 + (uint8_t)name.data[name.length - 1];
    hash = hash * 11 + value.length * 5 + (uint8_t)value.data[value.length - 1];
    return &encoder->lines[hash % REMEMBERED_LINES];
}

/* Empty if the place holds another field. */
static struct text recall(const struct remembered_line *place, struct text name,
                          struct text value) {
    const char *kept_value = place->bytes + place->name_length;
    if (!text_equal(name, (struct text){place->bytes, place->name_length}) ||
        !text_equal(value, (struct text){kept_value, place->value_length}))
        return TEXT_NONE;
    return (struct text){kept_value + place->value_length, place->line_length};
}

static void remember(struct remembered_line *place, struct text name, struct text value,
                     struct text line) {
    if (!line.length || name.length + value.length + line.length > sizeof place->bytes)
        return;
    place->name_length = (uint8_t)name.length;
    place->value_length = (uint8_t)value.length;
    place->line_length = (uint8_t)line.length;
    memcpy(place->bytes, name.data, name.length);
    memcpy(place->bytes + name.length, value.data, value.length);
    memcpy(place->bytes + name.length + value.length, line.data, line.length);
}

struct section {
    struct h3_encoder *encoder;
    struct buffer bytes;
    char storage[USUAL_HEAD_BYTES];
};

static void begin_section(struct section *section, const struct h3_stream *stream) {
    const struct h3_session *session = h3_session_of(stream);
    section->encoder = session->encoder;
    section->bytes = buffer_growing(section->storage, sizeof section->storage,
                                    session_memory(session), MOST_HEAD_BYTES);
    /* The Required Insert Count and the Base are both zero. */
    buffer_append(&section->bytes, TEXT("\0\0"));
}

static void add_field(struct section *section, struct text name, struct text value) {
    struct remembered_line *place = place_of(section->encoder, name, value);
    struct text line = place ? recall(place, name, value) : TEXT_NONE;
    if (!line.length) {
        line = encode(section->encoder, name, value);
        if (place)
            remember(place, name, value, line);
    }
    section->bytes.failed |= !line.length;
    buffer_append(&section->bytes, line);
}

static void trim_encoder(struct h3_encoder *encoder) {
    if (!encoder->line.begin || encoder->line.end - encoder->line.begin <= KEPT_BYTES)
        return;
    nghttp3_buf_free(&encoder->line, &encoder->allocator);
    nghttp3_buf_init(&encoder->line);
}

/* Adds `fields`, and Content-Length unless that is LENGTH_UNKNOWN, and sends the section. */
static bool finish_section(struct section *section, struct h3_stream *stream,
                           const struct fields *fields, uint64_t body_length, bool last) {
    char length[LONGEST_NUMBER];
    VECTOR_FOR_EACH (const struct field, field, fields)
        add_field(section, field->name, text_trim(field->value));
    if (body_length != LENGTH_UNKNOWN)
        add_field(section, TEXT("content-length"), number_text(length, body_length));
    bool is_whole = !section->bytes.failed;
    if (is_whole) {
        h3_write_frame_header(stream, H3_HEADERS, section->bytes.length);
        quic_write(&stream->quic, slice_borrow(buffer_text(&section->bytes)));
    } else {
        h3_fail(h3_session_of(stream), H3_INTERNAL_ERROR, "out of memory");
    }
    if (is_whole && last)
        quic_end_writing(&stream->quic);
    buffer_release(&section->bytes);
    trim_encoder(section->encoder);
    return is_whole;
}

bool h3_send_head(struct h3_stream *stream, const struct response *response, bool last) {
    char status[LONGEST_NUMBER];
    struct section section;
    begin_section(&section, stream);
    add_field(&section, TEXT(":status"), number_text(status, (uint64_t)response->status));
    uint64_t length = status_allows_body(response->status) ? response->body_length : LENGTH_UNKNOWN;
    return finish_section(&section, stream, &response->fields, length, last);
}

bool h3_send_request(struct h3_stream *stream, const struct request *request,
                     uint64_t stated_length, bool last) {
    struct section section;
    begin_section(&section, stream);
    add_field(&section, TEXT(":method"), request->method_name);
    add_field(&section, TEXT(":scheme"), TEXT("https"));
    add_field(&section, TEXT(":authority"), request->authority);
    add_field(&section, TEXT(":path"), request->target);
    if (request->upgrade.data)
        add_field(&section, TEXT(":protocol"), request->upgrade);
    return finish_section(&section, stream, &request->fields, stated_length, last);
}

bool h3_send_trailers(struct h3_stream *stream, const struct fields *trailers) {
    struct section section;
    begin_section(&section, stream);
    return finish_section(&section, stream, trailers, LENGTH_UNKNOWN, true);
}
