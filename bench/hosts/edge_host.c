/*
 * A host on libedge, which takes a port. It answers requests from a callback, and sends each
 * message that comes on a WebSocket at /play to all of them. Its two peers here do the same.
 */
#include <edge/edge.h>

#include <stdio.h>

static void greet(void *user, edge_request *request) {
    (void)user;
    edge_respond(request, EDGE_RESPONSE(.type = "text/plain", .text = "Hello, world!"));
}

static void join(void *server, edge_websocket *socket, edge_request *request) {
    (void)server, (void)request;
    edge_websocket_subscribe(socket, "all");
}

static void broadcast(void *server, edge_websocket *socket, const edge_message *message) {
    (void)socket;
    edge_publish(server, "all", message);
}

int main(int count, char **arguments) {
    if (count != 2)
        return 2;
    char address[32];
    snprintf(address, sizeof address, "127.0.0.1:%s", arguments[1]);
    edge_server *server = edge_server_new(NULL);
    edge_listen(server, EDGE_LISTEN(.address = address));
    edge_set_limits(edge_server_scope(server), EDGE_LIMITS(.requests_per_connection = EDGE_OFF));
    edge_location_add(server, EDGE_LOCATION(.prefix = "/", .handler = greet));
    edge_serve_websocket(edge_location_add(server, EDGE_LOCATION(.exact = "/play")),
                         EDGE_WEBSOCKET(.on_open = join, .on_message = broadcast, .user = server));
    int status = edge_run(server);
    fprintf(stderr, "%s\n", edge_server_error(server));
    edge_server_free(server);
    return status < 0;
}
