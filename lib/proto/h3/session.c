/* A session's beginning and end, its streams' lifetimes, and its budgets. */
#include "proto/h3/private.h"

enum {
    /* Browsers send a few such frames with each request, for priorities and as grease. */
    IDLE_FRAMES = 1000,
    IDLE_FRAMES_PER_ANSWER = 16
};

static struct h3_session *session_of(struct quic_connection *connection) {
    return CONTAINER_OF(connection, struct h3_session, quic);
}

static struct h3_stream *stream_of(struct quic_stream *stream) {
    return CONTAINER_OF(stream, struct h3_stream, quic);
}

void h3_charge_idle_frame(struct h3_session *session) {
    if (!abuse_spend(&session->idle_frames, IDLE_FRAMES, session->quic.now))
        h3_fail(session, H3_EXCESSIVE_LOAD, "too many frames carried nothing");
}

static void charge_reset(struct h3_session *session) {
    if (!abuse_spend(&session->resets, session->most_streams + SPARE_RESETS, session->quic.now))
        h3_fail(session, H3_EXCESSIVE_LOAD, "too many streams were reset");
}

static void finish(struct h3_stream *stream) {
    if (stream->is_finished)
        return;
    struct h3_session *session = h3_session_of(stream);
    stream->is_finished = true;
    stream->role = H3_IGNORED;
    session->others += stream->is_supplied && !stream->is_request;
    if (!stream->is_request)
        return;
    session->unfinished--;
    session->events->finished(stream);
}

void h3_reset(struct h3_stream *stream, enum h3_error code) {
    if (stream->is_finished)
        return;
    quic_stop_reading(&stream->quic, code);
    quic_abandon_writing(&stream->quic, code);
    /* Our own failures, such as an upstream's, aren't charged to the peer. */
    if (code != H3_INTERNAL_ERROR && !stream->quic.connection->is_client)
        charge_reset(h3_session_of(stream));
    finish(stream);
}

void h3_stop_lingering(struct h3_stream *stream) {
    stream->lingers = false;
    if (stream->is_finished)
        quic_stop_reading(&stream->quic, H3_NO_ERROR);
}

static void on_established(struct quic_connection *connection) {
    struct h3_session *session = session_of(connection);
    control_open(session);
    if (session->owns_encoder)
        session->encoder = h3_encoder_new(session_memory(session), false);
    session->decoder = decoder_new(session);
    if (!session->encoder || !session->decoder)
        h3_fail(session, H3_INTERNAL_ERROR, "out of memory");
}

static struct h3_stream *open_request(struct h3_session *session, int64_t id) {
    if (!session_is_open(session) || session->quic.is_client ||
        (session->draining && id >= session->next_request))
        return NULL;
    session->next_request = MAX(session->next_request, id + 4);
    struct h3_stream *stream = session->events->open(session);
    if (stream)
        stream->is_supplied = true;
    else
        session->others++;
    return stream;
}

static struct quic_stream *on_open(struct quic_connection *connection, int64_t id) {
    struct h3_session *session = session_of(connection);
    struct h3_stream *stream = quic_is_one_way(id) ? NULL : open_request(session, id);
    if (!stream)
        stream = memory_zalloc(session_memory(session), sizeof *stream);
    if (!stream)
        return NULL;
    stream->role = quic_is_one_way(id) ? H3_UNTYPED : H3_HEAD;
    stream->quic.events = &h3_quic_stream_events;
    return &stream->quic;
}

bool h3_open_request(struct h3_session *session, struct h3_stream *stream) {
    stream->quic.events = &h3_quic_stream_events;
    if (!quic_open(&session->quic, &stream->quic, QUIC_TWO_WAY))
        return false;
    stream->role = H3_HEAD;
    stream->is_supplied = stream->is_request = stream->has_frames = true;
    session->unfinished++;
    abuse_refund(&session->idle_frames, IDLE_FRAMES_PER_ANSWER);
    return true;
}

bool h3_is_unprocessed(const struct h3_stream *stream) {
    const struct h3_session *session = h3_session_of(stream);
    return stream->is_rejected ||
           (session->peer_is_going_away && (uint64_t)stream->quic.id >= session->first_unprocessed);
}

struct h3_stream *h3_next_request(struct h3_session *session, const struct h3_stream *previous) {
    struct link *streams = &session->quic.streams;
    for (struct link *link = previous ? previous->quic.link.next : streams->next;
         session->unfinished && link != streams; link = link->next) {
        if (CONTAINER_OF(link, struct quic_stream, link)->events != &h3_quic_stream_events)
            continue;
        struct h3_stream *stream = CONTAINER_OF(link, struct h3_stream, quic.link);
        if (stream->is_request && !stream->is_finished)
            return stream;
    }
    return NULL;
}

static void dispose(struct h3_stream *stream) {
    struct h3_session *session = h3_session_of(stream);
    if (stream->is_supplied)
        session->events->closed(stream);
    else if (stream != &session->control && stream != &session->decoder_stream)
        memory_free(session_memory(session), stream);
}

void h3_hand_over(struct h3_stream *stream, struct text bytes, bool ended) {
    struct h3_session *session = h3_session_of(stream);
    if (!session->extension->adopt(session->extension, &stream->quic, bytes, ended))
        return;
    finish(stream);
    dispose(stream);
}

static void begin_request(struct h3_stream *stream) {
    struct h3_session *session = h3_session_of(stream);
    stream->is_request = true;
    session->requests++;
    session->unfinished++;
    priority_begin(stream);
    session->events->begin(stream);
}

static void take_frames(struct h3_stream *stream, struct text bytes, bool ended) {
    struct h3_session *session = h3_session_of(stream);
    stream->has_frames = true;
    if (stream->is_supplied)
        begin_request(stream);
    if (stream->is_request && !stream->quic.is_stopped)
        request_receive(stream, bytes, ended);
    else if (session->quic.is_client && !stream->is_request)
        h3_fail(session, H3_STREAM_CREATION_ERROR, "a server opened a request");
    else
        h3_reset(stream, stream->is_request ? H3_REQUEST_CANCELLED : H3_REQUEST_REJECTED);
}

/* The first number of a two-way stream is a frame's type, or says that it has no frames. */
static void take_beginning(struct h3_stream *stream, struct text bytes, bool ended) {
    struct varint_reader number = stream->frame.number;
    struct text rest = bytes;
    bool is_whole = varint_read(&number, &rest);
    if (is_whole && number.value == H3_WEBTRANSPORT_TWO_WAY) {
        quic_consume(&stream->quic, bytes.length - rest.length);
        h3_hand_over(stream, rest, ended);
    } else if (is_whole || ended) {
        take_frames(stream, bytes, ended);
    } else {
        quic_consume(&stream->quic, bytes.length);
        stream->frame.number = number;
    }
}

static void on_data(struct quic_stream *quic, struct text bytes, bool ended) {
    struct h3_stream *stream = stream_of(quic);
    if (quic_is_one_way(quic->id))
        control_receive(stream, bytes, ended);
    else if (!stream->has_frames && !stream->is_finished)
        take_beginning(stream, bytes, ended);
    else if (stream->is_request)
        request_receive(stream, bytes, ended);
}

static void on_cancelled(struct quic_stream *quic) {
    struct h3_stream *stream = stream_of(quic);
    if (!quic_is_one_way(quic->id))
        h3_reset(stream, H3_REQUEST_CANCELLED);
    else if (stream->role == H3_UNTYPED)
        h3_charge_idle_frame(h3_session_of(stream));
    else if (stream->role != H3_IGNORED)
        h3_fail(h3_session_of(stream), H3_CLOSED_CRITICAL_STREAM, "a critical stream was reset");
}

static void on_stopped(struct quic_stream *quic) {
    struct h3_stream *stream = stream_of(quic);
    struct h3_session *session = h3_session_of(stream);
    /* A server may stop a request that it has answered, and a stop can overtake a stream's type. */
    bool is_harmless =
        session->quic.is_client || (!stream->has_frames && session->peer_has_webtransport);
    if (quic_is_one_way(quic->id) || !is_harmless)
        on_cancelled(quic);
    else if (session->quic.is_client && stream->is_request && !stream->is_finished)
        session->events->writable(stream);
}

/* A client may stop uploading once it sees that it has been answered (RFC 9114, 4.1). */
static void on_reset(struct quic_stream *quic, uint64_t code) {
    stream_of(quic)->is_rejected = code == H3_REQUEST_REJECTED;
    if (quic->has_end && !quic->connection->is_client)
        stream_of(quic)->role = H3_IGNORED;
    else
        on_cancelled(quic);
}

static void on_writable(struct quic_stream *quic) {
    h3_session_of(stream_of(quic))->events->writable(stream_of(quic));
}

static void on_acknowledged(struct quic_stream *quic) {
    struct h3_stream *stream = stream_of(quic);
    struct h3_session *session = h3_session_of(stream);
    if (!quic_is_delivered(quic) || stream->is_finished || session->quic.is_client)
        return;
    if (!stream->lingers)
        quic_stop_reading(quic, H3_NO_ERROR);
    abuse_refund(&session->resets, 1);
    abuse_refund(&session->idle_frames, IDLE_FRAMES_PER_ANSWER);
    finish(stream);
}

static void on_closed(struct quic_stream *quic) {
    struct h3_stream *stream = stream_of(quic);
    finish(stream);
    request_release(stream);
    dispose(stream);
}

static void on_sending(struct quic_connection *connection) {
    control_send_settings(session_of(connection));
    decoder_send_instructions(session_of(connection));
}

static void on_may_open(struct quic_connection *connection) {
    struct h3_extension *extension = session_of(connection)->extension;
    extension->may_open(extension);
}

const struct quic_stream_events h3_quic_stream_events = {on_data,     on_reset,        on_stopped,
                                                         on_writable, on_acknowledged, on_closed};

static void start(struct h3_session *session, struct h3_options *options) {
    static const struct quic_events events = {on_established, on_open, on_may_open,
                                              h3_receive_datagram, on_sending};
    *session = (struct h3_session){.events = options->events,
                                   .extension = options->extension,
                                   .head_bytes = options->head_bytes,
                                   .most_streams = options->quic.streams,
                                   .encoder = options->encoder,
                                   .owns_encoder = !options->encoder};
    list_init(&session->blocked);
    options->quic.events = &events;
}

bool h3_accept(struct h3_session *session, struct quic_endpoint *endpoint,
               struct quic_unmatched *unmatched, struct h3_options options) {
    start(session, &options);
    return quic_accept(&session->quic, endpoint, unmatched, &options.quic);
}

bool h3_connect(struct h3_session *session, struct quic_endpoint *endpoint,
                const struct address *peer, struct h3_options options, uint64_t now) {
    start(session, &options);
    return quic_connect(&session->quic, endpoint, peer, &options.quic, now);
}

void h3_release(struct h3_session *session) {
    quic_release(&session->quic);
    if (session->owns_encoder)
        h3_encoder_free(session->encoder);
    decoder_free(session->decoder);
    memory_free(session_memory(session), session->priorities);
    session->priorities = NULL;
    session->encoder = NULL;
    session->decoder = NULL;
}

void h3_announce_drain(struct h3_session *session) {
    /* This is the highest ID that a request can have (RFC 9114, 5.2). */
    if (!session->has_announced_drain && !session->draining && session_is_open(session))
        control_send_goaway(session, (UINT64_C(1) << 62) - 4);
    session->has_announced_drain = true;
}

void h3_drain(struct h3_session *session) {
    if (!session->draining && session_is_open(session))
        control_send_goaway(session, (uint64_t)session->next_request);
    session->draining = true;
}

bool h3_is_drained(const struct h3_session *session) {
    /* A request below the highest ID may have been lost on its way, and may still be resent. */
    return session->draining && !session->unfinished && !session->control.quic.unsent &&
           session->requests + session->others == (uint64_t)session->next_request / 4;
}
