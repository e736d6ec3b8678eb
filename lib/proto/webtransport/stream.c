/* A session's streams. Each lasts until its user has released it and QUIC is done with it. */
#include "proto/webtransport/private.h"

/* Applications' codes are laid out from here, skipping those that HTTP/3 reserves. */
#define FIRST_APPLICATION_CODE UINT64_C(0x52e4a40fa8db)

enum {
    CODES_BETWEEN_GAPS = 0x1e,
    /* The limit for each connection, however many streams its peer allows and then doesn't read. */
    MOST_OWN_STREAMS = 1024
};

uint64_t webtransport_code_to_http3(uint32_t code) {
    return FIRST_APPLICATION_CODE + code + code / CODES_BETWEEN_GAPS;
}

bool webtransport_code_from_http3(uint64_t http3_code, uint32_t *code) {
    uint64_t shifted = http3_code - FIRST_APPLICATION_CODE;
    *code = (uint32_t)(shifted - shifted / (CODES_BETWEEN_GAPS + 1));
    return webtransport_code_to_http3(*code) == http3_code;
}

static struct webtransport_stream *stream_of(struct quic_stream *quic) {
    return CONTAINER_OF(quic, struct webtransport_stream, quic);
}

void stream_note_change(struct quic_stream *quic) {
    struct webtransport_stream *stream = stream_of(quic);
    if (!stream->session)
        return;
    if (!link_is_listed(&stream->news))
        list_append(&stream->session->changed, &stream->news);
    session_wake(stream->session);
}

/* The peer counts only what an abandoned stream had sent, so the rest must be counted no longer. */
static void refund_unsent(struct webtransport_stream *stream) {
    uint64_t unsent = MIN(stream->quic.unsent, stream->charged);
    struct webtransport_session *session =
        unsent ? demux_find_session(stream->demux, (int64_t)stream->session_id.value) : NULL;
    stream->charged = 0;
    if (!session)
        return;
    session->credits[H3_LIMIT_DATA].used -= unsent;
    flow_resume(session, H3_LIMIT_DATA);
}

/* Waits for the header's ACK, since a reset would drop a lost header, which names the session. */
static void send_aborts(struct quic_stream *quic) {
    struct webtransport_stream *stream = stream_of(quic);
    if (quic->acknowledged < stream->header_length && !quic->abandoned)
        return;
    if (stream->owes_reset)
        quic_abandon_writing(quic, stream->own_reset_code);
    if (stream->owes_stop)
        quic_stop_reading(quic, stream->own_stop_code);
    stream->owes_reset = stream->owes_stop = false;
    if (quic->abandoned && !quic->is_over)
        refund_unsent(stream);
}

void webtransport_reset(struct webtransport_stream *stream, uint64_t code) {
    if (!stream->is_writing)
        return;
    stream->is_writing = false;
    stream->owes_reset = true;
    stream->own_reset_code = code;
    send_aborts(&stream->quic);
    stream->demux->has_output(stream->demux);
}

void webtransport_stop(struct webtransport_stream *stream, uint64_t code) {
    if (!stream->is_reading)
        return;
    stream->is_reading = false;
    stream->owes_stop = true;
    stream->own_stop_code = code;
    inbox_release(&stream->inbox, stream->demux->memory);
    send_aborts(&stream->quic);
    stream->demux->has_output(stream->demux);
}

void stream_abandon(struct webtransport_stream *stream, uint64_t code) {
    webtransport_reset(stream, code);
    webtransport_stop(stream, code);
    link_remove(&stream->link);
    link_remove(&stream->news);
    stream->session = NULL;
    stream->demux->has_output(stream->demux);
    if (stream->is_closed)
        memory_free(stream->demux->memory, stream);
    else
        quic_stop_retaining(&stream->quic);
}

void webtransport_stream_release(struct webtransport_stream *stream) {
    stream_abandon(stream, WEBTRANSPORT_SESSION_GONE);
}

enum webtransport_input webtransport_read(struct webtransport_stream *stream, size_t limit,
                                          struct slice *slice) {
    struct slice_queue *queue = &stream->inbox.queue;
    *slice = (struct slice){0};
    if (!stream->is_reading)
        return WEBTRANSPORT_WAIT;
    if (limit && queue->bytes) {
        *slice = slice_queue_pop(queue, limit);
        stream->session->bytes_received += slice->length;
        quic_consume(&stream->quic, slice->length);
        stream->demux->has_output(stream->demux);
    }
    if (!queue->bytes)
        inbox_release(&stream->inbox, stream->demux->memory);
    if (queue->bytes || !(stream->has_ended || stream->was_reset))
        return slice->length ? WEBTRANSPORT_MORE : WEBTRANSPORT_WAIT;
    stream->is_reading = false;
    return stream->was_reset ? WEBTRANSPORT_RESET : WEBTRANSPORT_LAST;
}

size_t webtransport_room(struct webtransport_stream *stream) {
    size_t room = quic_room(&stream->quic);
    uint64_t allowed = room ? flow_allowance(stream->session, H3_LIMIT_DATA) : 0;
    return (size_t)MIN(room, allowed);
}

void webtransport_write(struct webtransport_stream *stream, struct slice slice) {
    if (!stream->is_writing || !slice.length)
        return;
    stream->session->bytes_sent += slice.length;
    stream->session->credits[H3_LIMIT_DATA].used += slice.length;
    stream->charged += slice.length;
    quic_write(&stream->quic, slice);
    stream->demux->has_output(stream->demux);
}

void webtransport_end(struct webtransport_stream *stream) {
    if (!stream->is_writing)
        return;
    stream->is_writing = false;
    quic_end_writing(&stream->quic);
    stream->demux->has_output(stream->demux);
}

/* Blocks grow with the backlog: short messages waste little, and tiny frames share one. */
static void keep(struct webtransport_stream *stream, struct text bytes) {
    struct inbox *inbox = &stream->inbox;
    uint64_t expected = inbox->received + bytes.length + inbox->queue.bytes;
    if (!inbox_add(inbox, stream->demux->memory, bytes, expected))
        quic_close(stream->quic.connection, H3_INTERNAL_ERROR, "out of memory");
}

static void drop_unidentified(struct webtransport_stream *stream) {
    h3_charge_idle_frame(stream->demux->h3);
    stream_abandon(stream, WEBTRANSPORT_STREAM_REJECTED);
}

static void identify(struct webtransport_stream *stream, struct text bytes, bool ended) {
    size_t length = bytes.length;
    stream->is_identified = varint_read(&stream->session_id, &bytes);
    quic_consume(&stream->quic, length - bytes.length);
    if (stream->is_identified) {
        keep(stream, bytes);
        stream->quic.is_retained = true;
        demux_place_stream(stream->demux, stream);
    } else if (ended) {
        drop_unidentified(stream);
    }
}

static void on_data(struct quic_stream *quic, struct text bytes, bool ended) {
    struct webtransport_stream *stream = stream_of(quic);
    if (!stream->is_reading || stream->was_reset)
        return;
    stream->has_ended = ended;
    if (!stream->is_identified) {
        identify(stream, bytes, ended);
        return;
    }
    keep(stream, bytes);
    stream_note_change(quic);
}

static void on_reset(struct quic_stream *quic, uint64_t code) {
    struct webtransport_stream *stream = stream_of(quic);
    if (!stream->is_reading || stream->has_ended)
        return;
    stream->was_reset = true;
    stream->reset_code = code;
    inbox_release(&stream->inbox, stream->demux->memory);
    /* This returns the credit for the discarded bytes. */
    quic_stop_reading(quic, code);
    if (stream->is_identified)
        stream_note_change(quic);
    else
        drop_unidentified(stream);
}

static void on_stopped(struct quic_stream *quic) {
    send_aborts(quic);
    stream_note_change(quic);
}

static void on_closed(struct quic_stream *quic) {
    struct webtransport_stream *stream = stream_of(quic);
    struct webtransport_demux *demux = stream->demux;
    if (quic_is_ours(quic) && demux->own_streams-- == MOST_OWN_STREAMS)
        demux_wake_sessions(&demux->extension);
    stream->is_closed = true;
    if (!quic->is_retained)
        memory_free(demux->memory, stream);
}

static struct webtransport_stream *stream_new(struct webtransport_demux *demux) {
    static const struct quic_stream_events events = {
        on_data, on_reset, on_stopped, stream_note_change, send_aborts, on_closed};
    struct webtransport_stream *stream = memory_alloc(demux->memory, sizeof *stream);
    if (stream)
        *stream = (struct webtransport_stream){.quic.events = &events, .demux = demux};
    else
        quic_close(&demux->h3->quic, H3_INTERNAL_ERROR, "out of memory");
    return stream;
}

bool stream_adopt(struct h3_extension *extension, struct quic_stream *quic, struct text bytes,
                  bool ended) {
    struct webtransport_stream *stream = stream_new(demux_of(extension));
    if (!stream)
        return false;
    quic_move(quic, &stream->quic);
    stream->is_reading = true;
    stream->is_writing = !quic_is_one_way(quic->id);
    on_data(&stream->quic, bytes, ended);
    return true;
}

static void write_header(struct webtransport_stream *stream, enum quic_direction direction) {
    char storage[2 * LONGEST_VARINT];
    struct buffer header = buffer_over(storage, sizeof storage);
    varint_write(&header,
                 direction == QUIC_ONE_WAY ? H3_WEBTRANSPORT_ONE_WAY : H3_WEBTRANSPORT_TWO_WAY);
    varint_write(&header, (uint64_t)stream->session->id);
    stream->header_length = header.length;
    quic_write(&stream->quic, slice_borrow(buffer_text(&header)));
}

struct webtransport_stream *webtransport_open(struct webtransport_session *session,
                                              enum quic_direction direction) {
    struct webtransport_demux *demux = session->demux;
    enum h3_session_limit kind = direction == QUIC_ONE_WAY ? H3_LIMIT_ONE_WAY : H3_LIMIT_TWO_WAY;
    if (session->state != WEBTRANSPORT_OPEN || demux->own_streams == MOST_OWN_STREAMS ||
        !flow_allowance(session, kind))
        return NULL;
    demux->has_output(demux);
    struct webtransport_stream *stream = stream_new(demux);
    if (!stream || !quic_open(&demux->h3->quic, &stream->quic, direction)) {
        memory_free(demux->memory, stream);
        return NULL;
    }
    demux->own_streams++;
    session->credits[kind].used++;
    stream->session_id.value = (uint64_t)session->id;
    stream->session = session;
    stream->quic.is_retained = stream->is_identified = stream->is_writing = true;
    stream->is_reading = direction == QUIC_TWO_WAY;
    list_append(&session->streams, &stream->link);
    write_header(stream, direction);
    return stream;
}
