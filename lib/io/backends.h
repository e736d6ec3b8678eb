/* The two backends on the system's sockets, which differ in who waits for events. */
#pragma once

#include "io/io.h"

#include <edge/running.h>

/* The default, which waits with libev, or on Windows with an I/O completion port. */
extern const struct io_factory system_factory;

/* Leaves all waiting to the host's own event loop. */
MUST_USE struct io *host_backend_new(const struct memory *memory, const edge_loop_options *host);
/* Passes on the events that the host has seen. A negative descriptor means the host's timer. */
void host_backend_report(struct io *io, int descriptor, unsigned events);
/* Tells the host when to call next: zero for at once, or NEVER. */
void host_backend_set_deadline(struct io *io, uint64_t deadline);
