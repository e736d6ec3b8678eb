/* quic_port.h for a build without HTTP/3, whose configurations have no QUIC listener. */
#include "runtime/quic_port.h"

struct quic_hub *quic_hub_new(const struct memory *memory, struct io *io) {
    (void)memory, (void)io;
    return NULL;
}

void quic_hub_free(struct quic_hub *hub) {
    (void)hub;
}

bool quic_port_open(struct port *port) {
    (void)port;
    return false;
}

void quic_port_start(struct port *port) {
    (void)port;
}

void quic_port_close(struct port *port) {
    (void)port;
}
