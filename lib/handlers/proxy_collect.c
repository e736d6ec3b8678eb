/* Collecting a request body of unknown length, for an upstream that needs to be told the length. */
#include "handlers/proxy.h"

#include "exchange/respond.h"

/* Pieces are copied together, since a one-byte piece could keep a whole page alive. */
#define BLOCK_BYTES (16 * KIB)
enum {
    PULLS_PER_TURN = 16
};

static int refuse_for_room(const struct proxy *proxy) {
    bool is_alone = proxy->exchange->arrival.services->collected_bytes == proxy->collected_bytes;
    exchange_log(proxy->exchange, EDGE_LOG_ERROR,
                 "no room to collect the request's body: the worker's limit is %lld bytes",
                 (long long)proxy->settings->collected_bytes);
    return is_alone ? 413 : 503;
}

/* This and the next give zero, or the status to fail with. */
static int add_block(struct proxy *proxy) {
    struct services *services = proxy->exchange->arrival.services;
    const struct memory *memory = proxy->exchange->arena.memory;
    uint64_t limit = (uint64_t)proxy->settings->collected_bytes;
    size_t size = (size_t)MIN(BLOCK_BYTES, limit - MIN(limit, services->collected_bytes));
    if (size == 0)
        return refuse_for_room(proxy);
    struct slice block = {0};
    bool added =
        slice_alloc(&block, memory, size) && slice_queue_push(&proxy->kept, memory, &block);
    slice_release(&block);
    if (!added)
        return 503;
    services->collected_bytes += size;
    proxy->collected_bytes += size;
    proxy->room_in_last = size;
    return 0;
}

static struct slice *last_block(const struct proxy *proxy) {
    return slice_queue_front(&proxy->kept) + proxy->kept.count - 1;
}

static int keep(struct proxy *proxy, struct text bytes) {
    while (bytes.length) {
        int status = proxy->room_in_last ? 0 : add_block(proxy);
        if (status)
            return status;
        const struct slice *last = last_block(proxy);
        struct text piece = text_head(bytes, proxy->room_in_last);
        memcpy((char *)last->data + last->length - proxy->room_in_last, piece.data, piece.length);
        proxy->room_in_last -= piece.length;
        bytes = text_skip(bytes, piece.length);
    }
    return 0;
}

static enum step finish(struct proxy *proxy) {
    if (proxy->room_in_last)
        last_block(proxy)->length -= proxy->room_in_last;
    proxy->kept.bytes -= proxy->room_in_last;
    proxy->request.body_length = proxy->kept.bytes;
    proxy->kept_is_whole = true;
    proxy->is_collecting = false;
    proxy->began_at = exchange_loop(proxy->exchange)->now;
    return STEP_NEXT;
}

enum step proxy_collect(struct proxy *proxy) {
    struct exchange *exchange = proxy->exchange;
    for (int pulls = 0; pulls < PULLS_PER_TURN; pulls++) {
        struct slice slice;
        enum body_status status = exchange_pull_request(exchange, BLOCK_BYTES, &slice);
        if (status == BODY_WAIT)
            return STEP_WAIT;
        int failure = status != BODY_FAILED       ? keep(proxy, slice_text(&slice))
                      : exchange->request_failure ? exchange->request_failure
                                                  : 400;
        slice_release(&slice);
        if (failure) {
            proxy_forget_body(proxy);
            return respond_error(exchange, failure);
        }
        if (status == BODY_LAST)
            return finish(proxy);
    }
    loop_defer(exchange_loop(exchange), exchange->task);
    return STEP_WAIT;
}
