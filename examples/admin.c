/*
 * An appliance's admin page, with no file system: the page and its users are in memory, one route
 * is answered here, and the rest of the API is another process's. Log in as admin, "change me".
 */
#include <edge/edge.h>

#include <signal.h>
#include <stdio.h>

static const char page[] = "<!doctype html><title>Router</title><h1>Router</h1>\n"
                           "<a href=/whoami>Who am I?</a> <a href=/api/status>Status</a>\n";
/* As `htpasswd -B` writes it. A real appliance keeps one of its own with its settings. */
static const char users[] = "admin:$2b$08$2L8NOWdWxG9X2zu0/qT1DePbGmBkpfmmbZI8skgpQHVLUsjvhzzm2\n";

static edge_server *server;

static void stop(int signal_number) {
    (void)signal_number;
    edge_stop(server); /* NOLINT: it is safe in a signal handler. */
}

static void whoami(void *user, edge_request *request) {
    (void)user;
    edge_respond(request, EDGE_RESPONSE(.text = edge_request_variable(request, "remote_user")));
}

int main(int count, char **arguments) {
    if (count != 3) {
        fputs("usage: admin ADDRESS API_URL\n", stderr);
        return 2;
    }
    server = edge_server_new(NULL);
    edge_listen(server, EDGE_LISTEN(.address = arguments[1]));
    edge_file_add(server,
                  EDGE_FILE(.path = "memory:/www/index.html", .text = page, .lent = EDGE_ON));
    edge_file_add(server, EDGE_FILE(.path = "memory:/users", .text = users));

    edge_scope *site = edge_default_site(server);
    edge_set_users(site, EDGE_USERS(.file = "memory:/users"));
    edge_basic_auth(site, EDGE_BASIC_AUTH(.realm = "Router"));
    edge_location_add(server, EDGE_LOCATION(.prefix = "/", .root = "memory:/www"));
    edge_location_add(server, EDGE_LOCATION(.exact = "/whoami", .handler = whoami));
    edge_location_add(server, EDGE_LOCATION(.prefix = "/api/", .proxy_pass = arguments[2]));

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
