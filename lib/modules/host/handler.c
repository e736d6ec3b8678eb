/* A location that the host answers: passing the request's body to the host, whole or in pieces. */
#include "modules/host/host.h"

#include "exchange/respond.h"

enum {
    PULLS_PER_TURN = 8
};

static int failure_of(const struct exchange *exchange) {
    return exchange->request_failure ? exchange->request_failure : 400;
}

int host_refuse_for_size(const struct exchange *exchange, const edge_handler_options *options,
                         bool is_hook) {
    exchange_log(exchange, EDGE_LOG_ERROR,
                 "the request's body is too large: the %s's `body_bytes` is %lld",
                 is_hook ? "hook" : "handler", (long long)options->body_bytes);
    return 413;
}

int host_gather_body(edge_request *request) {
    struct exchange *exchange = request->exchange;
    struct buffer *whole = &request->whole_body;
    for (int i = 0; i < PULLS_PER_TURN; i++) {
        struct slice slice;
        enum body_status status = exchange_pull_request(exchange, PAGE_BYTES, &slice);
        bool fits = slice.length <= (size_t)request->options->body_bytes - whole->length;
        buffer_append(whole, slice_text(&slice));
        slice_release(&slice);
        if (status == BODY_FAILED)
            return failure_of(exchange);
        if (!fits || !buffer_string(whole))
            return fits ? 503
                        : host_refuse_for_size(exchange, request->options, request->stage != 0);
        request->body_is_over = status == BODY_LAST;
        if (status != BODY_MORE)
            return 0;
    }
    loop_defer(exchange_loop(exchange), exchange->task);
    return 0;
}

static bool takes_body(edge_request *request) {
    if (request->body_is_over)
        return false;
    handle_lock(&request->handle);
    bool is_done = request->verdict == VERDICT_ABORT || request->is_written;
    bool takes = handle_is_open(&request->handle) && !request->is_paused && !is_done;
    handle_unlock(&request->handle);
    return takes;
}

/* Returns zero, or the status to fail with. */
static int deliver(edge_request *request, struct text bytes) {
    idle_timeout_end(&request->waiting);
    if (request->multipart)
        return parts_deliver(request, bytes);
    edge_chunk chunk = chunk_of(bytes, request->body_is_over);
    handle_enter(&request->handle);
    request->options->on_body(request->options->user, request, &chunk);
    handle_leave(&request->handle);
    return 0;
}

static bool takes_whole_body(const edge_handler_options *options) {
    return !options->on_body && !options->on_part;
}

/* Returns BODY_WAIT when waiting for the client, and BODY_LAST when waiting for the host. */
static enum body_status stream_body(edge_request *request) {
    struct exchange *exchange = request->exchange;
    for (int i = 0; i < PULLS_PER_TURN; i++) {
        if (!takes_body(request))
            return BODY_LAST;
        struct slice slice;
        enum body_status status = exchange_pull_request(exchange, PAGE_BYTES, &slice);
        request->body_is_over = status == BODY_LAST || status == BODY_FAILED;
        if (status == BODY_WAIT || status == BODY_FAILED)
            return status;
        int failure = deliver(request, slice_text(&slice));
        slice_release(&slice);
        if (failure) {
            exchange->request_failure = failure;
            request->body_is_over = true;
            return BODY_FAILED;
        }
    }
    loop_defer(exchange_loop(exchange), exchange->task);
    return BODY_WAIT;
}

static void produce(struct producer *producer) {
    edge_request *request = CONTAINER_OF(producer, edge_request, producer);
    request_tend_stream(request);
    if (request->options->on_writable &&
        host_buffer_queue_take_recovery(&request->queue, &request->handle))
        request_call(request, request->options->on_writable);
    if (stream_body(request) == BODY_FAILED)
        handle_close(&request->handle);
}

enum step host_advance(edge_request *request) {
    const edge_handler_options *options = request->options;
    int failure =
        takes_whole_body(options) && !request->body_is_over ? host_gather_body(request) : 0;
    if (failure)
        return request_fail(request, failure);
    if (takes_whole_body(options) && !request->body_is_over)
        return STEP_WAIT;
    if (!request->is_announced && !options->on_part)
        request_call(request, options->on_request);
    enum body_status status = stream_body(request);
    if (status == BODY_FAILED)
        return request_fail(request, failure_of(request->exchange));
    enum step step = request_await(request, status == BODY_LAST);
    if (step == STEP_RESPOND && request->result == EDGE_OK && request->answer.is_streamed) {
        request_save_head(request);
        request->producer.advance = produce;
        request->exchange->producer = &request->producer;
    }
    return step;
}

int host_begin(struct exchange *exchange, const edge_handler_options *options) {
    if (exchange->request.method == METHOD_CONNECT)
        return 405;
    uint64_t length = exchange_body_length(exchange);
    if (takes_whole_body(options) && length != LENGTH_UNKNOWN &&
        length > (uint64_t)options->body_bytes)
        return host_refuse_for_size(exchange, options, false);
    edge_request *request = request_new(exchange, options);
    if (!request || !arena_on_release(&exchange->arena, request_end, request))
        return 503;
    request->whole_body =
        buffer_growing(NULL, 0, &request->handle.memory, (size_t)options->body_bytes + 1);
    request->has_whole_body = takes_whole_body(options);
    request->body_is_over = takes_whole_body(options) && length == 0;
    int failure = options->on_part ? parts_begin(request) : 0;
    exchange->action_state = failure ? NULL : request;
    return failure;
}

enum step host_handle(struct exchange *exchange, const void *data) {
    int status = exchange->action_state ? 0 : host_begin(exchange, data);
    return status ? respond_error(exchange, status) : host_advance(exchange->action_state);
}
