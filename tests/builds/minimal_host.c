/* A host for the minimal preset, with a rewrite and a fixed reply. Its argument is an address. */
#include <edge/edge.h>

#include <stdio.h>

int main(int count, char **arguments) {
    if (count != 2)
        return 2;
    edge_server *server = edge_server_new(NULL);
    edge_listen(server, EDGE_LISTEN(.address = arguments[1]));
    edge_rewrite_add(edge_default_site(server),
                     EDGE_REWRITE(.regex = "^/old/(.*)", .replacement = "/new/$1"));
    edge_return(edge_location_add(server, EDGE_LOCATION(.prefix = "/new/")),
                EDGE_RETURN(.status = 200, .body = "$uri"));
    int status = edge_run(server);
    if (status < 0)
        fprintf(stderr, "%s\n", edge_server_error(server));
    edge_server_free(server);
    return status < 0;
}
