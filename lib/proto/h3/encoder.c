/* Encoding field sections, with nghttp3's QPACK and its static table alone. */
#include "proto/h3/private.h"

#include <nghttp3/nghttp3.h>

enum {
    /* Most heads are listed on the stack. */
    USUAL_FIELDS = 32,
    /* An extended CONNECT has this many. */
    MOST_PSEUDO_FIELDS = 5,
    USUAL_NAME_BYTES = 512,
    /* Above the names of the largest head that an upstream can be allowed. */
    MOST_NAME_BYTES = 4 << 20,
    /* The encoder's buffer is kept for the next head if it is no larger than this. */
    KEPT_BYTES = 1024
};

struct h3_encoder {
    nghttp3_mem allocator;
    nghttp3_qpack_encoder *qpack;
    nghttp3_buf prefix;
    nghttp3_buf lines;
    nghttp3_buf instructions; /* Always empty, as there is no dynamic table. */
};

struct h3_encoder *encoder_new(const struct memory *memory) {
    struct h3_encoder *encoder = memory_zalloc(memory, sizeof *encoder);
    if (!encoder)
        return NULL;
    encoder->allocator = (nghttp3_mem){MEMORY_HOOKS(memory)};
    if (nghttp3_qpack_encoder_new2(&encoder->qpack, 0, 0, &encoder->allocator) == 0)
        return encoder;
    encoder_free(encoder);
    return NULL;
}

void encoder_free(struct h3_encoder *encoder) {
    if (!encoder)
        return;
    nghttp3_qpack_encoder_del(encoder->qpack);
    nghttp3_buf_free(&encoder->prefix, &encoder->allocator);
    nghttp3_buf_free(&encoder->lines, &encoder->allocator);
    nghttp3_buf_free(&encoder->instructions, &encoder->allocator);
    memory_free(encoder->allocator.user_data, encoder);
}

void encoder_receive_instructions(struct h3_session *session, struct text bytes) {
    if (nghttp3_qpack_encoder_read_decoder(session->encoder->qpack, (const uint8_t *)bytes.data,
                                           bytes.length) < 0)
        h3_fail(session, H3_QPACK_DECODER_STREAM_ERROR, "QPACK's decoder stream is malformed");
}

static nghttp3_nv field_of(struct text name, struct text value) {
    return (nghttp3_nv){(const uint8_t *)name.data, (const uint8_t *)value.data, name.length,
                        value.length, NGHTTP3_NV_FLAG_NONE};
}

static struct slice slice_of(const nghttp3_buf *buffer) {
    return slice_borrow((struct text){(const char *)buffer->pos, nghttp3_buf_len(buffer)});
}

static bool send_section(struct h3_stream *stream, const nghttp3_nv *list, size_t count) {
    struct h3_encoder *encoder = h3_session_of(stream)->encoder;
    nghttp3_buf_reset(&encoder->prefix);
    nghttp3_buf_reset(&encoder->lines);
    if (nghttp3_qpack_encoder_encode(encoder->qpack, &encoder->prefix, &encoder->lines,
                                     &encoder->instructions, stream->quic.id, list, count) != 0) {
        h3_fail(h3_session_of(stream), H3_INTERNAL_ERROR, "out of memory");
        return false;
    }
    struct slice prefix = slice_of(&encoder->prefix);
    struct slice lines = slice_of(&encoder->lines);
    h3_write_frame_header(stream, H3_HEADERS, prefix.length + lines.length);
    quic_write(&stream->quic, prefix);
    quic_write(&stream->quic, lines);
    if (lines.length > KEPT_BYTES) {
        nghttp3_buf_free(&encoder->lines, &encoder->allocator);
        nghttp3_buf_init(&encoder->lines);
    }
    return true;
}

/* A head before it is encoded. */
struct outline {
    nghttp3_nv pseudo[MOST_PSEUDO_FIELDS];
    size_t pseudo_count;
    const struct fields *fields;
    uint64_t body_length; /* LENGTH_UNKNOWN leaves Content-Length out. */
};

/* `names` holds the fields' names, one after another and in lower case. */
static bool send_listed(struct h3_stream *stream, const struct outline *head, struct text names,
                        nghttp3_nv *list) {
    char length[LONGEST_NUMBER];
    size_t count = head->pseudo_count;
    memcpy(list, head->pseudo, count * sizeof *list);
    VECTOR_FOR_EACH (const struct field, field, head->fields) {
        list[count++] = field_of(text_head(names, field->name.length), text_trim(field->value));
        names = text_skip(names, field->name.length);
    }
    if (head->body_length != LENGTH_UNKNOWN)
        list[count++] = field_of(TEXT("content-length"), number_text(length, head->body_length));
    return send_section(stream, list, count);
}

static void lower_names(const struct fields *fields, struct buffer *names) {
    VECTOR_FOR_EACH (const struct field, field, fields)
        buffer_append(names, field->name);
    for (size_t i = 0; i < names->length; i++)
        names->data[i] = ascii_lower(names->data[i]);
}

static bool send_outline(struct h3_stream *stream, const struct outline *head, bool last) {
    const struct memory *memory = session_memory(h3_session_of(stream));
    char storage[USUAL_NAME_BYTES];
    struct buffer names = buffer_growing(storage, sizeof storage, memory, MOST_NAME_BYTES);
    lower_names(head->fields, &names);

    nghttp3_nv usual[USUAL_FIELDS];
    size_t most = head->pseudo_count + head->fields->count + 1;
    nghttp3_nv *list = most <= USUAL_FIELDS ? usual : memory_array(memory, most, sizeof *list);
    bool sent = list && !names.failed && send_listed(stream, head, buffer_text(&names), list);
    if (list != usual)
        memory_free(memory, list);
    buffer_release(&names);
    if (sent && last)
        quic_end_writing(&stream->quic);
    return sent;
}

bool h3_send_head(struct h3_stream *stream, const struct response *response, bool last) {
    char status[LONGEST_NUMBER];
    struct outline head = {
        .pseudo = {field_of(TEXT(":status"), number_text(status, (uint64_t)response->status))},
        .pseudo_count = 1,
        .fields = &response->fields,
        .body_length =
            status_allows_body(response->status) ? response->body_length : LENGTH_UNKNOWN,
    };
    return send_outline(stream, &head, last);
}

bool h3_send_request(struct h3_stream *stream, const struct request *request,
                     uint64_t stated_length, bool last) {
    struct outline head = {
        .pseudo = {field_of(TEXT(":method"), request->method_name),
                   field_of(TEXT(":scheme"), TEXT("https")),
                   field_of(TEXT(":authority"), request->authority),
                   field_of(TEXT(":path"), request->target),
                   field_of(TEXT(":protocol"), request->upgrade)},
        .pseudo_count = MOST_PSEUDO_FIELDS - !request->upgrade.data,
        .fields = &request->fields,
        .body_length = stated_length,
    };
    return send_outline(stream, &head, last);
}

bool h3_send_trailers(struct h3_stream *stream, const struct fields *trailers) {
    return send_outline(stream,
                        &(struct outline){.fields = trailers, .body_length = LENGTH_UNKNOWN}, true);
}
