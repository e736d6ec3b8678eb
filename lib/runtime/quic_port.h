/* Serves HTTP/3 on a UDP listener. */
#pragma once

#include "runtime/worker.h"

/* What lets a server's workers pass datagrams to each other. Freed after they have all ended. */
MUST_USE struct quic_hub *quic_hub_new(const struct memory *memory, struct io *io);
void quic_hub_free(struct quic_hub *hub);

/* Sets the port's `quic`, which needs closing even if this fails. */
MUST_USE bool quic_port_open(struct port *port);
/* From here on other workers pass it datagrams too. */
void quic_port_start(struct port *port);
/* Once its connections are gone. It leaves the sockets open. */
void quic_port_close(struct port *port);
