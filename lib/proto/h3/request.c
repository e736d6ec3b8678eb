/* The frames of a request's stream. */
#include "proto/h3/private.h"

enum {
    /* Bytes that wait are not consumed, so flow control stops the peer well before this. */
    MOST_WAITING_BYTES = 64 << 20
};

/* A section that arrived before the table's entries that it refers to (RFC 9204, 2.1.2). */
struct h3_blocked {
    struct link link;
    struct h3_stream *stream;
    uint64_t required_inserts;
    size_t section_length;
    struct buffer bytes; /* The section, and then what has followed it on the stream. */
    bool ended;
};

static void refuse_oversized(struct h3_stream *stream) {
    stream->role = H3_IGNORED;
    h3_session_of(stream)->events->oversized(stream);
}

static void begin_frame(struct h3_stream *stream) {
    struct h3_session *session = h3_session_of(stream);
    uint64_t type = stream->frame.type;
    bool is_expected = type == H3_HEADERS ? stream->role != H3_AFTER_TRAILERS
                                          : type == H3_DATA && stream->role == H3_BODY;
    if (frame_type_is_known(type) && !is_expected)
        h3_fail(session, H3_FRAME_UNEXPECTED, "a frame is out of place in a request");
    else if (!is_expected || !stream->frame.left)
        h3_charge_idle_frame(session);
    else if (type == H3_HEADERS && stream->frame.left > longest_section(session))
        refuse_oversized(stream);
}

static void keep_waiting(struct h3_stream *stream, struct text bytes, bool ended) {
    buffer_append(&stream->blocked->bytes, bytes);
    stream->blocked->ended = ended;
    if (stream->blocked->bytes.failed)
        h3_reset(stream, H3_INTERNAL_ERROR);
}

static void block(struct h3_stream *stream, struct text section, uint64_t required_inserts) {
    struct h3_session *session = h3_session_of(stream);
    if (!session->allows_blocking) {
        h3_fail(session, H3_QPACK_DECOMPRESSION_FAILED, "a field section came before its entries");
        return;
    }
    stream->blocked = memory_zalloc(session_memory(session), sizeof *stream->blocked);
    if (!stream->blocked) {
        h3_reset(stream, H3_INTERNAL_ERROR);
        return;
    }
    *stream->blocked = (struct h3_blocked){
        .stream = stream,
        .required_inserts = required_inserts,
        .section_length = section.length,
        .bytes = buffer_growing(NULL, 0, session_memory(session), MOST_WAITING_BYTES),
    };
    list_append(&session->blocked, &stream->blocked->link);
    session->awaited_inserts = MIN(session->awaited_inserts, required_inserts);
    keep_waiting(stream, section, false);
}

static void take_section(struct h3_stream *stream, struct text section, bool ended) {
    uint64_t required_inserts = 0;
    enum decoding result = decoder_decode(stream, section, &required_inserts);
    if (result == DECODING_BLOCKED) {
        block(stream, section, required_inserts);
    } else if (result == DECODING_FAILED) {
        refuse_oversized(stream);
    } else if (stream->role == H3_BODY) {
        stream->role = H3_AFTER_TRAILERS;
    } else if (stream->role == H3_HEAD) {
        stream->is_read_whole = ended;
        stream->role = ended ? H3_IGNORED : H3_BODY;
        h3_session_of(stream)->events->head(stream, ended);
    }
}

/* A section is decoded when it is whole, so the decoder has no state between calls. */
static void gather_section(struct h3_stream *stream, struct text piece, bool ended) {
    struct h3_session *session = h3_session_of(stream);
    if (!stream->frame.left && !stream->section.length) {
        take_section(stream, piece, ended);
        return;
    }
    if (!stream->section.length)
        stream->section =
            buffer_growing(NULL, 0, session_memory(session), longest_section(session));
    buffer_append(&stream->section, piece);
    if (stream->section.failed) {
        h3_reset(stream, H3_INTERNAL_ERROR);
    } else if (!stream->frame.left) {
        take_section(stream, buffer_text(&stream->section), ended);
        buffer_release(&stream->section);
        stream->section = (struct buffer){0};
    }
}

static void take_end(struct h3_stream *stream) {
    struct h3_session *session = h3_session_of(stream);
    if (!frame_is_between(&stream->frame))
        h3_fail(session, H3_FRAME_ERROR, "a request ended within a frame");
    else if (stream->role == H3_HEAD)
        h3_reset(stream, H3_REQUEST_INCOMPLETE);
    else
        session->events->end(stream);
    stream->is_read_whole = true;
}

static bool is_read(const struct h3_stream *stream) {
    return stream->role != H3_IGNORED && session_is_open(h3_session_of(stream));
}

void request_receive(struct h3_stream *stream, struct text bytes, bool ended) {
    size_t consumed = bytes.length;
    struct text piece;
    enum frame_event event;
    while (is_read(stream) && !stream->blocked &&
           (event = frame_read(&stream->frame, &bytes, &piece)) != FRAME_WANTS_MORE) {
        if (event == FRAME_BEGUN) {
            begin_frame(stream);
        } else if (stream->frame.type == H3_HEADERS) {
            gather_section(stream, piece, ended && !bytes.length);
        } else if (stream->frame.type == H3_DATA) {
            consumed -= piece.length;
            h3_session_of(stream)->events->data(stream, piece);
        }
    }
    if (stream->blocked && is_read(stream)) {
        consumed -= bytes.length;
        keep_waiting(stream, bytes, ended);
    } else if (ended && is_read(stream)) {
        take_end(stream);
    }
    /* An ended stream's remaining credit is returned when the stream closes. */
    if (!ended)
        quic_consume(&stream->quic, consumed);
}

static void free_blocked(struct h3_session *session, struct h3_blocked *blocked) {
    link_remove(&blocked->link);
    buffer_release(&blocked->bytes);
    memory_free(session_memory(session), blocked);
}

static void unblock(struct h3_session *session, struct h3_blocked *blocked) {
    struct h3_stream *stream = blocked->stream;
    stream->blocked = NULL;
    if (is_read(stream)) {
        struct text bytes = buffer_text(&blocked->bytes);
        struct text rest = text_skip(bytes, blocked->section_length);
        take_section(stream, text_head(bytes, blocked->section_length),
                     blocked->ended && !rest.length);
        request_receive(stream, rest, blocked->ended);
    }
    free_blocked(session, blocked);
}

void request_unblock_all(struct h3_session *session) {
    uint64_t inserts = decoder_insert_count(session);
    if (inserts < session->awaited_inserts)
        return;
    /* A request's trailers may block it again, so those that can go on are set apart first. */
    struct link ready;
    list_init(&ready);
    session->awaited_inserts = UINT64_MAX;
    LIST_FOR_EACH_SAFE (link, &session->blocked) {
        uint64_t required = CONTAINER_OF(link, struct h3_blocked, link)->required_inserts;
        if (required > inserts) {
            session->awaited_inserts = MIN(session->awaited_inserts, required);
        } else {
            link_remove(link);
            list_append(&ready, link);
        }
    }
    for (struct link *link; (link = list_pop(&ready));)
        unblock(session, CONTAINER_OF(link, struct h3_blocked, link));
}

void request_release(struct h3_stream *stream) {
    buffer_release(&stream->section);
    if (stream->blocked)
        free_blocked(h3_session_of(stream), stream->blocked);
    stream->blocked = NULL;
    if (!quic_is_one_way(stream->quic.id) && !stream->is_read_whole)
        decoder_cancel(stream);
}

void h3_send_body(struct h3_stream *stream, struct slice slice, bool last) {
    /* Only bytes are reported as acknowledged, so the FIN is always sent with some bytes. */
    if (slice.length || (last && !stream->quic.unsent)) {
        h3_write_frame_header(stream, H3_DATA, slice.length);
        quic_write(&stream->quic, slice);
    }
    if (last)
        quic_end_writing(&stream->quic);
}
