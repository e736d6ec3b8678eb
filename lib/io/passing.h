/* Passing bytes and descriptors to another process. Failures are negated errno values. */
#pragma once

#include "base/text.h"

/* Returns a duplicate of a Unix stream socket. */
MUST_USE int passing_adopt(int socket);
/* Makes a pair of non-blocking datagram sockets, with as much room as a UDP socket has. */
MUST_USE int passing_open_datagrams(int ends[2]);
void passing_close(int descriptor);

/*
 * These block until all the bytes have gone or come, or until `deadline` on the monotonic clock. A
 * descriptor travels with the first byte, and a negative one stands for none.
 */
MUST_USE int passing_send(int socket, struct text bytes, int descriptor, uint64_t deadline);
/* The caller closes `*descriptor`, even after a failure. The stream's end is -EPIPE. */
MUST_USE int passing_receive(int socket, char *bytes, size_t length, int *descriptor,
                             uint64_t deadline);
