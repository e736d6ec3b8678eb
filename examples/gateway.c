/*
 * A site over HTTP and HTTPS: files from a directory, and an application under /api/.
 * Ctrl-C lets the requests under way finish.
 */
#include <edge/edge.h>

#include <signal.h>
#include <stdio.h>

static edge_server *server;

static void stop(int signal_number) {
    (void)signal_number;
    edge_stop(server); /* NOLINT: it is safe in a signal handler. */
}

static void print_log(void *user, const edge_log_record *record) {
    fprintf(user, "%s\n", record->message);
}

int main(int count, char **arguments) {
    if (count != 7) {
        fputs("usage: gateway HTTP_ADDRESS HTTPS_ADDRESS CERTIFICATE KEY DIRECTORY APP_URL\n",
              stderr);
        return 2;
    }
    server = edge_server_new(EDGE_SERVER(.workers = 2, .log = print_log, .log_user = stderr));
    edge_listen(server, EDGE_LISTEN(.address = arguments[1]));
    edge_listen(server, EDGE_LISTEN(.address = arguments[2], .tls = EDGE_ON));

    edge_scope *site = edge_site_add(
        server, EDGE_SITE(.certificate = arguments[3], .key = arguments[4], .root = arguments[5]));
    edge_location_add(server, EDGE_LOCATION(.parent = site, .exact = "/health", .body = "ok\n"));
    edge_scope *api = edge_location_add(
        server, EDGE_LOCATION(.parent = site, .prefix = "/api/", .proxy_pass = arguments[6]));
    edge_set_limits(api, EDGE_LIMITS(.body_bytes = EDGE_OFF));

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
