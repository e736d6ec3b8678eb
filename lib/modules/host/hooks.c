/* Calling one of the host's hooks, and acting on its verdict. */
#include "modules/host/host.h"

#include "exchange/respond.h"

/* The action's state. A call that is still under way when the exchange ends is ended with it. */
struct pending_call {
    edge_request *call;
};

static void end_call(void *object) {
    struct pending_call *pending = object;
    if (pending->call)
        request_end(pending->call);
    pending->call = NULL;
}

static edge_request *call_new(struct exchange *exchange, const struct hook *hook, int status) {
    edge_request *call = request_new(exchange, &hook->callbacks);
    if (!call)
        return NULL;
    call->stage = hook->stage;
    call->response_status = status;
    size_t limit = (size_t)hook->callbacks.body_bytes;
    call->body_is_over = limit == 0;
    call->has_whole_body = limit != 0;
    call->whole_body = buffer_growing(NULL, 0, &call->handle.memory, limit + 1);
    return call;
}

static enum step proceed(edge_request *call) {
    /* The head is saved first, so that the hook's final callback doesn't see its own changes. */
    if (call->queue.first && call->options->on_end)
        request_save_head(call);
    return request_make_changes(call) ? STEP_NEXT : request_fail(call, 500);
}

static struct pending_call *begin_call(struct exchange *exchange, const struct hook *hook) {
    struct pending_call *pending = ARENA_NEW(&exchange->arena, struct pending_call);
    if (!pending || !arena_on_release(&exchange->arena, end_call, pending))
        return NULL;
    int status = hook->stage == EDGE_HOOK_RESPONSE ? exchange->response.status : 0;
    pending->call = call_new(exchange, hook, status);
    if (pending->call && hook->stage == EDGE_HOOK_ACCESS && !route_tell_hook(pending->call))
        end_call(pending);
    return pending->call ? pending : NULL;
}

static enum step advance_call(edge_request *call) {
    int failure = call->body_is_over ? 0 : hook_read_body(call);
    if (failure)
        return request_fail(call, failure);
    if (!call->body_is_over)
        return STEP_WAIT;
    if (!call->is_announced)
        request_call(call, call->options->on_request);
    return request_await(call, true);
}

enum step hook_run(struct exchange *exchange, const void *data) {
    if (!exchange->action_state)
        exchange->action_state = begin_call(exchange, data);
    struct pending_call *pending = exchange->action_state;
    enum step step = pending ? advance_call(pending->call) : respond_error(exchange, 503);
    if (step == STEP_NEXT)
        step = proceed(pending->call);
    if (step == STEP_WAIT)
        return step;
    /* An error page for 504 is often a backup upstream, which a timed-out hook must not lead to. */
    bool has_failed = !pending || pending->call->result != EDGE_OK;
    exchange->forbids_error_pages |= has_failed;
    /* A call whose own response is to be sent lasts as long as the exchange. */
    if (pending && (step != STEP_RESPOND || has_failed))
        end_call(pending);
    /* The response's producer may have been woken while the hook waited. */
    if (exchange_is_producing(exchange))
        loop_defer(exchange_loop(exchange), exchange->task);
    return step;
}

enum step hook_finish(struct exchange *exchange, const void *data) {
    if (exchange->parent)
        return STEP_NEXT;
    const struct hook *hook = data;
    edge_request *call = call_new(exchange, hook, exchange->outcome.logged_status);
    if (!call) {
        exchange_log(exchange, EDGE_LOG_ERROR, "no memory to tell a hook of the request's end");
        return STEP_NEXT;
    }
    call->verdict = VERDICT_PROCEED;
    call->result = EDGE_OK;
    handle_close(&call->handle);
    request_call(call, hook->callbacks.on_request);
    request_end(call);
    return STEP_NEXT;
}
