/* The reverse proxy's attempts: choosing a server, connecting, and trying again when that is safe.
 */
#include "handlers/proxy.h"

#include "exchange/respond.h"
#include "handlers/handlers.h"
#include "io/error.h"

bool proxy_fail(struct proxy *proxy, struct proxy_failure failure) {
    if (!proxy->failure.status)
        proxy->failure = failure;
    return false;
}

void proxy_log_failure(const struct proxy *proxy) {
    const struct proxy_failure *failure = &proxy->failure;
    if (!failure->what)
        return;
    struct error_text error = io_error(failure->error);
    const char *detail = failure->error ? error.text : failure->detail;
    exchange_log(proxy->exchange, EDGE_LOG_ERROR, "upstream %s: %s%s%s", proxy->server->name.data,
                 failure->what, detail ? ": " : "", detail ? detail : "");
}

void proxy_disconnect(struct proxy *proxy, bool reusable) {
    if (proxy->connection && reusable)
        pool_return(proxy->connection, proxy->upstream->pool);
    else if (proxy->connection)
        pool_discard(proxy->connection);
    proxy->connection = NULL;
    proxy->exchange->pump = NULL;
    stall_end(&proxy->sending);
    stall_end(&proxy->receiving);
}

static void release_proxy(void *object) {
    struct proxy *proxy = object;
    proxy_disconnect(proxy, false);
    stall_release(&proxy->sending);
    stall_release(&proxy->receiving);
}

static struct proxy *proxy_new(struct exchange *exchange) {
    struct proxy *proxy = ARENA_NEW(&exchange->arena, struct proxy);
    if (!proxy)
        return NULL;
    proxy->exchange = exchange;
    proxy->upstream = exchange->scope->proxy_pass->upstream;
    proxy->settings = exchange_settings(exchange)->proxy;
    proxy->request_body.pull = proxy_pull_request;
    proxy->turn = exchange->arrival.lease->turns[proxy->upstream->index]++;
    stall_init(&proxy->sending, exchange_loop(exchange), exchange->task);
    stall_init(&proxy->receiving, exchange_loop(exchange), exchange->task);
    return arena_on_release(&exchange->arena, release_proxy, proxy) ? proxy : NULL;
}

static void begin_attempt(struct proxy *proxy) {
    struct pools *pools = proxy->exchange->arrival.services->pools;
    struct task *task = proxy->exchange->task;
    size_t index = (proxy->turn + proxy->servers_tried) % proxy->upstream->servers.count;
    proxy->server = &proxy->upstream->servers.items[index];
    proxy->failure = (struct proxy_failure){0};
    proxy->head_is_sent = proxy->request_is_sent = proxy->request_is_whole = false;
    proxy_expect_head(proxy);

    /* What can't be sent twice must not be lost to a connection that has just been closed. */
    bool careful = proxy->request.body_length || !request_is_idempotent(&proxy->request);
    int error = 0;
    if (!proxy->avoids_pool)
        proxy->connection = pool_borrow(pools, proxy->server, task, careful);
    if (!proxy->connection)
        proxy->connection = pool_connect(pools, proxy->server, task, &error);
    if (!proxy->connection)
        proxy_fail(proxy, (struct proxy_failure){502, "can't connect", .error = error});
}

static bool is_connected(struct proxy *proxy) {
    struct channel *channel = &proxy->connection->channel;
    if (!channel->connecting)
        return true;
    enum channel_status status = channel_check_connected(channel);
    if (status == CHANNEL_FAILED)
        return proxy_fail(
            proxy, (struct proxy_failure){502, "can't connect", .error = channel->read_error});
    if (status == CHANNEL_READY)
        stall_end(&proxy->sending);
    else if (!stall_wait(&proxy->sending, proxy->settings->connect_timeout_ms))
        proxy_fail(proxy, (struct proxy_failure){504, "timed out connecting", NULL, 0});
    return status == CHANNEL_READY;
}

static bool can_send_again(const struct proxy *proxy) {
    if (!proxy->failure.what || proxy->response_has_begun || proxy->body_was_taken)
        return false;
    return !proxy->head_is_sent || request_is_idempotent(&proxy->request);
}

/* Says whether there will be another attempt. */
static bool end_attempt(struct proxy *proxy) {
    /* An upstream may close an idle connection at any moment: that is no fault of the server's. */
    bool was_stale = proxy->connection && proxy->connection->reused && proxy->failure.status == 502;
    proxy_disconnect(proxy, false);
    if (was_stale && can_send_again(proxy)) {
        proxy->avoids_pool = true;
        return true;
    }
    proxy_log_failure(proxy);
    return can_send_again(proxy) && ++proxy->servers_tried < proxy->upstream->servers.count;
}

static enum step advance(struct proxy *proxy) {
    do {
        if (!proxy->connection)
            begin_attempt(proxy);
        if (proxy->connection && is_connected(proxy)) {
            proxy_send(proxy);
            if (!proxy->failure.status && proxy_receive_head(proxy))
                return proxy_respond(proxy);
        }
        if (!proxy->failure.status)
            return STEP_WAIT;
    } while (end_attempt(proxy));
    return respond_error(proxy->exchange, proxy->failure.status);
}

enum step handle_proxy(struct exchange *exchange) {
    if (!exchange->scope->proxy_pass)
        return STEP_NEXT;
    if (exchange->handler)
        return advance(exchange->handler);
    struct proxy *proxy = proxy_new(exchange);
    int status = proxy ? proxy_build_request(exchange, &proxy->request) : 503;
    if (status)
        return respond_error(exchange, status);
    exchange->handler = proxy;
    return advance(proxy);
}
