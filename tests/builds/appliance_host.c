/* A host that uses each part of the appliance preset. Arguments: address, certificate, key. */
#include <edge/edge.h>

#include <signal.h>
#include <stdio.h>

static edge_server *server;

static void stop(int signal_number) {
    (void)signal_number;
    edge_stop(server); /* NOLINT: it is safe in a signal handler. */
}

static void name_port(void *user, edge_request *request) {
    (void)user;
    edge_respond(request, EDGE_RESPONSE(.text = edge_request_param(request, "id")));
}

static void echo(void *user, edge_websocket *socket, const edge_message *message) {
    (void)user;
    edge_websocket_send(socket, message);
}

int main(int count, char **arguments) {
    if (count != 4)
        return 2;
    server = edge_server_new(NULL);
    edge_listen(server, EDGE_LISTEN(.address = arguments[1], .tls = EDGE_ON));
    edge_set_tls(edge_server_scope(server),
                 EDGE_TLS(.certificate = arguments[2], .key = arguments[3]));
    edge_location_add(server, EDGE_LOCATION(.prefix = "/", .root = "public"));
    edge_route(edge_default_site(server), "GET", "/ports/:id",
               EDGE_HANDLER(.on_request = name_port));
    edge_serve_websocket(edge_location_add(server, EDGE_LOCATION(.prefix = "/echo")),
                         EDGE_WEBSOCKET(.on_message = echo));
    signal(SIGTERM, stop);
    int status = edge_run(server);
    signal(SIGTERM, SIG_IGN);
    if (status < 0)
        fprintf(stderr, "%s\n", edge_server_error(server));
    edge_server_free(server);
    return status < 0;
}
