/* Serves ./public, and passes /api/ to an application on port 3000. */
#include <edge/edge.h>
#include <stdio.h>

int main(void) {
    edge_server *server = edge_server_new(NULL);
    edge_listen(server, EDGE_LISTEN(.address = "127.0.0.1:8080"));
    edge_location_add(server, EDGE_LOCATION(.prefix = "/", .root = "public"));
    edge_location_add(server,
                      EDGE_LOCATION(.prefix = "/api/", .proxy_pass = "http://127.0.0.1:3000"));

    int status = edge_run(server);
    if (status < 0)
        fprintf(stderr, "%s\n", edge_server_error(server));
    edge_server_free(server);
    return status < 0;
}
