/*
 * edge_host.c on libwebsockets. A response's head and body go in one write from the request's own
 * callback, and a message is kept once for all clients, which each write it when they are writable.
 */
#include <libwebsockets.h>

#include <stdlib.h>
#include <string.h>

enum {
    KEPT_MESSAGES = 64,
    LONGEST_MESSAGE = 1024
};

static struct {
    size_t length;
    unsigned char bytes[LWS_PRE + LONGEST_MESSAGE];
} messages[KEPT_MESSAGES];
static size_t message_count;

static int greet(struct lws *client, enum lws_callback_reasons reason, void *user, void *input,
                 size_t length) {
    static const char body[] = "Hello, world!";
    if (reason != LWS_CALLBACK_HTTP)
        return lws_callback_http_dummy(client, reason, user, input, length);
    unsigned char storage[LWS_PRE + 512];
    unsigned char *start = storage + LWS_PRE;
    unsigned char *next = start;
    unsigned char *end = storage + sizeof storage - sizeof body;
    if (lws_add_http_common_headers(client, HTTP_STATUS_OK, "text/plain", sizeof body - 1, &next,
                                    end) ||
        lws_finalize_http_header(client, &next, end))
        return -1;
    memcpy(next, body, sizeof body - 1);
    size_t total = (size_t)(next - start) + sizeof body - 1;
    if (lws_write(client, start, total, LWS_WRITE_HTTP_FINAL) < 0)
        return -1;
    return lws_http_transaction_completed(client) ? -1 : 0;
}

static int send_next(struct lws *client, size_t *sent) {
    if (*sent == message_count)
        return 0;
    if (message_count - *sent > KEPT_MESSAGES)
        return -1;
    size_t index = (*sent)++ % KEPT_MESSAGES;
    if (*sent != message_count)
        lws_callback_on_writable(client);
    unsigned char *bytes = messages[index].bytes + LWS_PRE;
    return lws_write(client, bytes, messages[index].length, LWS_WRITE_BINARY) < 0 ? -1 : 0;
}

static int play(struct lws *client, enum lws_callback_reasons reason, void *user, void *input,
                size_t length) {
    size_t *sent = user;
    if (reason == LWS_CALLBACK_SERVER_WRITEABLE)
        return send_next(client, sent);
    if (reason == LWS_CALLBACK_ESTABLISHED)
        *sent = message_count;
    if (reason != LWS_CALLBACK_RECEIVE || length > LONGEST_MESSAGE)
        return 0;
    size_t index = message_count++ % KEPT_MESSAGES;
    messages[index].length = length;
    memcpy(messages[index].bytes + LWS_PRE, input, length);
    lws_callback_on_writable_all_protocol(lws_get_context(client), lws_get_protocol(client));
    return 0;
}

int main(int count, char **arguments) {
    static const struct lws_protocols protocols[] = {
        {.name = "http", .callback = greet},
        {.name = "play", .callback = play, .per_session_data_size = sizeof(size_t)},
        {0}};
    if (count != 2)
        return 2;
    lws_set_log_level(LLL_ERR, NULL);
    /* Its own poll() loop is used, since with an event library each write costs two epoll_ctl(). */
    struct lws_context_creation_info options = {.port = (int)strtol(arguments[1], NULL, 10),
                                                .iface = "127.0.0.1",
                                                .protocols = protocols,
                                                .options = LWS_SERVER_OPTION_DISABLE_IPV6,
                                                .gid = -1,
                                                .uid = -1};
    struct lws_context *context = lws_create_context(&options);
    while (context && lws_service(context, 0) >= 0)
        continue;
    return 1;
}
