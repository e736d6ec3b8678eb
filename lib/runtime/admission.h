/* Which connections are let in: the caps for a worker and for an address, and trusted relays. */
#pragma once

#include "runtime/worker.h"

/* The cap on a worker's connections, lowered to what the descriptors allow. */
size_t admission_fit(const struct shared *shared, const struct snapshot *snapshot, size_t workers);

bool admission_is_trusted(const struct port *port, const struct address *address);

/*
 * Counts a connection against its client's address, once that can't be a forged one, and again if
 * it may have changed. False means that the connection must be closed.
 */
MUST_USE bool admission_count(struct connection *connection, const struct address *client);
void admission_uncount(struct connection *connection);
