/* The worker's side of a WebSocket: messages in, frames out, pings, and the closing handshake. */
#include "modules/websocket/websocket.h"

#include "exchange/respond.h"
#include "pipeline/endless.h"

enum {
    EVENTS_PER_TURN = 64
};
/* This also bounds a turn when the frames are fragments, which make no event. */
#define PULLED_BYTES (16 * KIB)

static struct loop *loop_of(const edge_websocket *socket) {
    return exchange_loop(socket->exchange);
}

/* `code` and `reason` count only if neither side has begun to close. Output may go on. */
static void finish(edge_websocket *socket, int code, struct text reason) {
    if (socket->is_finished)
        return;
    socket->is_finished = true;
    websocket_begin_closing(socket, code, reason);
    handle_close(&socket->handle);
    send_queue_leave(&socket->sending);
    slice_release(&socket->input);
    if (!socket->options->on_close)
        return;
    handle_enter(&socket->handle);
    socket->options->on_close(socket->options->user, socket, socket->close_code,
                              socket->close_reason);
    handle_leave(&socket->handle);
}

static void abort_socket(edge_websocket *socket) {
    socket->is_broken = true;
    finish(socket, EDGE_WEBSOCKET_LOST, TEXT_NONE);
    endless_cut(socket->exchange);
}

/* A client that pings and doesn't read gets a pong only for its latest ping, as RFC 6455 allows. */
static void queue_control(edge_websocket *socket, enum websocket_opcode opcode, struct text bytes) {
    struct host_buffer *buffer = websocket_frame(socket, opcode, &(struct payload){.bytes = bytes});
    if (!buffer)
        return;
    handle_lock(&socket->handle);
    bool fits = socket->queue.bytes < socket->queue.limit || opcode == WEBSOCKET_PING;
    bool is_wanted = !socket->close_code;
    if (fits && is_wanted)
        host_buffer_queue_push(&socket->queue, buffer);
    handle_unlock(&socket->handle);
    if (!is_wanted) {
        host_buffer_discard(buffer);
    } else if (!fits) {
        host_buffer_discard(socket->late_pong);
        socket->late_pong = buffer;
    }
}

static void deliver(edge_websocket *socket, edge_message_callback *callback,
                    const struct websocket_event *event) {
    edge_message message = {.size = sizeof message, .length = (int64_t)event->payload.length};
    if (event->opcode == WEBSOCKET_TEXT)
        message.text = event->payload.data;
    else
        message.bytes = event->payload.data;
    handle_enter(&socket->handle);
    callback(socket->options->user, socket, &message);
    handle_leave(&socket->handle);
}

static void act_on(edge_websocket *socket, const struct websocket_event *event, bool is_closing) {
    edge_message_callback *callback =
        event->opcode == WEBSOCKET_PONG ? socket->options->on_pong : socket->options->on_message;
    if (event->opcode == WEBSOCKET_PONG)
        socket->sending.awaits_probe = false;
    if (event->opcode == WEBSOCKET_CLOSE)
        finish(socket, event->code, event->payload);
    else if (event->opcode == WEBSOCKET_PING)
        queue_control(socket, WEBSOCKET_PONG, event->payload);
    else if (callback && !is_closing)
        deliver(socket, callback, event);
}

static void note_activity(edge_websocket *socket) {
    socket->heard_at = loop_of(socket)->now;
    socket->has_pinged = false;
}

/* Returns whether there is new input. */
static bool pull_input(edge_websocket *socket) {
    slice_release(&socket->input);
    if (!socket->input_is_over) {
        enum body_status status =
            exchange_pull_request(socket->exchange, PULLED_BYTES, &socket->input);
        socket->input_is_over = status == BODY_LAST || status == BODY_FAILED;
    }
    if (socket->input.length)
        note_activity(socket);
    else if (socket->input_is_over)
        finish(socket, EDGE_WEBSOCKET_LOST, TEXT_NONE);
    return socket->input.length != 0;
}

/* Returns whether there may be more to read at once. A message's length is added to `bytes`. */
static bool read_once(edge_websocket *socket, size_t *bytes) {
    handle_lock(&socket->handle);
    bool is_closing = socket->close_code != 0;
    bool is_paused = socket->is_paused && !is_closing;
    handle_unlock(&socket->handle);
    /* A paused socket still pings, since only a failed write shows that the client has gone. */
    if (is_paused) {
        socket->has_pinged = socket->sending.awaits_probe = false;
        return false;
    }
    struct text rest = slice_text(&socket->input);
    struct websocket_event event;
    enum websocket_result result = websocket_read(&socket->frames, &rest, &event);
    slice_advance(&socket->input, socket->input.length - rest.length);
    if (result == WEBSOCKET_MORE)
        return pull_input(socket);
    *bytes += event.payload.length;
    if (result == WEBSOCKET_FAILED)
        finish(socket, event.code, TEXT_NONE);
    else
        act_on(socket, &event, is_closing);
    return !socket->is_finished;
}

static void receive(edge_websocket *socket) {
    uint64_t enough = socket->exchange->request_bytes + 4 * PULLED_BYTES;
    /* Messages count too, since a few compressed bytes can be a long one. */
    size_t bytes = 0;
    for (int i = 0; i < EVENTS_PER_TURN && socket->exchange->request_bytes < enough &&
                    bytes < 4 * PULLED_BYTES;
         i++)
        if (!read_once(socket, &bytes))
            return;
    loop_defer(loop_of(socket), socket->exchange->task);
}

static uint64_t next_deadline(const edge_websocket *socket) {
    if (socket->close_sent_at)
        return socket->close_sent_at + CLOSING_TIME;
    uint64_t interval = (uint64_t)socket->options->ping_interval_ms * MILLISECOND;
    return socket->heard_at + interval;
}

static void set_timer(edge_websocket *socket) {
    timer_set(&loop_of(socket)->timers, &socket->timer,
              MIN(socket->cut_at, socket->is_finished ? NEVER : next_deadline(socket)));
}

static void check_deadline(edge_websocket *socket) {
    if (loop_of(socket)->now >= socket->cut_at)
        abort_socket(socket);
    if (socket->is_finished || loop_of(socket)->now < next_deadline(socket))
        return;
    if (socket->close_sent_at || socket->has_pinged) {
        abort_socket(socket);
        return;
    }
    queue_control(socket, WEBSOCKET_PING, TEXT(""));
    socket->heard_at = loop_of(socket)->now;
    socket->has_pinged = true;
}

static void call(edge_websocket *socket, edge_websocket_callback *callback) {
    if (!callback)
        return;
    handle_enter(&socket->handle);
    callback(socket->options->user, socket);
    handle_leave(&socket->handle);
}

static void notify_writable(edge_websocket *socket) {
    handle_lock(&socket->handle);
    bool is_due = !socket->close_code && host_buffer_queue_has_recovered(&socket->queue);
    if (is_due)
        socket->queue.has_refused = false;
    handle_unlock(&socket->handle);
    if (is_due)
        call(socket, socket->options->on_writable);
}

static bool has_begun_closing(edge_websocket *socket) {
    handle_lock(&socket->handle);
    bool has_code = socket->close_code != 0;
    handle_unlock(&socket->handle);
    return has_code;
}

/* The Close may wait behind messages that the client never takes, so the time counts from now. */
static void close_in_time(edge_websocket *socket, int code, struct text reason) {
    websocket_begin_closing(socket, code, reason);
    socket->cut_at = MIN(socket->cut_at, loop_of(socket)->now + CLOSING_TIME);
}

static void note_stop(edge_websocket *socket) {
    socket->knows_of_stop = true;
    if (!has_begun_closing(socket))
        call(socket, socket->options->on_stopping);
    close_in_time(socket, EDGE_WEBSOCKET_GOING_AWAY, TEXT_NONE);
}

/* A client that has stopped reading goes on acknowledging until its kernel's buffer is full. */
static void probe(edge_websocket *socket) {
    uint64_t now = loop_of(socket)->now;
    uint64_t interval = (uint64_t)socket->options->stall_ms * MILLISECOND / 5 * 2;
    /* A probe that begins with a measurement is timed from its start. */
    if (socket->sending.awaits_probe || !socket->has_sent_message ||
        socket->sending.measured_at != now || now - socket->probed_at < interval)
        return;
    queue_control(socket, WEBSOCKET_PING, TEXT(""));
    socket->sending.awaits_probe = true;
    socket->sending.probe_ms = 0;
    socket->has_sent_message = false;
    socket->probed_at = now;
}

static void watch_client(edge_websocket *socket) {
    const edge_websocket_options *options = socket->options;
    bool has_stalled = send_queue_watch(&socket->sending, options->stall_ms);
    if (send_queue_has_overflowed(&socket->sending))
        close_in_time(socket, EDGE_WEBSOCKET_TOO_SLOW, TEXT("too slow"));
    if (has_stalled && !has_begun_closing(socket))
        call(socket, options->on_stall);
    if (!options->on_stall)
        return;
    /* A host that closes a client for stalling doesn't want to wait for that client. */
    if (socket->sending.stall_is_told && has_begun_closing(socket))
        close_in_time(socket, EDGE_WEBSOCKET_LOST, TEXT_NONE);
    probe(socket);
}

static void produce(struct producer *producer) {
    edge_websocket *socket = CONTAINER_OF(producer, edge_websocket, producer);
    if (socket->exchange->session.drain->is_given && !socket->knows_of_stop)
        note_stop(socket);
    if (!socket->is_finished) {
        notify_writable(socket);
        receive(socket);
    }
    if (!socket->is_finished)
        watch_client(socket);
    check_deadline(socket);
    set_timer(socket);
}

static struct host_buffer *close_frame(edge_websocket *socket) {
    char storage[WEBSOCKET_LONGEST_CONTROL];
    struct buffer closure = buffer_over(storage, sizeof storage);
    websocket_write_closure(socket->close_code, text_of(socket->close_reason), &closure);
    struct host_buffer *buffer =
        websocket_frame(socket, WEBSOCKET_CLOSE, &(struct payload){.bytes = buffer_text(&closure)});
    socket->is_broken = !buffer;
    socket->close_sent_at = MAX(loop_of(socket)->now, 1);
    set_timer(socket);
    return buffer;
}

static struct host_buffer *next_frame(edge_websocket *socket) {
    struct host_buffer *buffer = socket->late_pong;
    socket->late_pong = NULL;
    if (buffer)
        return buffer;
    handle_lock(&socket->handle);
    buffer = send_queue_pop(&socket->sending);
    bool is_drained = !buffer && send_queue_is_drained(&socket->sending);
    int code = socket->close_code;
    bool has_room = !code && host_buffer_queue_has_recovered(&socket->queue);
    handle_unlock(&socket->handle);
    if (has_room)
        loop_defer(loop_of(socket), socket->exchange->task);
    bool owes_close = code && code != EDGE_WEBSOCKET_LOST && !socket->close_sent_at;
    if (!buffer)
        return is_drained && owes_close ? close_frame(socket) : NULL;
    socket->has_sent_message |= (buffer->own[0] & WEBSOCKET_OPCODE_BITS) < WEBSOCKET_CLOSE;
    return websocket_compress_frame(socket, buffer);
}

static enum body_status pull_frames(struct body *body, struct demand demand, struct slice *slice) {
    edge_websocket *socket = CONTAINER_OF(body, edge_websocket, body);
    if (socket->is_broken)
        return BODY_FAILED;
    if (host_buffer_reader_is_empty(&socket->output)) {
        struct host_buffer *buffer = next_frame(socket);
        if (!buffer)
            return socket->is_broken ? BODY_FAILED : socket->is_finished ? BODY_LAST : BODY_WAIT;
        host_buffer_reader_open(&socket->output, buffer, 0);
        block_release(&buffer->block);
    }
    *slice = host_buffer_reader_cut(&socket->output, demand.limit);
    return BODY_MORE;
}

static void on_deadline(struct timer *timer) {
    edge_websocket *socket = CONTAINER_OF(timer, edge_websocket, timer);
    loop_schedule(loop_of(socket), socket->exchange->task);
}

static void end_socket(void *object) {
    edge_websocket *socket = object;
    finish(socket, EDGE_WEBSOCKET_LOST, TEXT_NONE);
    link_remove(&socket->drain.link);
    timer_cancel(&loop_of(socket)->timers, &socket->timer);
    websocket_reader_release(&socket->frames);
    host_buffer_reader_release(&socket->output);
    host_buffer_discard(socket->late_pong);
    send_queue_release(&socket->sending);
    handle_release(socket);
}

static void call_on_open(edge_websocket *socket, edge_request *handshake) {
    if (!socket->options->on_open)
        return;
    handle_enter(&socket->handle);
    handle_enter(&handshake->handle);
    socket->options->on_open(socket->options->user, socket, handshake);
    handle_leave(&handshake->handle);
    handle_leave(&socket->handle);
}

static edge_websocket *socket_new(struct exchange *exchange, const edge_websocket_options *options,
                                  struct text subprotocol) {
    struct loop *loop = exchange_loop(exchange);
    edge_websocket *socket =
        handle_new(sizeof *socket + subprotocol.length + 1, loop, exchange->task, NULL);
    if (!socket)
        return NULL;
    memcpy(socket->subprotocol, subprotocol.data, subprotocol.length);
    socket->exchange = exchange;
    socket->options = options;
    socket->queue.limit = (size_t)socket->options->queue_bytes;
    send_queue_init(&socket->sending, &socket->handle, &socket->queue, exchange);
    socket->cut_at = NEVER;
    socket->body.pull = pull_frames;
    socket->timer.expire = on_deadline;
    socket->heard_at = loop->now;
    websocket_reader_init(&socket->frames, loop->memory, (size_t)socket->options->message_bytes);
    /* Until `on_open` is called, the host is owed no final callback. */
    socket->is_finished = true;
    return arena_on_release(&exchange->arena, end_socket, socket) ? socket : NULL;
}

bool websocket_start(struct exchange *exchange, const edge_websocket_options *options,
                     struct text subprotocol, bool deflates) {
    edge_websocket *socket = socket_new(exchange, options, subprotocol);
    edge_request *handshake = socket ? request_new_for_reading(exchange) : NULL;
    if (!handshake)
        return false;
    socket->is_finished = false;
    socket->deflates = deflates;
    socket->frames.zlib = deflates ? websocket_zlib_of(exchange->session.services) : NULL;
    send_queue_keep_short(&socket->sending);
    drain_notice_await(exchange->session.drain, &socket->drain, exchange->task);
    socket->producer.advance = produce;
    (void)respond_with_tunnel(exchange, &socket->body, &socket->producer);
    call_on_open(socket, handshake);
    bool was_read = !handshake->lacks_memory;
    request_end(handshake);
    return was_read;
}
