/* The locations of test_topics.py. Each client subscribes to the topic that its query names. */
#include "host.h"

static long argument(edge_request *request, const char *name) {
    const char *value = edge_request_arg(request, name);
    return value ? strtol(value, NULL, 10) : 0;
}

/* The messages are numbers from `first`, padded with spaces to `size`. */
static void publish(void *server, edge_request *request) {
    const char *topic = edge_request_arg(request, "topic");
    int size = (int)argument(request, "size");
    char *text = malloc((size_t)size + 32);
    int status = text ? EDGE_OK : EDGE_ERROR_MEMORY;
    for (long i = 0; status == EDGE_OK && i < argument(request, "count"); i++) {
        sprintf(text, "%-*ld", size, argument(request, "first") + i);
        status = edge_publish(server, topic,
                              EDGE_MESSAGE(.text = text, .latest = argument(request, "latest")));
    }
    free(text);
    edge_respond(request, EDGE_RESPONSE(.status = status ? 400 : 200,
                                        .text = status ? edge_server_error(server) : ""));
}

static void publish_each_kind(void *server, edge_request *request) {
    edge_publish(server, "news", EDGE_MESSAGE(.text = "one\r\n\nid: two"));
    edge_publish(server, "news", EDGE_MESSAGE(.bytes = "\xff\0", .length = 2));
    edge_publish(server, "other", EDGE_MESSAGE(.text = "unheard"));
    edge_publish_event(server, "news", EDGE_EVENT(.name = "port", .id = "7", .data = "up"));
    edge_respond(request, EDGE_RESPONSE(.status = 204));
}

static void say_stall(int status, const edge_backlog *backlog) {
    SAY("stall %d after %lld ms with %lld bytes", status, (long long)backlog->stalled_ms,
        (long long)(backlog->queued_bytes + backlog->unacknowledged_bytes));
}

static void open_socket(void *server, edge_websocket *socket, edge_request *request) {
    (void)server;
    edge_websocket_subscribe(socket, edge_request_query(request));
    edge_websocket_subscribe(socket, edge_request_query(request));
    edge_websocket_send(socket, EDGE_MESSAGE(.text = "ready"));
}

static void mix(edge_server *server, edge_websocket *socket) {
    edge_publish(server, "late", EDGE_MESSAGE(.text = "before subscribing"));
    edge_websocket_subscribe(socket, "late");
    edge_publish(server, "late", EDGE_MESSAGE(.text = "1"));
    edge_websocket_send(socket, EDGE_MESSAGE(.text = "replaced", .latest = EDGE_ON));
    edge_websocket_send(socket, EDGE_MESSAGE(.text = "2"));
    edge_publish(server, "news", EDGE_MESSAGE(.text = "3"));
    char *lent = calloc(1, 1);
    edge_websocket_send(socket, EDGE_MESSAGE(.text = lent, .latest = EDGE_ON, .release = free,
                                             .release_user = lent));
    edge_websocket_send(socket, EDGE_MESSAGE(.text = "4", .latest = EDGE_ON));
    edge_publish(server, "late", EDGE_MESSAGE(.text = "5"));
    edge_websocket_unsubscribe(socket, "late");
    edge_publish(server, "late", EDGE_MESSAGE(.text = "after unsubscribing"));
    edge_publish(server, "news", EDGE_MESSAGE(.text = "6"));
    edge_websocket_close(socket, 4000, "mixed");
    edge_publish(server, "news", EDGE_MESSAGE(.text = "after closing"));
}

static void hear(void *server, edge_websocket *socket, const edge_message *message) {
    if (message->text && strcmp(message->text, "mix") == 0)
        mix(server, socket);
    else
        edge_websocket_send(socket, message);
}

static void part_from_socket(void *server, edge_websocket *socket) {
    (void)server;
    edge_websocket_send(socket, EDGE_MESSAGE(.text = "goodbye"));
}

static void note_stalled_socket(void *server, edge_websocket *socket) {
    (void)server;
    edge_backlog backlog = {.size = sizeof backlog};
    say_stall(edge_websocket_backlog(socket, &backlog), &backlog);
}

static void note_close(void *server, edge_websocket *socket, int code, const char *reason) {
    (void)server, (void)socket, (void)reason;
    SAY("subscriber ended %d", code);
}

static void open_events(void *server, edge_request *request) {
    (void)server;
    SAY("too early %d", edge_request_subscribe(request, "news"));
    edge_respond_with_events(request, NULL);
    edge_request_subscribe(request, edge_request_query(request));
    /* If this topic were not left, the tests would see its message. */
    edge_request_subscribe(request, "other");
    edge_request_unsubscribe(request, "other");
    edge_event_send(request, EDGE_EVENT(.data = "ready"));
}

static void part_from_events(void *server, edge_request *request) {
    (void)server;
    edge_event_send(request, EDGE_EVENT(.data = "goodbye"));
}

static void note_stalled_events(void *server, edge_request *request) {
    (void)server;
    edge_backlog backlog = {.size = sizeof backlog};
    say_stall(edge_request_backlog(request, &backlog), &backlog);
}

static void note_end(void *server, edge_request *request, int result) {
    (void)server, (void)request;
    SAY("subscriber ended %d", result);
}

static void open_session(void *server, edge_webtransport *session, edge_request *request) {
    (void)server;
    edge_webtransport_subscribe(session, edge_request_query(request));
    edge_webtransport_subscribe(session, "other");
    edge_webtransport_unsubscribe(session, "other");
    edge_webtransport_send(session, EDGE_MESSAGE(.text = "ready"));
}

static void part_from_session(void *server, edge_webtransport *session) {
    (void)session;
    edge_publish(server, "news", EDGE_MESSAGE(.text = "goodbye"));
}

static void note_stalled_session(void *server, edge_webtransport *session) {
    (void)server;
    edge_backlog backlog = {.size = sizeof backlog};
    say_stall(edge_webtransport_backlog(session, &backlog), &backlog);
}

static void note_session_end(void *server, edge_webtransport *session, int64_t code,
                             const char *reason) {
    (void)server, (void)session, (void)reason;
    SAY("subscriber ended %d", (int)code);
}

void add_topics(edge_server *server) {
    edge_handle(location(server, "/publish"), EDGE_HANDLER(.on_request = publish, .user = server));
    edge_handle(location(server, "/kinds"),
                EDGE_HANDLER(.on_request = publish_each_kind, .user = server));
    edge_websocket_options sockets =
        *EDGE_WEBSOCKET(.on_open = open_socket, .on_message = hear, .on_stopping = part_from_socket,
                        .on_close = note_close, .user = server, .deflate = EDGE_ON,
                        .message_bytes = 200000);
    edge_scope *subscribe = location(server, "/subscribe");
    edge_serve_websocket(subscribe, &sockets);
    sockets.on_stall = note_stalled_socket;
    edge_serve_websocket(location(server, "/watched"), &sockets);
    edge_handle(subscribe, EDGE_HANDLER(.on_request = open_events, .on_stopping = part_from_events,
                                        .on_stall = note_stalled_events, .on_end = note_end));
    edge_serve_webtransport(subscribe,
                            EDGE_WEBTRANSPORT(.on_open = open_session, .on_close = note_session_end,
                                              .on_stopping = part_from_session,
                                              .on_stall = note_stalled_session, .user = server));
}
