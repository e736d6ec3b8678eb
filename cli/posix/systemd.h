/* Taking sockets from systemd, and reporting to it. Without systemd, these do nothing. */
#pragma once

#include <edge/edge.h>
#include <stdbool.h>

/* Call this before any fork, since the sockets are addressed to one process. */
void systemd_take_sockets(void);
/* In an upgrade the sockets stay open, at the same numbers, for the new process. */
long systemd_socket_count(void);
void systemd_inherit_sockets(long count);
void systemd_offer_sockets(edge_server *server);
bool systemd_has_socket_at(const char *path);

/* A descriptor for systemd_notify(), or -1. */
int systemd_connect(void);
/* `state` is such as "READY=1". */
void systemd_notify(int manager, const char *state);
