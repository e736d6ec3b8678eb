/* A user file, of any kind of entry. It loads, or is refused with a reason. */
#include "fuzz.h"

#include <edge/edge.h>

void fuzz(struct text input) {
    edge_server *server = edge_server_new(NULL);
    edge_listen(server, EDGE_LISTEN(.address = "127.0.0.1:80"));
    edge_file_add(server, EDGE_FILE(.path = "memory:/users", .bytes = input.data,
                                    .length = (int64_t)input.length, .lent = EDGE_ON));
    edge_set_users(edge_default_site(server), EDGE_USERS(.file = "memory:/users"));
    edge_basic_auth(edge_default_site(server), EDGE_BASIC_AUTH());
    int status = edge_check(server, NULL, NULL);
    const char *reason = edge_server_error(server);
    INSIST(status == EDGE_OK ||
           (status == EDGE_ERROR_INVALID && reason[0] && !strchr(reason, '\n')));
    edge_server_free(server);
}
