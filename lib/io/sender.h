/*
 * Sending datagrams to one UDP or Unix address, outside any loop and from any thread. The socket
 * isn't connected, so it outlives a restart of the receiver. Failures are negated errno values.
 */
#pragma once

#include "base/address.h"

MUST_USE int sender_open(const struct endpoint *endpoint);
/* With `may_wait`, a receiver that has no room gets a tenth of a second to make some. */
MUST_USE int sender_send(int socket, const struct endpoint *endpoint, struct text bytes,
                         bool may_wait);
void sender_close(int socket);
