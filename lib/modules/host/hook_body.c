/* Reading a request's body for a hook, and then giving the same bytes to the location. */
#include "modules/host/host.h"

/* The module's state for a request. It outlasts the handles of the hooks. */
struct kept_for_hooks {
    struct body body;
    struct buffer bytes;
    size_t taken;
};

static enum body_status pull(struct body *body, struct demand demand, struct slice *slice) {
    struct kept_for_hooks *kept = CONTAINER_OF(body, struct kept_for_hooks, body);
    struct text rest = text_skip(buffer_text(&kept->bytes), kept->taken);
    *slice = slice_borrow(text_head(rest, demand.limit));
    kept->taken += slice->length;
    return slice->length == rest.length ? BODY_LAST : BODY_MORE;
}

static void release(void *state) {
    buffer_release(&((struct kept_for_hooks *)state)->bytes);
}

static int copy_kept(edge_request *call, const struct kept_for_hooks *kept) {
    struct text bytes = buffer_text(&kept->bytes);
    if (bytes.length > (size_t)call->options->body_bytes)
        return host_refuse_for_size(call->exchange, call->options, true);
    buffer_append(&call->whole_body, bytes);
    call->body_is_over = true;
    return buffer_string(&call->whole_body) ? 0 : 503;
}

static int keep(edge_request *call) {
    struct exchange *exchange = call->exchange;
    struct kept_for_hooks *kept = exchange_new_state(exchange, MODULE_HOST, sizeof *kept, release);
    if (!kept)
        return 503;
    kept->body.pull = pull;
    kept->bytes = buffer_growing(NULL, 0, exchange_loop(exchange)->memory, call->whole_body.length);
    buffer_append(&kept->bytes, buffer_text(&call->whole_body));
    if (kept->bytes.failed)
        return 503;
    exchange->request_body = &kept->body;
    exchange->request_bytes = 0;
    return 0;
}

int hook_read_body(edge_request *call) {
    struct exchange *exchange = call->exchange;
    const struct kept_for_hooks *kept = exchange_state(exchange, MODULE_HOST);
    uint64_t length = exchange_body_length(exchange);
    call->body_is_over = length == 0 || exchange->request.method == METHOD_CONNECT;
    if (call->body_is_over)
        return 0;
    if (kept)
        return kept->bytes.failed ? 503 : copy_kept(call, kept);
    if (length != LENGTH_UNKNOWN && length > (uint64_t)call->options->body_bytes)
        return host_refuse_for_size(exchange, call->options, true);
    if (exchange->request_bytes != call->whole_body.length) {
        exchange_log(exchange, EDGE_LOG_ERROR,
                     "a hook wants the body, but another location has read it");
        return 500;
    }
    int failure = host_gather_body(call);
    return failure || !call->body_is_over ? failure : keep(call);
}
