/* A proxy that turns gzip on and leaves the rest at the API's defaults: LISTEN UPSTREAM_URL. */
#include <edge/edge.h>

#include <signal.h>

static edge_server *server; /* NOLINT(cppcoreguidelines-avoid-non-const-global-variables) */

static void stop(int signal_number) {
    (void)signal_number;
    edge_stop(server); /* NOLINT(bugprone-signal-handler,cert-sig30-c): it is made for this. */
}

int main(int count, char **arguments) {
    if (count != 3)
        return 2;
    server = edge_server_new(NULL);
    signal(SIGINT, stop);
    signal(SIGTERM, stop);
    edge_listen(server, EDGE_LISTEN(.address = arguments[1]));
    edge_location_add(server, EDGE_LOCATION(.prefix = "/", .proxy_pass = arguments[2]));
    edge_set_compression(edge_server_scope(server), EDGE_COMPRESSION(.gzip = EDGE_ON));
    int status = edge_run(server);
    edge_server_free(server);
    return status < 0;
}
