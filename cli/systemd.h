/* A service manager's sockets, and telling it how things stand. Without one, these do nothing. */
#pragma once

#include <edge/edge.h>

void systemd_offer_sockets(edge_server *server);

/* A descriptor for systemd_notify(), made before root is given up; or -1. */
int systemd_connect(void);
/* `state` is such as "READY=1". */
void systemd_notify(int manager, const char *state);
