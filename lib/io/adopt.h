/* Sockets that someone else has bound. Failures are negated errno values. */
#pragma once

#include "io/io.h"

/* Whether it is bound to the endpoint, for datagrams or else listening. Any port passes for 0. */
bool socket_is_bound_to(int descriptor, const struct endpoint *endpoint, bool datagrams);
/* A duplicate, set up as a listener of our own would be. It writes back the port. */
MUST_USE int socket_adopt(int descriptor, struct address *address, bool datagrams,
                          enum fragmentation fragmentation);
void socket_set_backlog(int listener, int backlog);
