/* A session's life on the worker: its admission, its datagrams, its new streams and its end. */
#include "modules/webtransport/webtransport.h"

#include "exchange/respond.h"
#include "exchange/webtransport.h"

enum {
    /* This bounds the datagrams waiting for the worker, which takes them all when it runs. */
    QUEUED_DATAGRAM_BYTES = 256 << 10,
    /* At a stop, the last messages have this long, which leaves as long again for the close. */
    LAST_MESSAGES_MS = 1000
};

static struct webtransport_session *core_of(const edge_webtransport *session) {
    return session->exchange->webtransport;
}

static void call_on_open(edge_webtransport *session) {
    edge_request *request = request_new_for_reading(session->exchange);
    session->is_announced = request != NULL;
    if (request && session->options->on_open) {
        handle_enter(&session->handle);
        handle_enter(&request->handle);
        session->options->on_open(session->options->user, session, request);
        handle_leave(&request->handle);
        handle_leave(&session->handle);
    }
    if (!request || request->lacks_memory)
        webtransport_break(core_of(session));
    if (request)
        request_end(request);
}

static bool takes_input(edge_webtransport *session) {
    handle_lock(&session->handle);
    bool is_open = host_session_is_open(session);
    handle_unlock(&session->handle);
    return is_open;
}

static void deliver_datagrams(edge_webtransport *session) {
    const edge_webtransport_options *options = session->options;
    struct datagram_queue *queue = &core_of(session)->datagrams;
    handle_enter(&session->handle);
    for (struct queued_datagram *datagram;
         (datagram = datagram_queue_front(queue)) && takes_input(session);) {
        edge_message message = {
            .size = sizeof message, .bytes = datagram->bytes, .length = (int64_t)datagram->length};
        if (options->on_datagram)
            options->on_datagram(options->user, session, &message);
        datagram_queue_remove(queue, datagram);
    }
    handle_leave(&session->handle);
}

static void send_datagrams(edge_webtransport *session) {
    handle_lock(&session->handle);
    struct host_buffer_queue taken = {0};
    for (struct host_buffer *buffer; (buffer = host_buffer_queue_pop(&session->datagrams));)
        host_buffer_queue_push(&taken, buffer);
    handle_unlock(&session->handle);
    for (struct host_buffer *buffer; (buffer = host_buffer_queue_pop(&taken));) {
        send_queue_note_sent(&session->sending);
        webtransport_send_datagram(core_of(session), host_buffer_payload(buffer, 0));
        block_release(&buffer->block);
    }
}

static void accept_stream(edge_webtransport *session, struct webtransport_stream *core,
                          enum quic_direction direction) {
    handle_lock(&session->handle);
    bool is_wanted = host_session_is_open(session) &&
                     (session->options->on_stream || session->options->on_stream_data);
    edge_stream *stream = is_wanted ? host_stream_new(session, direction, false) : NULL;
    handle_unlock(&session->handle);
    if (stream) {
        webtransport_take(core);
        host_stream_start(stream, core);
        return;
    }
    webtransport_stop(core, WEBTRANSPORT_STREAM_REJECTED);
    webtransport_reset(core, WEBTRANSPORT_STREAM_REJECTED);
    webtransport_stream_release(core);
}

static void accept_streams(edge_webtransport *session, enum quic_direction direction) {
    for (struct webtransport_stream *core;
         (core = webtransport_next_arrival(core_of(session), direction));)
        accept_stream(session, core, direction);
}

/* Starts the oldest stream that the host has opened, if the client allows another stream. */
static edge_stream *start_next_stream(edge_webtransport *session, enum quic_direction direction) {
    struct link *opening = &session->opening[direction];
    handle_lock(&session->handle);
    struct webtransport_stream *core =
        list_is_empty(opening) ? NULL : webtransport_open(core_of(session), direction);
    edge_stream *stream = core ? CONTAINER_OF(list_pop(opening), edge_stream, link) : NULL;
    handle_unlock(&session->handle);
    if (stream)
        host_stream_start(stream, core);
    return stream;
}

static void open_streams(edge_webtransport *session, enum quic_direction direction) {
    for (edge_stream *stream; (stream = start_next_stream(session, direction));)
        host_stream_serve(stream);
}

static void finish_streams(struct link *streams) {
    for (struct link *link; (link = list_pop(streams));)
        host_stream_finish(CONTAINER_OF(link, edge_stream, link));
}

static void call_on_close(edge_webtransport *session) {
    const struct webtransport_session *core = core_of(session);
    struct text reason = webtransport_close_reason(core);
    char storage[WEBTRANSPORT_LONGEST_REASON + 1];
    struct buffer string = buffer_over(storage, sizeof storage);
    append_string(&string, utf8_is_valid(reason) ? reason : TEXT(""));
    int64_t code = core->state == WEBTRANSPORT_CLOSED ? (int64_t)webtransport_close_code(core)
                                                      : EDGE_WEBTRANSPORT_NO_CODE;
    if (session->is_too_slow)
        code = EDGE_WEBTRANSPORT_TOO_SLOW;
    handle_enter(&session->handle);
    session->options->on_close(session->options->user, session, code, storage);
    handle_leave(&session->handle);
}

/* The core keeps what has been written until the exchange ends, so that may still arrive. */
static void finish(edge_webtransport *session) {
    if (session->is_finished)
        return;
    session->is_finished = true;
    handle_close(&session->handle);
    link_remove(&session->drain.link);
    idle_timeout_release(&session->closing);
    host_buffer_reader_release(&session->topic_output);
    send_queue_release(&session->sending);
    finish_streams(&session->streams);
    finish_streams(&session->opening[QUIC_TWO_WAY]);
    finish_streams(&session->opening[QUIC_ONE_WAY]);
    if (session->is_announced && session->options->on_close)
        call_on_close(session);
}

/* Once the host has closed the session, only the worker uses the lists that the host added to. */
static void carry_out_close(edge_webtransport *session) {
    send_datagrams(session);
    open_streams(session, QUIC_TWO_WAY);
    open_streams(session, QUIC_ONE_WAY);
    LIST_FOR_EACH_SAFE (link, &session->streams)
        host_stream_serve(CONTAINER_OF(link, edge_stream, link));
    const struct host_buffer *reason = session->close_reason;
    webtransport_close(core_of(session), session->close_code,
                       (struct text){reason->own, reason->length});
}

static void call(edge_webtransport *session, edge_webtransport_callback *callback) {
    if (!callback || !takes_input(session) || core_of(session)->state != WEBTRANSPORT_OPEN)
        return;
    handle_enter(&session->handle);
    callback(session->options->user, session);
    handle_leave(&session->handle);
}

static void note_stop(edge_webtransport *session) {
    session->knows_of_stop = true;
    call(session, session->options->on_stopping);
    handle_lock(&session->handle);
    send_queue_seal(&session->sending);
    handle_unlock(&session->handle);
    LIST_FOR_EACH_SAFE (link, &session->streams)
        host_stream_serve(CONTAINER_OF(link, edge_stream, link));
}

/* Closing resets the streams, so it waits until the client has what was written to them. */
static void close_for_stop(edge_webtransport *session) {
    struct webtransport_session *core = core_of(session);
    handle_lock(&session->handle);
    bool is_drained = send_queue_is_drained(&session->sending);
    handle_unlock(&session->handle);
    bool has_last_words = session->options->on_stopping || session->sending.subscriber;
    bool is_delivered = is_drained && host_buffer_reader_is_empty(&session->topic_output) &&
                        !quic_traffic(&core->demux->h3->quic).unacknowledged;
    if (!has_last_words || is_delivered || !idle_timeout_wait(&session->closing, LAST_MESSAGES_MS))
        webtransport_close(core, 0, TEXT("the server is stopping"));
    else
        send_queue_note_sent(&session->sending); /* No acknowledgement wakes the task. */
}

static void serve(edge_webtransport *session) {
    if (session->exchange->session.drain->is_given && !session->knows_of_stop)
        note_stop(session);
    if (send_queue_watch(&session->sending, session->options->stall_ms))
        call(session, session->options->on_stall);
    deliver_datagrams(session);
    accept_streams(session, QUIC_TWO_WAY);
    accept_streams(session, QUIC_ONE_WAY);
    for (struct webtransport_stream *core; (core = webtransport_pop_changed(core_of(session)));)
        if (core != session->topic_stream)
            host_stream_serve(core->user);
    open_streams(session, QUIC_TWO_WAY);
    open_streams(session, QUIC_ONE_WAY);
    send_datagrams(session);
    bool has_missed = !host_session_send_published(session);
    if (!takes_input(session))
        carry_out_close(session);
    session->is_too_slow = has_missed && core_of(session)->state == WEBTRANSPORT_OPEN;
    if (session->is_too_slow)
        webtransport_close(core_of(session), 0, TEXT("too slow"));
    if (session->knows_of_stop)
        close_for_stop(session);
}

static void produce(struct producer *producer) {
    edge_webtransport *session = CONTAINER_OF(producer, edge_webtransport, producer);
    if (session->is_finished)
        return;
    session->datagram_bytes =
        h3_largest_datagram(core_of(session)->demux->h3, core_of(session)->id);
    if (!session->is_announced)
        call_on_open(session);
    if (session->is_announced)
        serve(session);
    if (core_of(session)->state != WEBTRANSPORT_OPEN)
        finish(session);
}

static void end_session(void *object) {
    edge_webtransport *session = object;
    finish(session);
    handle_release(session);
}

static void dispose(struct handle *handle) {
    host_buffer_discard(CONTAINER_OF(handle, edge_webtransport, handle)->close_reason);
}

static edge_webtransport *session_new(struct exchange *exchange,
                                      const edge_webtransport_options *options) {
    edge_webtransport *session =
        handle_new(sizeof *session, exchange_loop(exchange), exchange->task, dispose);
    if (!session)
        return NULL;
    session->exchange = exchange;
    session->options = options;
    session->producer.advance = produce;
    session->queue_bytes = (size_t)session->options->queue_bytes;
    session->datagrams.limit = QUEUED_DATAGRAM_BYTES;
    send_queue_init(&session->sending, &session->handle, &session->datagrams, exchange);
    session->sending.published_limit = session->queue_bytes;
    idle_timeout_init(&session->closing, exchange_loop(exchange), exchange->task);
    drain_notice_await(exchange->session.drain, &session->drain, exchange->task);
    exchange->webtransport->closes_itself = true;
    list_init(&session->streams);
    list_init(&session->opening[QUIC_TWO_WAY]);
    list_init(&session->opening[QUIC_ONE_WAY]);
    return arena_on_release(&exchange->arena, end_session, session) ? session : NULL;
}

enum step webtransport_serve(struct exchange *exchange, const void *data) {
    const struct webtransport_endpoint *endpoint = data;
    if (!exchange->webtransport)
        return STEP_NEXT;
    enum step step = webtransport_check_origin(exchange);
    if (step == STEP_NEXT && endpoint->admission.callbacks.on_request)
        step = hook_run(exchange, &endpoint->admission);
    if (step != STEP_NEXT)
        return step;
    edge_webtransport *session = session_new(exchange, &endpoint->options);
    return session ? respond_with_session(exchange, &session->producer)
                   : respond_error(exchange, 503);
}
