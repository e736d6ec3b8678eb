/* The locations of test_websockets.py. */
#include "host.h"

enum {
    FLOOD_MESSAGES = 2000,
    FLOOD_BYTES = 5000
};

static void greet(void *user, edge_websocket *socket, edge_request *request) {
    (void)user;
    char text[256];
    snprintf(text, sizeof text, "%s %s [%s]", edge_request_path(request),
             edge_request_variable(request, "arg_name"), edge_websocket_subprotocol(socket));
    edge_websocket_send(socket, EDGE_MESSAGE(.text = text));
}

/* The socket that "pause" has paused, for /resume. */
static edge_websocket *paused;

static void obey(void *user, edge_websocket *socket, const edge_message *message) {
    (void)user;
    const char *text = message->text ? message->text : "";
    if (strcmp(text, "close") == 0) {
        edge_websocket_send(socket, EDGE_MESSAGE(.text = "bye"));
        edge_websocket_close(socket, 4001, "as asked");
        SAY("after close %d", edge_websocket_send(socket, message));
    } else if (strcmp(text, "ping") == 0) {
        edge_websocket_ping(socket, EDGE_MESSAGE(.text = "are you there"));
    } else if (strcmp(text, "pause") == 0) {
        edge_websocket_pause(paused = edge_websocket_retain(socket));
        edge_websocket_send(socket, message);
    } else if (strcmp(text, "misuse") == 0) {
        char reason[125] = {0};
        memset(reason, 'a', sizeof reason - 1);
        SAY("long reason %d", edge_websocket_close(socket, EDGE_WEBSOCKET_NORMAL, reason));
        SAY("misuse %d %d %d", edge_websocket_send(socket, EDGE_MESSAGE(.text = "\xff")),
            edge_websocket_close(socket, EDGE_WEBSOCKET_LOST, NULL),
            edge_websocket_ping(socket, EDGE_MESSAGE(.bytes = (char[126]){0}, .length = 126)));
    } else {
        edge_websocket_send(socket, message);
    }
}

static void resume(void *user, edge_request *request) {
    (void)user;
    edge_websocket_send(paused, EDGE_MESSAGE(.text = "resuming"));
    edge_websocket_resume(paused);
    edge_websocket_release(paused);
    edge_respond(request, EDGE_RESPONSE(.status = 204));
}

static void tell_pong(void *user, edge_websocket *socket, const edge_message *message) {
    (void)user;
    edge_websocket_send(socket, message);
}

static void say_close(void *user, edge_websocket *socket, int code, const char *reason) {
    SAY("closed %s %d [%s]", (const char *)user, code, reason);
    free(edge_websocket_data(socket));
}

static void flood(void *user, edge_websocket *socket) {
    (void)user;
    for (int *sent = edge_websocket_data(socket); *sent < FLOOD_MESSAGES; ++*sent) {
        char *bytes = memset(malloc(FLOOD_BYTES), *sent % 251, FLOOD_BYTES);
        int status =
            edge_websocket_send(socket, EDGE_MESSAGE(.bytes = bytes, .length = FLOOD_BYTES,
                                                     .release = free, .release_user = bytes));
        if (status < 0) {
            free(bytes);
            return;
        }
    }
    edge_websocket_close(socket, EDGE_WEBSOCKET_NORMAL, NULL);
}

static void begin_flood(void *user, edge_websocket *socket, edge_request *request) {
    (void)request;
    int *sent = calloc(1, sizeof *sent);
    edge_websocket_set_data(socket, sent);
    flood(user, socket);
    SAY("queued %d", *sent);
}

void add_sockets(edge_server *server) {
    static char chat[] = "chat";
    static char quiet[] = "quiet";
    edge_serve_websocket(location(server, "/chat"),
                         EDGE_WEBSOCKET(.on_open = greet, .on_message = obey, .on_pong = tell_pong,
                                        .on_close = say_close, .user = chat,
                                        .subprotocols = EDGE_LIST("v2", "v1"),
                                        .allowed_origins = EDGE_LIST("https://friend.test"),
                                        .message_bytes = 200000));
    edge_serve_websocket(
        location(server, "/quiet"),
        EDGE_WEBSOCKET(.on_close = say_close, .user = quiet, .ping_interval_ms = 50));
    edge_serve_websocket(location(server, "/flood"),
                         EDGE_WEBSOCKET(.on_open = begin_flood, .on_writable = flood,
                                        .on_close = say_close, .user = chat, .queue_bytes = 50000));
    edge_location_add(server, EDGE_LOCATION(.exact = "/resume", .handler = resume));
    edge_scope *denied = location(server, "/chat/denied");
    edge_serve_websocket(denied, EDGE_WEBSOCKET(.on_open = greet));
    edge_ip_rule_add(denied, EDGE_IP_RULE(.deny = "all"));
}
