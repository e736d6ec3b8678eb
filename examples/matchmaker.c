/* Routing by hook: /rooms/N/... goes to the Nth game server, and each visit is recorded. */
#include <edge/edge.h>

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

struct rooms {
    char **addresses;
    unsigned long count;
};

static edge_server *server;

static void stop(int signal_number) {
    (void)signal_number;
    edge_stop(server); /* NOLINT: it is safe in a signal handler. */
}

/* To ask a database first, retain the request, and make these calls when the answer comes. */
static void choose_room(void *user, edge_request *request) {
    const struct rooms *rooms = user;
    const char *number = edge_request_variable(request, "room");
    unsigned long room = strtoul(number, NULL, 10);
    if (room >= rooms->count) {
        edge_respond(request, EDGE_RESPONSE(.status = 404, .text = "There is no such room.\n"));
        return;
    }
    edge_request_set_upstream(request, rooms->addresses[room]);
    edge_request_set_header(request, "X-Room", number);
    edge_request_proceed(request);
}

static void record(void *user, edge_request *request) {
    fprintf(user, "room %s: %d after %s s\n", edge_request_variable(request, "room"),
            edge_response_status(request), edge_request_variable(request, "request_time"));
}

int main(int count, char **arguments) {
    if (count < 3) {
        fputs("usage: matchmaker ADDRESS GAME_SERVER_ADDRESS...\n", stderr);
        return 2;
    }
    struct rooms rooms = {arguments + 2, (unsigned long)count - 2};
    server = edge_server_new(NULL);
    edge_listen(server, EDGE_LISTEN(.address = arguments[1]));
    edge_upstream_add(server, EDGE_UPSTREAM(.name = "games", .servers = EDGE_LIST(arguments[2])));
    edge_scope *location = edge_location_add(
        server, EDGE_LOCATION(.regex = "^/rooms/(?<room>[0-9]+)/", .proxy_pass = "http://games"));
    edge_hook_add(location, EDGE_HOOK(.on_request = choose_room, .user = &rooms));
    edge_hook_add(location,
                  EDGE_HOOK(.stage = EDGE_HOOK_FINISH, .on_request = record, .user = stderr));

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
