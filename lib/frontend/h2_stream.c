/* Joins the streams of an HTTP/2 session to stream.h, which runs their exchanges. */
#include "frontend/h2_driver.h"

/*
 * A refused upload is stopped with a reset. Older libcurl, which git uses, reports an error in
 * place of the response if it reads both at once, so the reset comes this much later.
 */
enum {
    LINGER_MS = 250
};

struct h2_request {
    struct h2_stream framing;
    struct h2_connection *connection;
    struct timer linger;
    struct stream stream;
};

static struct h2_request *request_of(struct stream *stream) {
    return CONTAINER_OF(stream, struct h2_request, stream);
}

static struct stream *stream_of(struct h2_stream *framing) {
    return &CONTAINER_OF(framing, struct h2_request, framing)->stream;
}

/* Schedules the connection's task behind every ready stream, so that it writes once for all. */
static struct h2_session *session_to_write(const struct h2_request *request) {
    struct channel *channel = &request->connection->tcp->channel;
    loop_schedule(channel->loop, &channel->task);
    return &request->connection->session;
}

static void end_lingering(struct timer *timer) {
    struct h2_request *request = CONTAINER_OF(timer, struct h2_request, linger);
    h2_stop_lingering(session_to_write(request), &request->framing);
}

static void linger_if_refusing(struct h2_request *request) {
    const struct exchange *exchange = &request->stream.exchange;
    if (request->framing.input_ended || exchange->response.status < 300)
        return;
    struct loop *loop = exchange_loop(exchange);
    request->framing.lingers = true;
    request->linger.expire = end_lingering;
    timer_set(&loop->timers, &request->linger, loop_after_ms(loop, LINGER_MS));
}

static bool send_head(struct stream *stream, const struct response *response, bool last) {
    struct h2_request *request = request_of(stream);
    struct h2_session *session = session_to_write(request);
    if (stream_is_last(stream, request->connection->tcp->requests))
        h2_drain(session);
    if (last)
        linger_if_refusing(request);
    return h2_send_head(session, &request->framing, response, last);
}

static size_t room(struct stream *stream) {
    struct h2_request *request = request_of(stream);
    return h2_room(&request->connection->session, &request->framing);
}

static void send_body(struct stream *stream, struct slice slice, bool last) {
    struct h2_request *request = request_of(stream);
    request->framing.trailers = stream->exchange.trailers;
    if (last)
        linger_if_refusing(request);
    h2_send_body(session_to_write(request), &request->framing, slice, last);
}

static uint64_t progress(struct stream *stream) {
    const struct h2_request *request = request_of(stream);
    const struct h2_connection *connection = request->connection;
    return h2_is_stalled(&connection->session, &request->framing)
               ? request->framing.body_sent
               : connection->session.body_sent + connection->flushes;
}

static void consume(struct stream *stream, size_t count) {
    struct h2_request *request = request_of(stream);
    h2_consume(session_to_write(request), &request->framing, count);
}

static void reset(struct stream *stream, enum stream_error error) {
    struct h2_request *request = request_of(stream);
    struct h2_session *session = session_to_write(request);
    /* No other frame can come until a head is whole, so the connection is lost with it. */
    if (error == STREAM_HEAD_TIMEOUT)
        h2_terminate(session, H2_ENHANCE_YOUR_CALM, "a head came too slowly");
    else
        h2_reset(session, &request->framing,
                 error == STREAM_MALFORMED      ? H2_PROTOCOL_ERROR
                 : error == STREAM_SEND_TIMEOUT ? H2_CANCEL
                                                : H2_INTERNAL_ERROR);
}

/* The kernel's bytes can't be told apart by stream, so all of the connection's count. */
static struct send_progress measure(struct stream *stream) {
    const struct h2_request *request = request_of(stream);
    const struct h2_session *session = &request->connection->session;
    size_t held = channel_unacknowledged_bytes(&request->connection->tcp->channel);
    int64_t taken = h2_is_stalled(session, &request->framing)
                        ? (int64_t)request->framing.body_sent
                        : (int64_t)session->body_sent - (int64_t)held;
    return (struct send_progress){.taken = taken,
                                  .unacknowledged = held + request->framing.unsent.length};
}

static const struct stream_ops ops = {send_head, room,  send_body, progress,
                                      consume,   reset, measure};

static struct spares *spares_of(const struct tcp_connection *tcp) {
    return &tcp->connection.listener->worker->h2_requests;
}

static struct h2_stream *on_open(struct h2_session *session) {
    struct h2_connection *connection = CONTAINER_OF(session, struct h2_connection, session);
    struct tcp_connection *tcp = connection->tcp;
    struct h2_request *request = spares_take(spares_of(tcp), session->memory, sizeof *request);
    if (!request)
        return NULL;
    request->framing = (struct h2_stream){0};
    request->connection = connection;
    request->linger = (struct timer){0};
    struct session client = tcp_connection_session(tcp);
    stream_open(&request->stream, &ops, &client, HTTP_2);
    tcp_connection_count_request(tcp);
    tcp_connection_set_deadline(tcp, NEVER);
    return &request->framing;
}

static void on_field(struct h2_stream *framing, struct text name, struct text value) {
    stream_on_field(stream_of(framing), name, value);
}

static void on_head(struct h2_stream *framing, bool ended) {
    stream_on_head(stream_of(framing), ended);
}

static void on_data(struct h2_stream *framing, struct text bytes) {
    stream_on_data(stream_of(framing), bytes);
}

static void on_end(struct h2_stream *framing) {
    stream_on_end(stream_of(framing));
}

static void on_writable(struct h2_stream *framing) {
    stream_wake(stream_of(framing));
}

static void on_closed(struct h2_stream *framing) {
    struct h2_request *request = CONTAINER_OF(framing, struct h2_request, framing);
    struct h2_session *session = &request->connection->session;
    struct tcp_connection *tcp = request->connection->tcp;
    int64_t idle_ms = exchange_settings(&request->stream.exchange)->timeouts->keepalive_ms;
    if (list_is_empty(&session->streams))
        tcp_connection_set_deadline(
            tcp, loop_after_ms(tcp->channel.loop, idle_ms == EDGE_OFF ? 0 : idle_ms));
    eviction_note_idle(&tcp->connection);
    timer_cancel(&tcp->channel.loop->timers, &request->linger);
    request->stream.exchange.outcome.body_bytes_sent = framing->body_sent;
    request->stream.exchange.outcome.is_complete = framing->output_ended;
    if (!stream_detach(&request->stream, tcp->connection.listener))
        stream_close(&request->stream);
    if (!stream_adopt_allocation(&request->stream, request))
        spares_give(spares_of(tcp), session->memory, request);
    h2_stream_release(session);
}

enum idleness h2_streams_idleness(struct h2_session *session) {
    enum idleness all = IDLE_NOW;
    LIST_FOR_EACH (link, &session->streams) {
        enum idleness own = stream_idleness(stream_of(CONTAINER_OF(link, struct h2_stream, link)));
        all = MAX(all, own);
    }
    return all;
}

const struct h2_events h2_stream_events = {on_open, on_field,    on_head,  on_data,
                                           on_end,  on_writable, on_closed};
