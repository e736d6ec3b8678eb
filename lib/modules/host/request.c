/* A request handle's life on the worker: its callbacks, the wait for a verdict, and its end. */
#include "modules/host/exported.h"

#include "exchange/respond.h"

static void dispose(struct handle *handle) {
    edge_request *request = CONTAINER_OF(handle, edge_request, handle);
    memory_free(&handle->memory, request->head);
    for (size_t i = 0; i < PARAMETER_KINDS; i++)
        memory_free(&handle->memory, request->parameters[i]);
    buffer_release(&request->whole_body);
}

edge_request *request_new(struct exchange *exchange, const edge_handler_options *options) {
    struct loop *loop = exchange_loop(exchange);
    edge_request *request = handle_new(sizeof *request, loop, exchange->task, dispose);
    if (!request)
        return NULL;
    request->exchange = exchange;
    request->options = options;
    request->error = "";
    request->is_secure =
        exchange_is_secure(exchange) ||
        (exchange->sender_is_trusted &&
         fields_have_token(&exchange->request.fields, FIELD_X_FORWARDED_PROTO, TEXT("https")));
    request->queue.limit = (size_t)options->queue_bytes;
    send_queue_init(&request->sending, &request->handle, &request->queue, exchange);
    request->result = EDGE_ERROR_CLOSED;
    idle_timeout_init(&request->waiting, loop, exchange->task);
    return request;
}

edge_request *request_new_for_reading(struct exchange *exchange) {
    static const edge_handler_options no_callbacks = {0};
    edge_request *request = request_new(exchange, &no_callbacks);
    if (request)
        handle_close(&request->handle);
    return request;
}

static int result_of(const edge_request *request) {
    bool was_sent = request->verdict == VERDICT_PROCEED || request->exchange->outcome.is_complete;
    return request->result == EDGE_OK && !was_sent ? EDGE_ERROR_CLOSED : request->result;
}

void request_end(void *argument) {
    edge_request *request = argument;
    handle_close(&request->handle);
    idle_timeout_release(&request->waiting);
    request_release_answer(request);
    if (request->is_announced && request->options->on_end) {
        handle_enter(&request->handle);
        request->options->on_end(request->options->user, request, result_of(request));
        handle_leave(&request->handle);
    }
    if (request->answer.buffer)
        block_release(&request->answer.buffer->block);
    handle_lock(&request->handle);
    request->exchange = NULL;
    handle_unlock(&request->handle);
    handle_release(request);
}

void request_call(edge_request *request, edge_request_callback *callback) {
    request->is_announced = true;
    handle_enter(&request->handle);
    callback(request->options->user, request);
    handle_leave(&request->handle);
}

enum step request_fail(edge_request *request, int status) {
    handle_close(&request->handle);
    idle_timeout_end(&request->waiting);
    request->result = status == 504 ? EDGE_ERROR_TIMEOUT : EDGE_ERROR_CLOSED;
    return respond_error(request->exchange, status);
}

static enum step wait_for_host(edge_request *request, bool is_held) {
    const char *error = request->error;
    if (!is_held && !request->options->on_end) {
        exchange_log(request->exchange, EDGE_LOG_ERROR, "the host let go without an answer%s%s",
                     *error ? ": " : "", error);
        return request_fail(request, 500);
    }
    if (idle_timeout_wait(&request->waiting, request->options->timeout_ms))
        return STEP_WAIT;
    exchange_log(request->exchange, EDGE_LOG_ERROR, "the host didn't answer in time");
    return request_fail(request, 504);
}

enum step request_await(edge_request *request, bool awaits_host) {
    handle_lock(&request->handle);
    enum verdict verdict = request->verdict;
    bool lacks_memory = request->lacks_memory;
    bool is_held = handle_is_retained(&request->handle);
    handle_unlock(&request->handle);
    if (lacks_memory)
        return request_fail(request, 503);
    if (verdict == VERDICT_PENDING) {
        request_save_head(request);
        if (awaits_host)
            return wait_for_host(request, is_held);
    }
    idle_timeout_end(&request->waiting);
    if (verdict == VERDICT_PENDING)
        return STEP_WAIT;
    if (verdict == VERDICT_ABORT)
        return respond_hang_up(request->exchange);
    request->result = EDGE_OK;
    return verdict == VERDICT_PROCEED ? STEP_NEXT : request_respond(request);
}

int request_refuse(edge_request *request, int code, const char *why) {
    request->error = why;
    return code;
}

edge_request *edge_request_retain(edge_request *request) {
    request_save_head(request);
    return handle_retain(request);
}

void edge_request_release(edge_request *request) {
    handle_release(request);
}

void edge_request_set_data(edge_request *request, void *data) {
    handle_set_data(request, data);
}

void *edge_request_data(edge_request *request) {
    return handle_data(request);
}

const char *edge_request_error(edge_request *request) {
    return request ? request->error : "the request is NULL";
}
