/* One HTTP/1 exchange, from its whole head to the last byte of its response. */
#include "frontend/h1_driver.h"

#include "frontend/keepalive.h"
#include "pipeline/pipeline.h"

/* Reading this much of a body that nobody wants costs less than a new connection. */
#define LARGEST_DISCARDED_BODY (256 * KIB)

static const edge_timeouts_options *timeouts_of(const struct h1_request *request) {
    return exchange_settings(&request->exchange)->timeouts;
}

static bool awaits_continue(const struct h1_request *request) {
    return request->exchange.request.expects_continue && !request->continue_is_sent;
}

static bool send_interim(struct h1_request *request, const struct response *interim) {
    struct channel *channel = &request->connection->channel;
    struct buffer *head = &channel->loop->scratch;
    buffer_clear(head);
    h1_write_response_head(interim, (struct h1_delivery){0}, head);
    h1_omit_bytes_ahead(request, head);
    return channel_write_buffer(channel, head);
}

static bool send_continue(struct h1_request *request) {
    request->continue_is_sent = true;
    return send_interim(request, &(struct response){.status = 100});
}

enum body_status h1_pull_request_body(struct body *body, struct demand demand,
                                      struct slice *slice) {
    struct h1_request *request = CONTAINER_OF(body, struct h1_request, body);

    if (awaits_continue(request) && !request->head_is_sent && !send_continue(request))
        return BODY_FAILED;
    enum body_status status =
        h1_body_read(&request->connection->channel, &request->parser, demand.limit, slice);
    if (status == BODY_WAIT &&
        (request->parser.framing == H1_UNTIL_CLOSE ||
         idle_timeout_wait(&request->receiving, timeouts_of(request)->body_ms)))
        return BODY_WAIT;
    idle_timeout_end(&request->receiving);
    if (status != BODY_WAIT && status != BODY_FAILED)
        return status;
    request->rejected = true;
    request->exchange.request_failure = status == BODY_WAIT ? 408 : 400;
    return BODY_FAILED;
}

size_t h1_splice_request_body(struct body *body, struct channel *to) {
    struct h1_request *request = CONTAINER_OF(body, struct h1_request, body);
    size_t count = h1_body_splice(&request->connection->channel, &request->parser, to);
    if (count)
        idle_timeout_end(&request->receiving);
    return count;
}

void h1_inform(struct exchange *exchange, const struct response *interim) {
    struct h1_request *request = CONTAINER_OF(exchange, struct h1_request, exchange);
    if (exchange->request.version != HTTP_1_0 && !send_interim(request, interim))
        loop_schedule(exchange_loop(exchange), exchange->task);
}

/* Reads and drops what has come of the body, up to a limit. */
static enum body_status discard_body(struct h1_request *request) {
    enum body_status status = BODY_MORE;
    for (size_t total = 0; status == BODY_MORE && total <= LARGEST_DISCARDED_BODY;) {
        struct slice slice = {0};
        status = h1_body_read(&request->connection->channel, &request->parser, PAGE_BYTES, &slice);
        total += MAX(slice.length, KIB);
        slice_release(&slice);
    }
    return status;
}

/* Whether the next request's start can be reached cheaply and for certain. */
static bool can_skip_body(struct h1_request *request) {
    const struct h1_parser *parser = &request->parser;
    if (parser->body_is_whole)
        return true;
    if (awaits_continue(request) || request->exchange.response.status == 413)
        return false;
    if (parser->framing == H1_LENGTH)
        return parser->remaining <= LARGEST_DISCARDED_BODY;
    return discard_body(request) == BODY_LAST;
}

/* A client that sent what we couldn't make sense of may be out of step with us. */
static bool was_malformed(const struct exchange *exchange) {
    return exchange->response.status == 400 && !exchange->upstream;
}

static bool may_keep_alive(struct h1_request *request) {
    const struct settings *settings = exchange_settings(&request->exchange);
    int64_t most_requests = settings->limits->requests_per_connection;
    return request->parser.keep_alive && !request->rejected && request->framing != H1_UNTIL_CLOSE &&
           !was_malformed(&request->exchange) && settings->timeouts->keepalive_ms != EDGE_OFF &&
           (most_requests == EDGE_OFF || request->connection->requests < most_requests) &&
           !tcp_connection_is_draining(request->connection) &&
           !connection_is_too_old(&request->exchange) &&
           !browser_mishandles_keepalive(&request->exchange) &&
           (exchange_is_producing(&request->exchange) || can_skip_body(request));
}

static enum h1_framing choose_framing(const struct exchange *exchange) {
    if (exchange->is_tunnel)
        return H1_UNTIL_CLOSE;
    if (!status_allows_body(exchange->response.status))
        return H1_NO_BODY;
    if (exchange->response.body_length != LENGTH_UNKNOWN)
        return H1_LENGTH;
    if (exchange->request.method == METHOD_HEAD)
        return H1_NO_BODY;
    bool chunks = exchange->request.version != HTTP_1_0 &&
                  exchange_settings(exchange)->responses->chunked != EDGE_OFF;
    return chunks ? H1_CHUNKED : H1_UNTIL_CLOSE;
}

static void write_head(struct h1_request *request, struct buffer *head) {
    struct exchange *exchange = &request->exchange;
    request->framing = choose_framing(exchange);
    request->keep_alive = may_keep_alive(request);
    request->head_is_sent = true;

    struct h1_delivery delivery = {request->framing, !request->keep_alive,
                                   exchange->request.version == HTTP_1_0};
    h1_write_response_head(&exchange->response, delivery, head);
    exchange->outcome.head_bytes_sent = head->length;
    h1_omit_bytes_ahead(request, head);
}

/*
 * Nothing is written while anything is queued, so the queue holds the end of the latest piece.
 * Queued framing is counted as unsent body, which errs towards too few bytes sent. A write error
 * empties the queue without sending it.
 */
static void count_sent(struct h1_request *request, const struct channel *channel) {
    if (channel->write_error)
        return;
    size_t unsent = MIN(request->body_unsent, channel_unsent_bytes(channel));
    request->exchange.outcome.body_bytes_sent += request->body_unsent - unsent;
    request->body_unsent = unsent;
}

static bool splice_body(struct h1_request *request, struct body *body, struct channel *channel) {
    size_t count = body->splice(body, channel);
    request->body_unsent += count;
    count_sent(request, channel);
    return count != 0;
}

static bool write_batch(struct h1_request *request, struct h1_batch *batch, struct buffer *head) {
    struct channel *channel = &request->connection->channel;
    if (!h1_batch_write(batch, channel, head, request->framing == H1_CHUNKED))
        return false;
    if (batch->bytes || batch->status == BODY_LAST)
        request->departure.bytes_ahead = 0;
    request->body_unsent += batch->bytes;
    request->exchange.outcome.framing_bytes_sent += batch->framing_bytes;
    count_sent(request, channel);
    return true;
}

static enum h1_progress send_response(struct h1_request *request, struct channel *channel) {
    struct exchange *exchange = &request->exchange;
    struct body *body = exchange->response_body;
    if (request->framing == H1_LENGTH && body && body->splice &&
        splice_body(request, body, channel))
        return H1_AGAIN;
    struct h1_batch batch;
    h1_batch_gather(&batch, body, channel_takes_files(channel));
    batch.trailers = exchange->trailers;
    struct buffer *head = &channel->loop->scratch;
    buffer_clear(head);
    if (!request->head_is_sent)
        write_head(request, head);
    channel->end_follows =
        batch.status == BODY_LAST && !request->keep_alive && !exchange->is_tunnel;
    if (!write_batch(request, &batch, head) || batch.status == BODY_FAILED)
        return H1_ABORT;
    if (exchange->switched)
        return H1_SWITCH;
    if (batch.status == BODY_LAST)
        request->stage = H1_FINISHING;
    return batch.status == BODY_WAIT && !channel_is_blocked(channel) ? H1_WAIT : H1_AGAIN;
}

/* Returns H1_AGAIN when there is room to write. */
static enum h1_progress flush(struct h1_request *request, struct channel *channel) {
    /* The kernel reports room only once there is plenty, so try one more write at the deadline. */
    channel->writable = channel->writable || request->sending.expired;
    if (channel_flush(channel)) {
        idle_timeout_end(&request->sending);
        count_sent(request, channel);
    }
    if (channel->write_error)
        return H1_ABORT;
    if (!channel_is_blocked(channel))
        return H1_AGAIN;
    return idle_timeout_wait(&request->sending, timeouts_of(request)->send_ms) ? H1_WAIT : H1_ABORT;
}

enum h1_progress h1_serve(struct h1_request *request) {
    struct channel *channel = &request->connection->channel;
    /* This comes first, so that nothing more is tried for a client that has gone. */
    if (request->departure.has_waited && h1_client_has_left(request))
        return H1_ABORT;
    enum pipeline_status status = pipeline_advance(&request->exchange);
    if (status == PIPELINE_WAITING && request->exchange.outlives_client && channel->write_error)
        return H1_WAIT;
    if (status == PIPELINE_ABORTED)
        return H1_ABORT;
    if (request->exchange.is_tunnel && status == PIPELINE_RESPONDING &&
        !request->exchange.switched && request->parser.framing != H1_UNTIL_CLOSE)
        h1_switch_protocols(&request->parser);
    enum h1_progress progress = flush(request, channel);
    if (progress == H1_AGAIN)
        progress = status == PIPELINE_RESPONDING ? send_response(request, channel) : H1_WAIT;
    return progress == H1_WAIT && h1_client_has_left(request) ? H1_ABORT : progress;
}

/* H1_CLOSE here means that the request is over, whatever becomes of the connection. */
enum h1_progress h1_finish(struct h1_request *request) {
    struct channel *channel = &request->connection->channel;

    request->keep_alive = request->keep_alive && !request->rejected && can_skip_body(request);
    /* Discard before waiting for room, since the client may not read until it has sent all. */
    enum body_status body = request->rejected ? BODY_FAILED : discard_body(request);
    enum h1_progress progress = flush(request, channel);
    if (progress != H1_AGAIN)
        return progress == H1_WAIT && body == BODY_MORE ? H1_AGAIN : progress;
    request->exchange.outcome.is_complete = true;
    h1_log(request);
    if (body == BODY_LAST || !request->keep_alive)
        return H1_CLOSE;
    if (body == BODY_MORE)
        return H1_AGAIN;
    /* The rest of the body gets one deadline, or a trickle could hold the connection for days. */
    if (body == BODY_WAIT && idle_timeout_wait(&request->receiving, timeouts_of(request)->body_ms))
        return H1_WAIT;
    request->keep_alive = false;
    return H1_CLOSE;
}
