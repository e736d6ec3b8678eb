/*
 * A WebTransport server that sends back whatever it gets.
 * usage: echo ADDRESS CERTIFICATE KEY [WORKERS]
 */
#include "stream_echo.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

static edge_server *server;

static void greet(void *user, edge_webtransport *session, edge_request *request) {
    (void)user, (void)request;
    send_on_new_stream(session, "hello");
}

static void echo_datagram(void *user, edge_webtransport *session, const edge_message *datagram) {
    (void)user;
    edge_webtransport_send(session, datagram);
}

static void stop(int signal_number) {
    (void)signal_number;
    edge_stop(server); /* NOLINT: it is safe in a signal handler. */
}

int main(int count, char **arguments) {
    if (count < 4 || count > 5) {
        fprintf(stderr, "usage: echo ADDRESS CERTIFICATE KEY [WORKERS]\n");
        return 2;
    }
    server =
        edge_server_new(EDGE_SERVER(.workers = count == 5 ? strtol(arguments[4], NULL, 10) : 1));
    edge_listen(server, EDGE_LISTEN(.address = arguments[1], .quic = EDGE_ON));
    edge_set_tls(edge_server_scope(server),
                 EDGE_TLS(.certificate = arguments[2], .key = arguments[3]));
    serve_with_stream_echo(edge_location_add(server, EDGE_LOCATION(.prefix = "/")),
                           EDGE_WEBTRANSPORT(.on_open = greet, .on_datagram = echo_datagram));

    signal(SIGINT, stop);
    signal(SIGTERM, stop);
    int status = edge_run(server);
    signal(SIGINT, SIG_IGN);
    signal(SIGTERM, SIG_IGN);
    if (status < 0)
        fprintf(stderr, "%s\n", edge_server_error(server));
    edge_server_free(server);
    return status < 0;
}
