/* h3_client.h for a build without HTTP/3, whose configurations have no such upstream. */
#include "upstream/h3_client.h"

struct h3_client *h3_client_open(const struct h3_client_options *options, int *error) {
    (void)options;
    *error = -EPROTONOSUPPORT;
    return NULL;
}

void h3_client_leave(struct h3_client *client) {
    (void)client;
}
