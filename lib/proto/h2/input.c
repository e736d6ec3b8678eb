/* Turns the peer's frames into events, within limits, and returns its credit. */
#include "proto/h2/private.h"

enum {
    /* How many replies to the peer's frames may be queued, beyond what its streams need. */
    MOST_QUEUED_REPLIES = 1000,
    /* An interim head, a head, a window update and a reset. */
    QUEUED_FRAMES_PER_STREAM = 4,
    /* A client may cut a head into small frames, so this many more than needed are allowed. */
    SPARE_CONTINUATIONS = 8,
    FULL_FRAME = 16 << 10,
    /*
     * A stream's first window of 64 KiB would cap an upload at that much a round trip. Only a few
     * streams that are really being read get this wider window, so a connection's total stays
     * small.
     */
    WIDE_WINDOW = 512 << 10,
    MOST_WIDENED_STREAMS = 4,
};

size_t h2_most_continuations(const struct h2_session *session) {
    return session->limits.head_bytes / FULL_FRAME + SPARE_CONTINUATIONS;
}

static int on_begin_frame(nghttp2_session *nghttp2, const nghttp2_frame_hd *header, void *user) {
    struct h2_session *session = user;
    size_t most_queued =
        MOST_QUEUED_REPLIES + (size_t)session->limits.streams * QUEUED_FRAMES_PER_STREAM;
    session->continuations = header->type == NGHTTP2_CONTINUATION ? session->continuations + 1 : 0;
    if (session->continuations > h2_most_continuations(session))
        h2_terminate(session, H2_ENHANCE_YOUR_CALM, "a head has too many CONTINUATION frames");
    else if (nghttp2_session_get_outbound_queue_size(nghttp2) > most_queued)
        h2_terminate(session, H2_ENHANCE_YOUR_CALM, "too many replies are waiting to be read");
    return 0;
}

static struct h2_stream *open_stream(struct h2_session *session, int32_t id) {
    int32_t previous = session->last_accepted;
    if (session->draining || session->held_streams >= session->limits.streams)
        return NULL;
    /* The event may drain the session, and this stream is then the last that is served. */
    session->last_accepted = id;
    struct h2_stream *stream = session->events->open(session);
    if (!stream) {
        session->last_accepted = previous;
        return NULL;
    }
    h2_hold_stream(session, stream, id);
    nghttp2_session_set_stream_user_data(session->nghttp2, id, stream);
    if (session->has_priority_updates)
        h2_recall_priority_update(session, stream);
    return stream;
}

static int on_begin_headers(nghttp2_session *nghttp2, const nghttp2_frame *frame, void *user) {
    struct h2_session *session = user;
    int32_t id = frame->hd.stream_id;
    if (frame->hd.type == NGHTTP2_PUSH_PROMISE) {
        h2_terminate(session, H2_PROTOCOL_ERROR, "no push was allowed");
        return 0;
    }
    if (frame->headers.cat != NGHTTP2_HCAT_REQUEST) {
        session->decoding = h2_find_stream(session, id);
        return 0;
    }
    session->decoding = open_stream(session, id);
    if (!session->decoding)
        h2_check(session, nghttp2_submit_rst_stream(nghttp2, 0, id, H2_REFUSED_STREAM));
    return 0;
}

static int on_header(nghttp2_session *nghttp2, const nghttp2_frame *frame, nghttp2_rcbuf *name,
                     nghttp2_rcbuf *value, uint8_t flags, void *user) {
    (void)nghttp2, (void)flags;
    struct h2_session *session = user;
    if (!session->decoding || session->decoding->resetting)
        return 0;
    nghttp2_vec name_bytes = nghttp2_rcbuf_get_buf(name);
    nghttp2_vec value_bytes = nghttp2_rcbuf_get_buf(value);
    struct text name_text = text_of_bytes(name_bytes.base, name_bytes.len);
    struct text value_text = text_of_bytes(value_bytes.base, value_bytes.len);
    if (text_equal(name_text, TEXT("priority")) && frame->headers.cat == NGHTTP2_HCAT_REQUEST)
        h2_read_priority_field(session, session->decoding, value_text);
    session->events->field(session->decoding, name_text, value_text);
    return 0;
}

static void end_input(struct h2_session *session, struct h2_stream *stream) {
    if (!stream || stream->resetting)
        return;
    stream->input_ended = true;
    session->events->end(stream);
}

static void end_fields(struct h2_session *session, bool ended) {
    struct h2_stream *stream = session->decoding;
    session->decoding = NULL;
    if (!stream || stream->resetting)
        return;
    if (!stream->has_head) {
        stream->has_head = true;
        stream->input_ended = ended;
        session->events->head(stream, ended);
    } else if (ended) {
        end_input(session, stream);
    } else {
        h2_reset(session, stream, H2_PROTOCOL_ERROR);
    }
}

static int on_frame(nghttp2_session *nghttp2, const nghttp2_frame *frame, void *user) {
    (void)nghttp2;
    struct h2_session *session = user;
    bool ended = frame->hd.flags & NGHTTP2_FLAG_END_STREAM;
    if (frame->hd.type == NGHTTP2_HEADERS)
        end_fields(session, ended);
    else if (frame->hd.type == NGHTTP2_DATA && ended)
        end_input(session, h2_find_stream(session, frame->hd.stream_id));
    else if (frame->hd.type == NGHTTP2_SETTINGS)
        session->knows_peer = true;
    else if (frame->hd.type == NGHTTP2_PRIORITY_UPDATE)
        h2_read_priority_update(session, frame->ext.payload);
    return 0;
}

/* Streams over our limit, sent before the peer has acknowledged the limit, are never opened. */
static int on_invalid_frame(nghttp2_session *nghttp2, const nghttp2_frame *frame, int error,
                            void *user) {
    (void)nghttp2, (void)frame;
    if (error == NGHTTP2_ERR_REFUSED_STREAM)
        h2_charge_reset(user);
    return 0;
}

/* The connection's credit goes back at once, so a stream that isn't read holds up no other. */
static int on_data(nghttp2_session *nghttp2, uint8_t flags, int32_t id, const uint8_t *bytes,
                   size_t length, void *user) {
    (void)flags;
    struct h2_session *session = user;
    struct h2_stream *stream = h2_find_stream(session, id);
    h2_check(session, nghttp2_session_consume_connection(nghttp2, length));
    if (stream && !stream->resetting)
        session->events->data(stream, text_of_bytes(bytes, length));
    return 0;
}

/* A reset counts against the peer whoever sent it, since the peer caused the wasted work. */
static int on_stream_close(nghttp2_session *nghttp2, int32_t id, uint32_t code, void *user) {
    (void)nghttp2;
    struct h2_session *session = user;
    struct h2_stream *stream = h2_find_stream(session, id);
    bool our_doing =
        stream ? stream->resetting && stream->reset_code == H2_INTERNAL_ERROR : session->draining;
    if (!our_doing && !(stream && stream->output_ended))
        h2_charge_reset(session);
    if (stream && session->is_client && !stream->resetting)
        stream->reset_code = code;
    if (stream)
        h2_close_stream(session, stream);
    return 0;
}

void h2_set_input_callbacks(nghttp2_session_callbacks *callbacks) {
    nghttp2_session_callbacks_set_on_begin_frame_callback(callbacks, on_begin_frame);
    nghttp2_session_callbacks_set_on_begin_headers_callback(callbacks, on_begin_headers);
    nghttp2_session_callbacks_set_on_header_callback2(callbacks, on_header);
    nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks, on_frame);
    nghttp2_session_callbacks_set_on_invalid_frame_recv_callback(callbacks, on_invalid_frame);
    nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, on_data);
    nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, on_stream_close);
}

void h2_receive(struct h2_session *session, struct text input, uint64_t now) {
    session->now = now;
    if (!session->broken)
        h2_check(session, nghttp2_session_mem_recv2(session->nghttp2, (const uint8_t *)input.data,
                                                    input.length));
}

static void widen(struct h2_session *session, struct h2_stream *stream) {
    if (stream->widened || session->widened_streams == MOST_WIDENED_STREAMS)
        return;
    stream->widened = true;
    session->widened_streams++;
    h2_check(session,
             nghttp2_session_set_local_window_size(session->nghttp2, 0, stream->id, WIDE_WINDOW));
}

void h2_consume(struct h2_session *session, struct h2_stream *stream, size_t count) {
    if (stream->input_ended || stream->resetting || session->broken)
        return;
    widen(session, stream);
    h2_check(session, nghttp2_session_consume_stream(session->nghttp2, stream->id, count));
}
