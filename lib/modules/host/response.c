/* The worker's side of an answer: its head, and its body as the client pulls it. */
#include "modules/host/exported.h"

#include "exchange/respond.h"
#include "pipeline/endless.h"

static enum body_status cut_short(edge_request *request, int result) {
    handle_close(&request->handle);
    request->result = result;
    request->producer.advance = NULL;
    return BODY_FAILED;
}

/* `is_owed` says that the host will get a chance to write, by a callback or its own reference. */
static enum body_status wait_for_write(edge_request *request, bool is_owed) {
    if (!is_owed && !request->options->on_end) {
        exchange_log(request->exchange, EDGE_LOG_ERROR, "the host let go of an unfinished body");
        return cut_short(request, EDGE_ERROR_CLOSED);
    }
    int64_t keepalive_ms = request->answer.keepalive_ms;
    if (idle_timeout_wait(&request->waiting,
                          keepalive_ms ? keepalive_ms : request->options->timeout_ms))
        return BODY_WAIT;
    if (keepalive_ms) {
        idle_timeout_end(&request->waiting);
        request->reader.own = slice_borrow(TEXT(":\n\n"));
        return BODY_MORE;
    }
    exchange_log(request->exchange, EDGE_LOG_ERROR, "the host didn't write in time");
    return cut_short(request, EDGE_ERROR_TIMEOUT);
}

/* Returns BODY_MORE when the reader has been given a buffer, which may be empty. */
static enum body_status refill(edge_request *request) {
    handle_lock(&request->handle);
    bool is_aborted = request->verdict == VERDICT_ABORT || request->lacks_memory ||
                      !handle_is_open(&request->handle);
    struct host_buffer *buffer = send_queue_pop(&request->sending);
    bool is_drained = buffer || send_queue_is_drained(&request->sending);
    bool is_written = request->is_written;
    bool has_room =
        host_buffer_queue_has_recovered(&request->queue) && request->options->on_writable;
    bool is_owed = has_room || handle_is_retained(&request->handle) ||
                   request->sending.subscriber || (!request->body_is_over && !request->is_paused);
    handle_unlock(&request->handle);
    if (has_room)
        loop_defer(exchange_loop(request->exchange), request->exchange->task);
    if (buffer) {
        host_buffer_reader_open(&request->reader, buffer, 0);
        block_release(&buffer->block);
        idle_timeout_end(&request->waiting);
        return BODY_MORE;
    }
    if (!is_drained)
        return BODY_WAIT;
    if (is_aborted)
        return cut_short(request, EDGE_ERROR_CLOSED);
    return is_written ? BODY_LAST : wait_for_write(request, is_owed);
}

static enum body_status pull_answer(struct body *body, struct demand demand, struct slice *slice) {
    edge_request *request = CONTAINER_OF(body, edge_request, body);
    while (host_buffer_reader_is_empty(&request->reader)) {
        enum body_status status = refill(request);
        if (status != BODY_MORE)
            return status;
    }
    *slice = host_buffer_reader_cut(&request->reader, demand.limit);
    bool is_last = !request->answer.is_streamed && host_buffer_reader_is_empty(&request->reader);
    return is_last ? BODY_LAST : BODY_MORE;
}

static void tell_of_stop(edge_request *request) {
    request->knows_of_stop = true;
    if (request->options->on_stopping)
        request_call(request, request->options->on_stopping);
    if (!request->answer.keepalive_ms)
        return;
    handle_lock(&request->handle);
    request->is_written = true;
    send_queue_seal(&request->sending);
    handle_unlock(&request->handle);
}

static void cut(edge_request *request, int result) {
    cut_short(request, result);
    endless_cut(request->exchange);
}

void request_tend_stream(edge_request *request) {
    const edge_handler_options *options = request->options;
    if (send_queue_watch(&request->sending, options->stall_ms) && options->on_stall)
        request_call(request, options->on_stall);
    if (link_is_listed(&request->drain.link) && request->exchange->session.drain->is_given &&
        !request->knows_of_stop)
        tell_of_stop(request);
    handle_lock(&request->handle);
    bool is_aborted = request->verdict == VERDICT_ABORT;
    handle_unlock(&request->handle);
    /* A stalled client's body isn't pulled, so an abort would otherwise wait for it. */
    bool has_given_up = is_aborted && options->on_stall && request->sending.stall_is_told;
    if (send_queue_has_overflowed(&request->sending))
        cut(request, EDGE_ERROR_FULL);
    else if (has_given_up || (request->knows_of_stop && request->answer.keepalive_ms &&
                              !idle_timeout_wait(&request->closing, CLOSING_TIME / MILLISECOND)))
        cut(request, EDGE_ERROR_CLOSED);
}

static void begin_stream(edge_request *request) {
    struct exchange *exchange = request->exchange;
    /* A subrequest has no client of its own, and may outlast its parent's socket and listener. */
    if (!exchange->measure)
        return;
    if (request->answer.keepalive_ms)
        send_queue_keep_short(&request->sending);
    idle_timeout_init(&request->closing, exchange_loop(exchange), exchange->task);
    drain_notice_await(exchange->session.drain, &request->drain, exchange->task);
    if (exchange->session.drain->is_given)
        loop_defer(exchange_loop(exchange), exchange->task);
}

void request_release_answer(edge_request *request) {
    link_remove(&request->drain.link);
    if (request->closing.loop)
        idle_timeout_release(&request->closing);
    host_buffer_reader_release(&request->reader);
    send_queue_release(&request->sending);
}

static bool add_fields(struct exchange *exchange, const struct answer *answer) {
    bool has_type = false;
    for (struct text rest = {answer->buffer->own, answer->header_bytes}; rest.length;) {
        struct text name = text_split(&rest, '\0');
        struct text value = text_trim(text_split(&rest, '\0'));
        enum field_id id = field_identify(name);
        if (id == FIELD_UPGRADE)
            exchange->response.upgrade = value;
        else if ((id != FIELD_CONTENT_TYPE || !has_type) &&
                 !respond_field(exchange, id, name, value))
            return false;
        has_type = has_type || id == FIELD_CONTENT_TYPE;
    }
    /* A cache on the way would hold the events back, or give one client's to another. */
    if (answer->keepalive_ms && !fields_count(&exchange->response.fields, FIELD_CACHE_CONTROL) &&
        !respond_field(exchange, FIELD_CACHE_CONTROL, TEXT("Cache-Control"), TEXT("no-store")))
        return false;
    return has_type || !answer->default_type.data || !status_allows_body(answer->status) ||
           respond_field(exchange, FIELD_CONTENT_TYPE, TEXT("Content-Type"), answer->default_type);
}

enum step request_respond(edge_request *request) {
    struct exchange *exchange = request->exchange;
    const struct answer *answer = &request->answer;
    /* Save the head for `on_end`, since an error page or this new response would change it. */
    if (request->options->on_end && (answer->wants_page || request->response_status))
        request_save_head(request);
    respond_reset(exchange);
    exchange->response = (struct response){.status = answer->status, .body_length = answer->length};
    if (!add_fields(exchange, answer))
        return request_fail(request, 503);
    if (answer->wants_page) {
        fields_remove(&exchange->response.fields, FIELD_CONTENT_TYPE);
        return respond_with_page(exchange, answer->status);
    }
    host_buffer_reader_open(&request->reader, answer->buffer, answer->header_bytes);
    if (answer->is_streamed)
        begin_stream(request);
    request->body.pull = pull_answer;
    exchange->response_body = answer->length ? &request->body : NULL;
    return STEP_RESPOND;
}
