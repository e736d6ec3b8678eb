/* An HTTP/1 connection between requests, while a head comes in, and as it closes. */
#include "frontend/h1_driver.h"

#include "pipeline/finish.h"
#include "pipeline/pipeline.h"
#include "worker/eviction.h"

enum {
    /* A few pipelined requests or 64 KiB writes, and then other connections get their turn. */
    STEPS_PER_TURN = 12
};

static struct send_progress measure(struct exchange *exchange) {
    const struct h1_request *request = CONTAINER_OF(exchange, struct h1_request, exchange);
    size_t held = channel_unacknowledged_bytes(&request->connection->channel);
    uint64_t written = exchange->outcome.body_bytes_sent + request->body_unsent;
    return (struct send_progress){.taken = (int64_t)written - (int64_t)held,
                                  .unacknowledged = held};
}

static struct h1_request *request_new(struct tcp_connection *connection) {
    struct channel *channel = &connection->channel;
    struct worker_listener *listener = connection->connection.listener;
    struct h1_request *request =
        spares_take(&listener->worker->h1_requests, channel->loop->memory, sizeof *request);
    if (!request)
        return NULL;
    struct exchange *exchange = &request->exchange;
    struct session session = tcp_connection_session(connection);
    exchange_begin(exchange, &session, &channel->task, request->storage, sizeof request->storage);
    exchange->request_body = &request->body;
    exchange->inform = h1_inform;
    exchange->measure = measure;
    h1_begin_request(&request->parser, &exchange->arena, listener->binding->head_limits,
                     &exchange->request);
    request->connection = connection;
    request->body = (struct body){h1_pull_request_body, h1_splice_request_body};
    idle_timeout_init(&request->receiving, channel->loop, &channel->task);
    idle_timeout_init(&request->sending, channel->loop, &channel->task);
    request->stage = H1_READING_HEAD;
    request->framing = H1_NO_BODY;
    request->continue_is_sent = request->head_is_sent = request->has_awaited_head = false;
    request->keep_alive = request->rejected = request->is_logged = false;
    request->body_unsent = 0;
    request->departure = (struct h1_departure){0};
    counter_add(&channel->loop->counters, COUNTER_READING, 1);
    return request;
}

static void end_reading(const struct h1_request *request) {
    counter_add(&exchange_loop(&request->exchange)->counters, COUNTER_READING, -1);
    request_count_begin(&request->exchange);
}

void h1_log(struct h1_request *request) {
    if (request->is_logged)
        return;
    request->is_logged = true;
    if (request->stage == H1_READING_HEAD) {
        struct outcome *outcome = &request->exchange.outcome;
        outcome->unsent_status = outcome->unsent_status ? outcome->unsent_status : 400;
        end_reading(request);
    }
    request_finish(&request->exchange, request->head_is_sent);
}

void h1_request_destroy(struct h1_request *request) {
    h1_log(request);
    exchange_end(&request->exchange);
    idle_timeout_release(&request->receiving);
    idle_timeout_release(&request->sending);
    struct worker *worker = request->connection->connection.listener->worker;
    spares_give(&worker->h1_requests, worker->loop.memory, request);
}

static void request_free(struct tcp_connection *connection) {
    if (connection->state)
        h1_request_destroy(connection->state);
    connection->state = NULL;
}

static enum h1_progress await_request(struct tcp_connection *connection) {
    struct channel *channel = &connection->channel;
    bool was_pipelined = connection->requests && channel->unread.length;
    struct text bytes;
    enum channel_status status = channel_peek(channel, &bytes);
    if (status == CHANNEL_WAIT) {
        channel_flush(channel);
        if (tcp_connection_is_draining(connection))
            tcp_connection_hurry(connection, 0);
        return tcp_connection_is_overdue(connection) ? H1_CLOSE : H1_WAIT;
    }
    if (status != CHANNEL_READY)
        return status == CHANNEL_END ? H1_CLOSE : H1_ABORT;
    /* Some clients send an extra line break after a body. It starts no request and no timeout. */
    if (text_equal(bytes, TEXT("\r\n"))) {
        channel_consume(channel, bytes.length);
        return tcp_connection_is_overdue(connection) ? H1_CLOSE : H1_AGAIN;
    }
    struct h1_request *request = request_new(connection);
    if (!request)
        return H1_ABORT;
    connection->state = request;
    request->exchange.outcome.was_pipelined = was_pipelined;
    if (connection->requests) {
        int64_t head_ms = listener_settings(connection->connection.listener)->timeouts->head_ms;
        tcp_connection_set_deadline(connection, loop_after_ms(channel->loop, head_ms));
    }
    tcp_connection_count_request(connection);
    return H1_AGAIN;
}

/* A head that is too large may get an error page, for which the request line is enough. */
static void adopt_request_line(struct h1_request *request) {
    const struct h1_parser *parser = &request->parser;
    if (!parser->target_is_whole)
        return;
    request_set_method(&request->exchange.request, parser->method);
    request->exchange.request.version = parser->is_http_1_0 ? HTTP_1_0 : HTTP_1_1;
}

static enum h1_progress begin_serving(struct h1_request *request, int refusal) {
    request->stage = H1_SERVING;
    end_reading(request);
    tcp_connection_set_deadline(request->connection, NEVER);
    if (refusal == 431)
        adopt_request_line(request);
    if (refusal) {
        request->rejected = true;
        exchange_log(&request->exchange, EDGE_LOG_DEBUG, "refused with %d: %s", refusal,
                     request->parser.error ? request->parser.error : "the head came too slowly");
        pipeline_reject(&request->exchange, refusal);
    }
    return H1_AGAIN;
}

/* A head counts as idle from its first bytes, so that trickling the rest gains nothing. */
static enum h1_progress await_head(struct h1_request *request) {
    if (!request->has_awaited_head)
        eviction_note_idle(&request->connection->connection);
    request->has_awaited_head = true;
    return tcp_connection_is_overdue(request->connection) ? begin_serving(request, 408) : H1_WAIT;
}

static enum h1_progress read_head(struct h1_request *request) {
    struct channel *channel = &request->connection->channel;
    channel_flush(channel); /* TLS may have had to answer something. */
    struct text input;
    enum channel_status status = channel_peek(channel, &input);
    if (status == CHANNEL_WAIT)
        return await_head(request);
    if (status != CHANNEL_READY)
        return H1_ABORT;
    struct text rest = input;
    enum h1_result result = h1_parse_head(&request->parser, &rest);
    channel_consume(channel, input.length - rest.length);
    if (result == H1_MORE)
        return H1_AGAIN;
    return begin_serving(request, result == H1_INVALID ? request->parser.error_status : 0);
}

/* Closing with input unread would reset the connection, and could destroy the response. */
static enum h1_progress linger(struct h1_request *request) {
    struct tcp_connection *connection = request->connection;
    struct channel *channel = &connection->channel;
    channel_flush(channel);
    struct text bytes;
    enum channel_status status = channel_peek(channel, &bytes);
    if (status != CHANNEL_READY)
        return status == CHANNEL_WAIT && !tcp_connection_is_overdue(connection) ? H1_WAIT
                                                                                : H1_CLOSE;
    channel_consume(channel, bytes.length);
    int64_t idle_ms = exchange_settings(&request->exchange)->timeouts->linger_idle_ms;
    tcp_connection_set_deadline(connection,
                                MIN(request->linger_end, loop_after_ms(channel->loop, idle_ms)));
    return tcp_connection_is_overdue(connection) ? H1_CLOSE : H1_AGAIN;
}

static enum h1_progress end_request(struct h1_request *request) {
    struct tcp_connection *connection = request->connection;
    struct channel *channel = &connection->channel;
    eviction_note_idle(&connection->connection);
    if (request->keep_alive) {
        int64_t idle_ms = exchange_settings(&request->exchange)->timeouts->keepalive_ms;
        tcp_connection_set_deadline(connection, loop_after_ms(channel->loop, idle_ms));
        request_free(connection);
        return H1_AGAIN;
    }
    const edge_timeouts_options *timeouts = exchange_settings(&request->exchange)->timeouts;
    bool may_be_sending = request->rejected || !request->parser.body_is_whole ||
                          channel->unread.length || channel->readable;
    if (timeouts->linger == EDGE_OFF || (timeouts->linger != EDGE_LINGER_ALWAYS && !may_be_sending))
        return H1_CLOSE;
    channel_end_writing(channel);
    request->stage = H1_LINGERING;
    request->linger_end = loop_after_ms(channel->loop, timeouts->linger_ms);
    tcp_connection_set_deadline(
        connection,
        MIN(request->linger_end, loop_after_ms(channel->loop, timeouts->linger_idle_ms)));
    return H1_AGAIN;
}

static enum h1_progress step(struct tcp_connection *connection) {
    struct h1_request *request = connection->state;
    if (!request)
        return await_request(connection);
    switch (request->stage) {
    case H1_READING_HEAD:
        return read_head(request);
    case H1_SERVING:
        return h1_serve(request);
    case H1_FINISHING: {
        enum h1_progress progress = h1_finish(request);
        return progress == H1_CLOSE ? end_request(request) : progress;
    }
    default:
        return linger(request);
    }
}

static void close_with(struct tcp_connection *connection, bool clean) {
    const struct h1_request *request = connection->state;
    /* A zero that was sent ahead of a chunk's size could pass for the last chunk. */
    bool would_look_whole = request && request->head_is_sent &&
                            (request->framing == H1_UNTIL_CLOSE || request->departure.bytes_ahead);
    bool is_reset =
        would_look_whole ||
        (request && exchange_settings(&request->exchange)->timeouts->reset_stalled == EDGE_ON &&
         (request->sending.expired || request->exchange.outcome.unsent_status == STATUS_HANG_UP));
    request_free(connection);
    tcp_connection_free(connection, clean ? ENDING_CLEAN : is_reset ? ENDING_RESET : ENDING_ABRUPT);
}

static void run(struct task *task) {
    struct tcp_connection *connection = tcp_connection_of(task);
    enum h1_progress progress = H1_AGAIN;
    for (int steps = 0; progress == H1_AGAIN && steps < STEPS_PER_TURN; steps++)
        progress = step(connection);
    if (progress == H1_SWITCH && !h1_switch_to_tunnel(connection->state))
        progress = H1_ABORT;
    if (progress == H1_CLOSE || progress == H1_ABORT) {
        close_with(connection, progress == H1_CLOSE);
        return;
    }
    /* The page that was peeked into is the worker's, and the next connection needs it. */
    channel_consume(&connection->channel, 0);
    if (progress == H1_AGAIN)
        loop_defer(connection->channel.loop, task);
}

static void close_now(struct connection *connection) {
    close_with(tcp_connection_from(connection), false);
}

static enum idleness idleness(struct connection *base) {
    const struct tcp_connection *connection = tcp_connection_from(base);
    const struct h1_request *request = connection->state;
    enum idleness of_task = idleness_of_task(&connection->channel.task);
    if (!request || request->stage == H1_READING_HEAD || request->stage == H1_LINGERING ||
        request->is_logged)
        return of_task;
    if (request->head_is_sent)
        return IDLE_NOT;
    return MAX(of_task, idleness_of_request(&request->exchange, &request->receiving));
}

static void evict(struct connection *base) {
    struct tcp_connection *connection = tcp_connection_from(base);
    struct h1_request *request = connection->state;
    if (request)
        request->exchange.outcome.unsent_status = 408;
    close_with(connection, true);
}

static const struct connection_driver h1_driver = {tcp_connection_wake, close_now, idleness, evict};

void h1_driver_start(struct tcp_connection *connection) {
    connection->connection.driver = &h1_driver;
    connection->channel.task.run = run;
    run(&connection->channel.task);
}
