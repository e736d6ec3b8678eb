/* Leaving a request to another handler, with what the proxy has taken of its body. */
#include "handlers/proxy.h"

#include "handlers/handlers.h"

struct handover {
    struct body body;
    const struct proxy *proxy;
    struct body *rest;
    size_t index; /* Among the slices that were kept. */
    size_t offset;
};

static enum body_status pull_again(struct body *body, struct demand demand, struct slice *slice) {
    struct handover *self = CONTAINER_OF(body, struct handover, body);
    const struct slice_queue *kept = &self->proxy->kept;
    if (self->index == kept->count)
        return self->proxy->kept_is_whole ? BODY_LAST : body_pull(self->rest, demand, slice);
    const struct slice *next = slice_queue_front(kept) + self->index;
    struct text piece = text_head(text_skip(slice_text(next), self->offset), demand.limit);
    *slice = slice_share(next->owner, piece);
    self->offset += piece.length;
    if (self->offset == next->length) {
        self->index++;
        self->offset = 0;
    }
    return BODY_MORE;
}

static bool hand_over_body(const struct proxy *proxy) {
    struct exchange *exchange = proxy->exchange;
    if (proxy->body_is_lost || !proxy->kept.count || exchange->request_failure)
        return false;
    struct handover *handover = ARENA_NEW(&exchange->arena, struct handover);
    if (!handover)
        return false;
    *handover = (struct handover){{.pull = pull_again}, proxy, exchange->request_body, 0, 0};
    exchange->request_body = &handover->body;
    exchange->request_bytes = 0;
    return true;
}

void proxy_let_go(struct exchange *exchange, bool is_body_wanted) {
    struct proxy *proxy = exchange->handler;
    exchange_drain_response(exchange);
    proxy_leave_upstream(proxy);
    if (!is_body_wanted || !hand_over_body(proxy))
        proxy_forget_body(proxy);
}
