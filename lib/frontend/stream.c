/* A stream's lifetime, and its request as it comes in. */
#include "frontend/stream.h"

#include "pipeline/finish.h"
#include "pipeline/pipeline.h"

static void send_continue(struct stream *stream) {
    static const struct response go_on = {.status = 100};
    if (stream->exchange.request.expects_continue && !stream->continue_is_sent &&
        !stream->head_is_sent && !stream->request_ended)
        stream->continue_is_sent = stream->ops->send_head(stream, &go_on, false);
}

/* The last byte waits for the stream's end, or a body longer than stated would look whole. */
static size_t ready_bytes(const struct stream *stream) {
    bool holds_back =
        !stream->request_ended && stream->inbox.received == stream->exchange.request.body_length;
    size_t queued = stream->inbox.queue.bytes;
    return queued && holds_back ? queued - 1 : queued;
}

static enum body_status wait_for_body(struct stream *stream) {
    struct exchange *exchange = &stream->exchange;
    /* Here the client may be silent for as long as the proxy lets both sides be. */
    if (exchange->is_tunnel || exchange->is_duplex ||
        idle_timeout_wait(&stream->receiving, exchange_settings(exchange)->timeouts->body_ms))
        return BODY_WAIT;
    exchange->request_failure = 408;
    return BODY_FAILED;
}

static enum body_status pull_request(struct body *body, struct demand demand, struct slice *slice) {
    struct stream *stream = CONTAINER_OF(body, struct stream, body);
    send_continue(stream);
    size_t ready = ready_bytes(stream);
    if (!ready)
        return stream->request_ended ? BODY_LAST : wait_for_body(stream);
    *slice = slice_queue_pop(&stream->inbox.queue, MIN(ready, demand.limit));
    stream->ops->consume(stream, slice->length);
    return stream->request_ended && !stream->inbox.queue.bytes ? BODY_LAST : BODY_MORE;
}

static struct send_progress measure(struct exchange *exchange) {
    struct stream *stream = CONTAINER_OF(exchange, struct stream, exchange);
    struct send_progress progress = stream->ops->measure(stream);
    progress.is_blocked = stream->sending.waiting;
    return progress;
}

static void inform(struct exchange *exchange, const struct response *interim) {
    struct stream *stream = CONTAINER_OF(exchange, struct stream, exchange);
    stream->ops->send_head(stream, interim, false);
}

void stream_open(struct stream *stream, const struct stream_ops *ops, const struct session *session,
                 enum http_version version) {
    struct exchange *exchange = &stream->exchange;
    struct loop *loop = session->services->loop;
    memset(&stream->task, 0, offsetof(struct stream, storage) - offsetof(struct stream, task));
    stream->task.run = stream_run;
    stream->ops = ops;
    stream->body.pull = pull_request;
    idle_timeout_init(&stream->receiving, loop, &stream->task);
    idle_timeout_init(&stream->sending, loop, &stream->task);
    exchange_begin(exchange, session, &stream->task, stream->storage, sizeof stream->storage);
    exchange->request.version = version;
    request_count_begin(exchange);
    exchange->request_body = &stream->body;
    exchange->inform = inform;
    exchange->measure = measure;
    field_section_begin(&stream->section, &exchange->arena, session->binding->head_limits,
                        &exchange->request);
    /* When the task runs, the head is usually whole. If not, the task starts the head's timeout. */
    stream_wake(stream);
}

static void log_request(struct stream *stream) {
    struct outcome *outcome = &stream->exchange.outcome;
    if (!outcome->unsent_status && (stream->broken || stream->stage == STREAM_RESET))
        outcome->unsent_status = stream->error == STREAM_MALFORMED ? 400
                                 : stream->error == STREAM_FAILED  ? 500
                                                                   : 408;
    request_finish(&stream->exchange, stream->head_is_sent);
}

void stream_close(struct stream *stream) {
    log_request(stream);
    inbox_release(&stream->inbox, exchange_loop(&stream->exchange)->memory);
    exchange_end(&stream->exchange);
    idle_timeout_release(&stream->receiving);
    idle_timeout_release(&stream->sending);
    task_cancel(&stream->task);
}

static void give_up(struct stream *stream, enum stream_error error, const char *reason) {
    if (stream->broken)
        return;
    exchange_log(&stream->exchange, EDGE_LOG_DEBUG, "stream reset: %s", reason);
    stream->broken = true;
    stream->error = error;
    stream_wake(stream);
}

void stream_on_field(struct stream *stream, struct text name, struct text value) {
    if (stream->stage == STREAM_READING_HEAD)
        field_section_add(&stream->section, name, value);
    else if (!stream->section.error && !field_section_add_trailer(&stream->section, name, value))
        give_up(stream, STREAM_MALFORMED, stream->section.error);
}

void stream_on_head(struct stream *stream, bool ended) {
    struct field_section *section = &stream->section;
    if (stream->stage != STREAM_READING_HEAD)
        return;
    stream->stage = STREAM_SERVING;
    stream->request_ended = ended;
    idle_timeout_end(&stream->receiving);
    stream_wake(stream);
    if (field_section_finish(section, ended))
        return;
    if (section->malformed) {
        give_up(stream, STREAM_MALFORMED, section->error);
        return;
    }
    exchange_log(&stream->exchange, EDGE_LOG_DEBUG, "refused with %d: %s", section->error_status,
                 section->error);
    pipeline_reject(&stream->exchange, section->error_status);
}

void stream_on_oversized(struct stream *stream) {
    if (stream->stage != STREAM_READING_HEAD) {
        give_up(stream, STREAM_MALFORMED, "the trailers are too large");
        return;
    }
    stream->section.error = "the head is too large";
    stream->section.error_status = 431;
    stream_on_head(stream, false);
}

static bool wants_body(const struct stream *stream) {
    return stream->stage == STREAM_SERVING && !stream->broken && !stream->section.error;
}

void stream_on_data(struct stream *stream, struct text bytes) {
    uint64_t stated = stream->exchange.request.body_length;
    if (!wants_body(stream) || !bytes.length)
        return;
    if (bytes.length > stated - stream->inbox.received)
        give_up(stream, STREAM_MALFORMED, "the body is longer than Content-Length");
    else if (!inbox_add(&stream->inbox, exchange_loop(&stream->exchange)->memory, bytes, stated))
        give_up(stream, STREAM_FAILED, "out of memory");
    idle_timeout_end(&stream->receiving);
    stream_wake(stream);
}

void stream_on_end(struct stream *stream) {
    struct request *request = &stream->exchange.request;
    if (stream->stage == STREAM_READING_HEAD)
        give_up(stream, STREAM_MALFORMED, "it ended within its head");
    if (!wants_body(stream))
        return;
    if (request->body_length != LENGTH_UNKNOWN && request->body_length != stream->inbox.received)
        give_up(stream, STREAM_MALFORMED, "the body is shorter than Content-Length");
    /* A GET may end with an empty frame. If no handler has looked yet, treat it as bodiless. */
    if (stream->inbox.received == 0 && stream->exchange.phase == 0 && !request->trailers.count)
        request->body_length = 0;
    stream->request_ended = true;
    idle_timeout_end(&stream->receiving);
    stream_wake(stream);
}
