/* Sending a request upstream, no faster than the upstream takes it. */
#include "handlers/proxy.h"

#include "exchange/h1_body.h"

/* About 256 KiB, and then other connections get their turn. */
enum {
    WRITES_PER_TURN = 4
};

enum {
    MOST_KEPT_SLICES = 64
};

void proxy_forget_body(struct proxy *proxy) {
    slice_queue_release(&proxy->kept, proxy->exchange->arena.memory);
    proxy->exchange->arrival.services->collected_bytes -= proxy->collected_bytes;
    proxy->collected_bytes = 0;
    proxy->replayed = 0;
    proxy->kept_is_whole = false;
    proxy->body_is_lost = true;
}

static void keep_for_replay(struct proxy *proxy, const struct slice *slice, bool last) {
    struct slice_queue *kept = &proxy->kept;
    bool may_be_wanted = proxy_may_repeat(proxy) || proxy->exchange->scope->error_pages.has_named;
    if (proxy->body_is_lost || !may_be_wanted || kept->bytes + slice->length > LARGEST_KEPT_BODY ||
        kept->count == MOST_KEPT_SLICES ||
        !slice_queue_push(kept, proxy->exchange->arena.memory, slice)) {
        proxy_forget_body(proxy);
        return;
    }
    proxy->replayed = kept->count;
    proxy->kept_is_whole = last;
}

enum body_status proxy_pull_request(struct body *body, struct demand demand, struct slice *slice) {
    struct proxy *proxy = CONTAINER_OF(body, struct proxy, request_body);
    if (proxy->replayed < proxy->kept.count) {
        const struct slice *kept = slice_queue_front(&proxy->kept) + proxy->replayed++;
        *slice = slice_share(kept->owner, slice_text(kept));
        return BODY_MORE;
    }
    if (proxy->kept_is_whole)
        return BODY_LAST;
    enum body_status status = exchange_pull_request(proxy->exchange, demand.limit, slice);
    if (status != BODY_WAIT)
        keep_for_replay(proxy, slice, status == BODY_LAST);
    return status;
}

static size_t pour_request(struct proxy *proxy, struct channel *to) {
    struct body *source = proxy->exchange->request_body;
    size_t count = proxy->body_is_lost && source->pour ? source->pour(source, to) : 0;
    proxy->exchange->request_bytes += count;
    return count;
}

static enum h1_framing framing_of(const struct proxy *proxy) {
    const struct request *request = &proxy->request;
    if (proxy_is_tunnel(proxy))
        return H1_UNTIL_CLOSE;
    if (request->body_length == LENGTH_UNKNOWN)
        return H1_CHUNKED;
    /* Some servers refuse a POST that doesn't state a length, even one of zero. */
    bool states_length = request->body_length || request->method == METHOD_POST ||
                         proxy->kept_is_whole ||
                         fields_get(&proxy->exchange->request.fields, FIELD_CONTENT_LENGTH).data;
    return states_length ? H1_LENGTH : H1_NO_BODY;
}

/* Says whether there is more to send at once. */
static bool send_batch(struct proxy *proxy, struct channel *channel) {
    enum h1_framing framing = framing_of(proxy);
    bool has_body = proxy->request.body_length || framing == H1_UNTIL_CLOSE;
    if (proxy->head_is_sent && framing == H1_LENGTH && pour_request(proxy, channel)) {
        stall_end(&proxy->receiving);
        return true;
    }
    struct h1_batch batch;
    h1_batch_gather(&batch, has_body ? &proxy->request_body : NULL, false);
    if (batch.status == BODY_FAILED) {
        h1_batch_release(&batch);
        int status = proxy->exchange->request_failure;
        return proxy_give_up(proxy, status ? status : 400);
    }
    if (batch.bytes)
        stall_end(&proxy->receiving);

    struct buffer *head = &channel->loop->scratch;
    buffer_clear(head);
    if (!proxy->head_is_sent)
        h1_write_request_head(&proxy->request, (struct h1_delivery){.framing = framing}, head);
    proxy->head_is_sent = true;
    /* After a failed write the upstream's answer may still be there to read. */
    bool written = h1_batch_write(&batch, channel, head, framing == H1_CHUNKED);
    proxy->request_is_whole = written && batch.status == BODY_LAST;
    proxy->request_is_sent = !written || batch.status == BODY_LAST;
    if (head->failed)
        return proxy_give_up(proxy, 503);
    if (proxy->request_is_whole && framing == H1_UNTIL_CLOSE)
        channel_end_writing(channel);
    return written && batch.status == BODY_MORE;
}

static void wait_for_upstream(struct proxy *proxy) {
    if (stall_wait(&proxy->sending, proxy->settings->send_timeout_ms))
        return;
    /* An upstream that is answering is free to have stopped reading. */
    if (proxy->parser.head_is_whole && !proxy_is_tunnel(proxy))
        proxy->request_is_sent = true;
    else
        proxy_fail(proxy, FAULT_TIMEOUT, "timed out taking the request", NULL);
}

void proxy_send(struct proxy *proxy) {
    struct channel *channel = &proxy->connection->channel;
    channel->writable = channel->writable || proxy->sending.expired;
    if (channel_flush(channel))
        stall_end(&proxy->sending);
    if (channel->write_error) {
        proxy->request_is_sent = true;
        proxy->request_is_whole = false;
    }
    for (int writes = 0; !proxy->request_is_sent && !channel_is_blocked(channel); writes++) {
        if (writes == WRITES_PER_TURN)
            loop_defer(channel->loop, proxy->exchange->task);
        if (writes == WRITES_PER_TURN || !send_batch(proxy, channel))
            break;
    }
    if (channel_is_blocked(channel))
        wait_for_upstream(proxy);
}
