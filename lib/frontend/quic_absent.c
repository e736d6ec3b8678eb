/* Stand-ins for a build without HTTP/3, whose configurations have no QUIC listener. */
#include "frontend/frontend.h"

struct quic_router *quic_router_new(const struct memory *memory, struct io *io) {
    (void)memory, (void)io;
    return NULL;
}

void quic_router_free(struct quic_router *router) {
    (void)router;
}

struct text quic_router_key(const struct quic_router *router) {
    (void)router;
    return TEXT("");
}

void quic_router_set_key(struct quic_router *router, struct text key) {
    (void)router, (void)key;
}

bool quic_receive_forwarded(struct quic_router *router, struct io *io, int socket) {
    (void)router;
    char dropped;
    return io->backend->read(io, socket, &dropped, 1) > 0;
}

const struct listener_ops quic_listener_ops = {0};
