/* Decoding field sections with nghttp3's QPACK, and keeping the peer's dynamic table. */
#include "proto/h3/private.h"

#include "proto/h3/long_fields.h"

#include <nghttp3/nghttp3.h>

enum {
    /* A peer that leaves this many bytes of our instructions unread is not going to read them. */
    MOST_UNREAD_BYTES = 64 * KIB,
    /* Instructions wait for the next burst, unless there are this many bytes of them. */
    GATHERED_BYTES = 128,
    /* With room for an acknowledgement or a cancellation, and an increment of the insert count. */
    LONGEST_INSTRUCTIONS = GATHERED_BYTES + 32
};

struct h3_decoder {
    nghttp3_mem allocator;
    nghttp3_qpack_decoder *qpack;
    /* Serves all sections that make no use of the table, as nothing acknowledges them. */
    nghttp3_qpack_stream_context *context;
    struct instruction_filter filter;
};

struct h3_decoder *decoder_new(const struct h3_session *session) {
    struct recycler *recycler = &session->quic.endpoint->recycler;
    struct h3_decoder *decoder = recycler_calloc(1, sizeof *decoder, recycler);
    if (!decoder)
        return NULL;
    decoder->allocator = (nghttp3_mem){RECYCLER_HOOKS(recycler)};
    if (nghttp3_qpack_stream_context_new(&decoder->context, 0, &decoder->allocator) == 0 &&
        nghttp3_qpack_decoder_new(&decoder->qpack, session->table_bytes, session->most_streams,
                                  &decoder->allocator) == 0)
        return decoder;
    decoder_free(decoder);
    return NULL;
}

void decoder_free(struct h3_decoder *decoder) {
    if (!decoder)
        return;
    nghttp3_qpack_stream_context_del(decoder->context);
    nghttp3_qpack_decoder_del(decoder->qpack);
    recycler_free(decoder, decoder->allocator.user_data);
}

uint64_t decoder_insert_count(const struct h3_session *session) {
    return nghttp3_qpack_decoder_get_icnt(session->decoder->qpack);
}

void decoder_send_instructions(struct h3_session *session) {
    if (!session->table_bytes || !session_is_open(session))
        return;
    nghttp3_qpack_decoder *qpack = session->decoder->qpack;
    struct quic_stream *stream = &session->decoder_stream.quic;
    uint8_t bytes[LONGEST_INSTRUCTIONS];
    size_t length = nghttp3_qpack_decoder_get_decoder_streamlen(qpack);
    if (!length)
        return;
    if (length > sizeof bytes || stream->held.bytes > MOST_UNREAD_BYTES) {
        h3_fail(session, H3_EXCESSIVE_LOAD, "QPACK's decoder stream is not being read");
        return;
    }
    nghttp3_buf buffer = {.begin = bytes, .end = bytes + sizeof bytes, .pos = bytes, .last = bytes};
    nghttp3_qpack_decoder_write_decoder(qpack, &buffer);
    quic_write(stream, slice_borrow(text_of_bytes(bytes, length)));
}

/* Follows each call that can leave an instruction with nghttp3, so that few are ever waiting. */
static void limit_instructions(struct h3_session *session) {
    if (nghttp3_qpack_decoder_get_decoder_streamlen(session->decoder->qpack) >= GATHERED_BYTES)
        decoder_send_instructions(session);
}

void decoder_receive_instructions(struct h3_session *session, struct text bytes) {
    struct h3_decoder *decoder = session->decoder;
    nghttp3_ssize taken = 0;
    while (bytes.length && taken >= 0) {
        struct text piece = instruction_filter_next(&decoder->filter, &bytes, session->table_bytes);
        if (piece.length)
            taken = nghttp3_qpack_decoder_read_encoder(decoder->qpack, (const uint8_t *)piece.data,
                                                       piece.length);
    }
    if (taken == NGHTTP3_ERR_NOMEM)
        h3_fail(session, H3_INTERNAL_ERROR, "out of memory");
    else if (taken < 0)
        h3_fail(session, H3_QPACK_ENCODER_STREAM_ERROR, "QPACK's encoder stream is malformed");
    else
        limit_instructions(session);
}

void decoder_cancel(struct h3_stream *stream) {
    struct h3_session *session = h3_session_of(stream);
    if (!session->table_bytes || !session_is_open(session))
        return;
    if (nghttp3_qpack_decoder_cancel_stream(session->decoder->qpack, stream->quic.id) == 0)
        limit_instructions(session);
    else
        h3_fail(session, H3_INTERNAL_ERROR, "out of memory");
}

static struct text text_of_counted(const nghttp3_rcbuf *counted) {
    nghttp3_vec bytes = nghttp3_rcbuf_get_buf(counted);
    return text_of_bytes(bytes.base, bytes.len);
}

/* Adds the field's size to `decoded`. An overlong name counts as more than any limit. */
static void give_field(struct h3_stream *stream, const nghttp3_qpack_nv *field, size_t *decoded) {
    struct text name = text_of_counted(field->name);
    struct text value = text_of_counted(field->value);
    if (text_equal(name, TEXT(OVERLONG_NAME))) {
        *decoded = SIZE_MAX;
    } else {
        *decoded += name.length + value.length;
        if (field->token == NGHTTP3_QPACK_TOKEN_PRIORITY && stream->role == H3_HEAD &&
            !stream->quic.connection->is_client)
            priority_take_field(stream, value);
        h3_session_of(stream)->events->field(stream, name, value);
    }
    nghttp3_rcbuf_decref(field->name);
    nghttp3_rcbuf_decref(field->value);
}

static enum decoding fail(struct h3_session *session, nghttp3_ssize error) {
    if (error == NGHTTP3_ERR_NOMEM)
        h3_fail(session, H3_INTERNAL_ERROR, "out of memory");
    else
        h3_fail(session, H3_QPACK_DECOMPRESSION_FAILED, "a field section is malformed");
    return DECODING_FAILED;
}

static enum decoding read_fields(struct h3_stream *stream, nghttp3_qpack_stream_context *context,
                                 struct text section) {
    struct h3_session *session = h3_session_of(stream);
    /* One byte can stand for a whole entry of the table, so the decoded size has a limit too. */
    for (size_t decoded = 0; decoded <= longest_section(session);) {
        nghttp3_qpack_nv field;
        uint8_t flags = 0;
        nghttp3_ssize taken =
            nghttp3_qpack_decoder_read_request(session->decoder->qpack, context, &field, &flags,
                                               (const uint8_t *)section.data, section.length, true);
        if (taken < 0 || !flags)
            return fail(session, taken);
        if (flags & NGHTTP3_QPACK_DECODE_FLAG_BLOCKED)
            return DECODING_BLOCKED;
        section = text_skip(section, (size_t)taken);
        if (flags & NGHTTP3_QPACK_DECODE_FLAG_EMIT)
            give_field(stream, &field, &decoded);
        if (flags & NGHTTP3_QPACK_DECODE_FLAG_FINAL)
            return DECODING_DONE;
    }
    return DECODING_FAILED;
}

static enum decoding decode_with_table(struct h3_stream *stream, struct text section,
                                       uint64_t *required_inserts) {
    struct h3_session *session = h3_session_of(stream);
    struct h3_decoder *decoder = session->decoder;
    nghttp3_qpack_stream_context *context = NULL;
    if (nghttp3_qpack_stream_context_new(&context, stream->quic.id, &decoder->allocator) != 0)
        return fail(session, NGHTTP3_ERR_NOMEM);
    enum decoding result = read_fields(stream, context, section);
    *required_inserts = nghttp3_qpack_stream_context_get_ricnt(context);
    nghttp3_qpack_stream_context_del(context);
    limit_instructions(session);
    return result;
}

enum decoding decoder_decode(struct h3_stream *stream, struct text section,
                             uint64_t *required_inserts) {
    struct h3_decoder *decoder = h3_session_of(stream)->decoder;
    if (section_has_long_field(section))
        return DECODING_FAILED;
    /* A section begins with its Required Insert Count, which is zero if it needs no table. */
    if (section.length && section.data[0])
        return decode_with_table(stream, section, required_inserts);
    enum decoding result = read_fields(stream, decoder->context, section);
    if (session_is_open(h3_session_of(stream)))
        nghttp3_qpack_stream_context_reset(decoder->context);
    return result;
}
