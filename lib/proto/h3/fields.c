/* Decoding and encoding field sections, with nghttp3's QPACK and its static table alone. */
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

struct h3_coder {
    nghttp3_mem allocator;
    nghttp3_qpack_decoder *decoder;
    nghttp3_qpack_stream_context *context;
    nghttp3_qpack_encoder *encoder;
    nghttp3_buf prefix;
    nghttp3_buf lines;
    nghttp3_buf instructions; /* Always empty, as there is no dynamic table. */
};

/* A decoder is unusable after a failure. It has no dynamic table, so it can be replaced. */
static bool renew_decoder(struct h3_coder *coder) {
    nghttp3_qpack_decoder *decoder = NULL;
    if (nghttp3_qpack_decoder_new(&decoder, 0, 0, &coder->allocator) != 0)
        return false;
    nghttp3_qpack_decoder_del(coder->decoder);
    coder->decoder = decoder;
    return true;
}

static bool renew_context(struct h3_coder *coder) {
    nghttp3_qpack_stream_context *context = NULL;
    if (nghttp3_qpack_stream_context_new(&context, 0, &coder->allocator) != 0)
        return false;
    nghttp3_qpack_stream_context_del(coder->context);
    coder->context = context;
    return true;
}

struct h3_coder *coder_new(const struct memory *memory) {
    struct h3_coder *coder = memory_zalloc(memory, sizeof *coder);
    if (!coder)
        return NULL;
    coder->allocator = (nghttp3_mem){MEMORY_HOOKS(memory)};
    if (renew_decoder(coder) && renew_context(coder) &&
        nghttp3_qpack_encoder_new2(&coder->encoder, 0, 0, &coder->allocator) == 0)
        return coder;
    coder_free(coder);
    return NULL;
}

void coder_free(struct h3_coder *coder) {
    if (!coder)
        return;
    nghttp3_qpack_decoder_del(coder->decoder);
    nghttp3_qpack_stream_context_del(coder->context);
    nghttp3_qpack_encoder_del(coder->encoder);
    nghttp3_buf_free(&coder->prefix, &coder->allocator);
    nghttp3_buf_free(&coder->lines, &coder->allocator);
    nghttp3_buf_free(&coder->instructions, &coder->allocator);
    memory_free(coder->allocator.user_data, coder);
}

void fields_receive_instructions(struct h3_stream *stream, struct text bytes) {
    struct h3_session *session = h3_session_of(stream);
    const uint8_t *data = (const uint8_t *)bytes.data;
    if (stream->role == H3_ENCODER &&
        nghttp3_qpack_decoder_read_encoder(session->coder->decoder, data, bytes.length) < 0)
        h3_fail(session, H3_QPACK_ENCODER_STREAM_ERROR, "QPACK's encoder stream is malformed");
    if (stream->role == H3_DECODER &&
        nghttp3_qpack_encoder_read_decoder(session->coder->encoder, data, bytes.length) < 0)
        h3_fail(session, H3_QPACK_DECODER_STREAM_ERROR, "QPACK's decoder stream is malformed");
}

static struct text text_of_counted(const nghttp3_rcbuf *counted) {
    nghttp3_vec bytes = nghttp3_rcbuf_get_buf(counted);
    return (struct text){(const char *)bytes.base, bytes.len};
}

static void recover(struct h3_session *session, nghttp3_ssize error) {
    if (error != NGHTTP3_ERR_QPACK_HEADER_TOO_LARGE && error != NGHTTP3_ERR_NOMEM)
        h3_fail(session, H3_QPACK_DECOMPRESSION_FAILED, "a field section is malformed");
    else if (error == NGHTTP3_ERR_NOMEM || !renew_decoder(session->coder) ||
             !renew_context(session->coder))
        h3_fail(session, H3_INTERNAL_ERROR, "out of memory");
}

bool fields_decode(struct h3_stream *stream, struct text section) {
    struct h3_session *session = h3_session_of(stream);
    struct h3_coder *coder = session->coder;
    for (uint8_t flags = 0; !(flags & NGHTTP3_QPACK_DECODE_FLAG_FINAL);) {
        nghttp3_qpack_nv field;
        nghttp3_ssize taken =
            nghttp3_qpack_decoder_read_request(coder->decoder, coder->context, &field, &flags,
                                               (const uint8_t *)section.data, section.length, true);
        if (taken < 0 ||
            !(flags & (NGHTTP3_QPACK_DECODE_FLAG_EMIT | NGHTTP3_QPACK_DECODE_FLAG_FINAL))) {
            recover(session, taken);
            return false;
        }
        section = text_skip(section, (size_t)taken);
        if (flags & NGHTTP3_QPACK_DECODE_FLAG_EMIT) {
            session->events->field(stream, text_of_counted(field.name),
                                   text_of_counted(field.value));
            nghttp3_rcbuf_decref(field.name);
            nghttp3_rcbuf_decref(field.value);
        }
    }
    nghttp3_qpack_stream_context_reset(coder->context);
    return true;
}

static nghttp3_nv field_of(struct text name, struct text value) {
    return (nghttp3_nv){(const uint8_t *)name.data, (const uint8_t *)value.data, name.length,
                        value.length, NGHTTP3_NV_FLAG_NONE};
}

static struct slice slice_of(const nghttp3_buf *buffer) {
    return slice_borrow((struct text){(const char *)buffer->pos, nghttp3_buf_len(buffer)});
}

static bool send_section(struct h3_stream *stream, const nghttp3_nv *list, size_t count) {
    struct h3_coder *coder = h3_session_of(stream)->coder;
    nghttp3_buf_reset(&coder->prefix);
    nghttp3_buf_reset(&coder->lines);
    if (nghttp3_qpack_encoder_encode(coder->encoder, &coder->prefix, &coder->lines,
                                     &coder->instructions, stream->quic.id, list, count) != 0) {
        h3_fail(h3_session_of(stream), H3_INTERNAL_ERROR, "out of memory");
        return false;
    }
    struct slice prefix = slice_of(&coder->prefix);
    struct slice lines = slice_of(&coder->lines);
    h3_write_frame_header(stream, H3_HEADERS, prefix.length + lines.length);
    quic_write(&stream->quic, prefix);
    quic_write(&stream->quic, lines);
    if (lines.length > KEPT_BYTES) {
        nghttp3_buf_free(&coder->lines, &coder->allocator);
        nghttp3_buf_init(&coder->lines);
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
