/* Joins the streams of an HTTP/3 session to stream.h, which runs their exchanges. */
#include "frontend/h3_driver.h"

/* Chromium calls a session lost if its connection closes right behind the session's own close. */
#define SETTLING_TIME (250 * MILLISECOND)
/*
 * A refused upload is stopped this long after its response has arrived. curl with OpenSSL's QUIC
 * fails at its next write once it has been told to stop, and then never reads the response.
 */
#define LINGERING_TIME (250 * MILLISECOND)

struct h3_request {
    struct h3_stream framing;
    struct h3_connection *connection;
    struct link resetting;
    struct timer linger;
    enum h3_error reset_code;
    bool was_detached;
    struct stream stream;
};

static struct h3_request *request_of(struct stream *stream) {
    return CONTAINER_OF(stream, struct h3_request, stream);
}

static struct stream *stream_of(struct h3_stream *framing) {
    return &CONTAINER_OF(framing, struct h3_request, framing)->stream;
}

/* Schedules the connection's task behind every ready stream, so that it writes once for all. */
static struct h3_stream *framing_to_write(struct stream *stream) {
    struct h3_request *request = request_of(stream);
    request->connection->active_at = h3_loop(request->connection)->now;
    loop_schedule(h3_loop(request->connection), &request->connection->task);
    return &request->framing;
}

static void end_lingering(struct timer *timer) {
    struct h3_request *request = CONTAINER_OF(timer, struct h3_request, linger);
    h3_stop_lingering(framing_to_write(&request->stream));
}

static bool send_head(struct stream *stream, const struct response *response, bool last) {
    if (stream_is_last(stream, request_of(stream)->connection->session.requests))
        h3_connection_wind_down(request_of(stream)->connection);
    request_of(stream)->framing.lingers = !stream->request_ended && response->status >= 300;
    return h3_send_head(framing_to_write(stream), response, last);
}

static size_t room(struct stream *stream) {
    return quic_room(&request_of(stream)->framing.quic);
}

static void reset(struct stream *stream, enum stream_error error) {
    struct h3_request *request = request_of(stream);
    if (link_is_listed(&request->resetting))
        return;
    request->reset_code = error == STREAM_MALFORMED      ? H3_MESSAGE_ERROR
                          : error == STREAM_HEAD_TIMEOUT ? H3_REQUEST_INCOMPLETE
                          : error == STREAM_SEND_TIMEOUT ? H3_REQUEST_CANCELLED
                                                         : H3_INTERNAL_ERROR;
    list_append(&request->connection->resets, &request->resetting);
    framing_to_write(stream);
}

static void send_body(struct stream *stream, struct slice slice, bool last) {
    /* QUIC holds a slice until it is acknowledged, and counts only its length, so unpin it. */
    const struct fields *trailers = last ? stream->exchange.trailers : NULL;
    struct h3_stream *framing = framing_to_write(stream);
    bool kept = slice_unpin(&slice);
    if (kept)
        h3_send_body(framing, slice, last && !trailers);
    if (!kept || (trailers && !h3_send_trailers(framing, trailers)))
        quic_close(framing->quic.connection, H3_INTERNAL_ERROR, "out of memory");
    slice_release(&slice);
}

static uint64_t progress(struct stream *stream) {
    return quic_progress(&request_of(stream)->framing.quic);
}

static void consume(struct stream *stream, size_t count) {
    quic_consume(&framing_to_write(stream)->quic, count);
}

static struct send_progress measure(struct stream *stream) {
    const struct quic_stream *quic = &request_of(stream)->framing.quic;
    if (!stream->exchange.webtransport)
        return (struct send_progress){.taken = (int64_t)quic->acknowledged,
                                      .unacknowledged = quic->held.bytes};
    /* A session may send nothing but datagrams, which only the connection knows about. */
    struct quic_traffic traffic = quic_traffic(quic->connection);
    return (struct send_progress){.taken = (int64_t)traffic.packets_received,
                                  .unacknowledged = traffic.unacknowledged};
}

static const struct stream_ops ops = {send_head, room,  send_body, progress,
                                      consume,   reset, measure};

bool h3_carry_out_resets(struct h3_connection *connection) {
    if (connection->is_half_open)
        return false;
    bool any = !list_is_empty(&connection->resets);
    for (struct link *link; (link = list_pop(&connection->resets));) {
        struct h3_request *request = CONTAINER_OF(link, struct h3_request, resetting);
        h3_reset(&request->framing, request->reset_code);
    }
    return any;
}

static struct spares *spares_of(const struct h3_connection *connection) {
    return &connection->connection.listener->quic->slot->requests;
}

static struct h3_stream *on_open(struct h3_session *session) {
    struct h3_connection *connection = CONTAINER_OF(session, struct h3_connection, session);
    /* A request can come in the datagram that ends the handshake. */
    if (!h3_connection_admit(connection))
        return NULL;
    struct h3_request *request =
        spares_take(spares_of(connection), h3_loop(connection)->memory, sizeof *request);
    if (!request)
        return NULL;
    memset(request, 0, offsetof(struct h3_request, stream));
    request->connection = connection;
    return &request->framing;
}

static void on_begin(struct h3_stream *framing) {
    struct h3_connection *connection = request_of(stream_of(framing))->connection;
    const struct quic_connection *quic = &connection->session.quic;
    struct session session =
        listener_session(connection->connection.listener, &quic->peer, quic->tls);
    if (quic->local.family == session.local.family)
        memcpy(session.local.ip, quic->local.ip, sizeof session.local.ip);
    session.connection_number = connection->number;
    session.opened_at_ms = connection->opened_at_ms;
    session.request_number = (uint32_t)connection->session.requests;
    stream_open(stream_of(framing), &ops, &session, HTTP_3);
    /* Rules and logs would otherwise go by an address that the client has left. */
    if (quic_is_validating_peer(quic))
        stream_of(framing)->is_held = connection->holds_requests = true;
}

void h3_release_requests(struct h3_connection *connection) {
    struct h3_session *session = &connection->session;
    connection->holds_requests = false;
    for (struct h3_stream *each = NULL; (each = h3_next_request(session, each));) {
        struct stream *stream = stream_of(each);
        if (!stream->is_held)
            continue;
        stream->is_held = false;
        stream->exchange.session.client = stream->exchange.session.peer = session->quic.peer;
        if (stream->stage == STREAM_SERVING)
            idle_timeout_end(&stream->receiving);
        stream_wake(stream);
    }
}

enum idleness h3_requests_idleness(struct h3_connection *connection) {
    enum idleness all = IDLE_NOW;
    for (struct h3_stream *each = NULL; (each = h3_next_request(&connection->session, each));) {
        enum idleness own = stream_idleness(stream_of(each));
        all = MAX(all, own);
    }
    return all;
}

static void on_field(struct h3_stream *framing, struct text name, struct text value) {
    stream_on_field(stream_of(framing), name, value);
}

static void wake_exchange(void *stream) {
    stream_wake(stream);
}

static void release_session(void *session) {
    webtransport_release(session);
}

/* A session begins before a handler has accepted it, since the client needn't wait to send. */
static void begin_session(struct h3_request *request) {
    struct exchange *exchange = &request->stream.exchange;
    struct webtransport_session *session = ARENA_NEW(&exchange->arena, struct webtransport_session);
    if (session)
        webtransport_begin(session, &request->connection->webtransport, request->framing.quic.id,
                           wake_exchange, &request->stream);
    if (session && arena_on_release(&exchange->arena, release_session, session))
        exchange->webtransport = session;
    else
        h3_reset(&request->framing, H3_INTERNAL_ERROR);
}

static void on_head(struct h3_stream *framing, bool ended) {
    struct stream *stream = stream_of(framing);
    stream_on_head(stream, ended);
    if (ended || stream->section.error || !request_is_webtransport(&stream->exchange.request))
        return;
    /* Each session delays GOAWAY, so a series of sessions would keep the connection for ever. */
    if (request_of(stream)->connection->connection.listener->draining)
        h3_reset(framing, H3_REQUEST_REJECTED);
    else
        begin_session(request_of(stream));
}

static void on_oversized(struct h3_stream *framing) {
    stream_on_oversized(stream_of(framing));
}

static void on_data(struct h3_stream *framing, struct text bytes) {
    struct stream *stream = stream_of(framing);
    if (!stream->exchange.webtransport) {
        stream_on_data(stream, bytes);
        return;
    }
    quic_consume(&framing->quic, bytes.length);
    webtransport_receive(stream->exchange.webtransport, bytes);
}

static void on_end(struct h3_stream *framing) {
    struct stream *stream = stream_of(framing);
    if (stream->exchange.webtransport)
        webtransport_receive_end(stream->exchange.webtransport);
    stream_on_end(stream);
}

static void on_writable(struct h3_stream *framing) {
    stream_wake(stream_of(framing));
}

static void note_outcome(struct exchange *exchange, const struct quic_stream *quic) {
    struct outcome *outcome = &exchange->outcome;
    outcome->body_bytes_sent -= MIN(outcome->body_bytes_sent, quic->unsent);
    outcome->is_complete = quic->end_is_sent;
    if (!exchange->webtransport || !exchange->is_tunnel)
        return;
    outcome->body_bytes_sent = exchange->webtransport->bytes_sent;
    exchange->request_bytes = exchange->webtransport->bytes_received;
}

static void on_finished(struct h3_stream *framing) {
    struct h3_request *request = request_of(stream_of(framing));
    struct h3_connection *connection = request->connection;
    int64_t idle_ms = exchange_settings(&request->stream.exchange)->timeouts->keepalive_ms;
    connection->idle_end = loop_after_ms(h3_loop(connection), idle_ms == EDGE_OFF ? 0 : idle_ms);
    if (request->stream.exchange.webtransport)
        connection->settles_at = h3_loop(connection)->now + SETTLING_TIME;
    if (framing->lingers) {
        struct loop *loop = h3_loop(connection);
        request->linger.expire = end_lingering;
        timer_set(&loop->timers, &request->linger, loop->now + LINGERING_TIME);
    }
    eviction_note_idle(&connection->connection);
    link_remove(&request->resetting);
    note_outcome(&request->stream.exchange, &framing->quic);
    request->was_detached = stream_detach(&request->stream, connection->connection.listener);
    if (!request->was_detached)
        stream_close(&request->stream);
    webtransport_demux_dismiss(&connection->webtransport, framing->quic.id);
}

static void on_closed(struct h3_stream *framing) {
    struct h3_request *request = request_of(stream_of(framing));
    timer_cancel(&h3_loop(request->connection)->timers, &request->linger);
    if (!request->was_detached || !stream_adopt_allocation(&request->stream, request))
        spares_give(spares_of(request->connection), h3_loop(request->connection)->memory, request);
}

const struct h3_events h3_stream_events = {on_open,      on_begin, on_field, on_head,
                                           on_oversized, on_data,  on_end,   on_writable,
                                           on_finished,  on_closed};
