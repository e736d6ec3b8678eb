/* Calls that may wait for a disk or a name server. They are for loading, never for a worker. */
#pragma once

#include "base/address.h"
#include "base/problem.h"

/* Appends a whole file, failing if it doesn't fit. Returns zero or a negated errno value. */
MUST_USE int blocking_read_file(const char *path, struct buffer *contents);

/* Fills in up to `capacity` distinct addresses, without ports, and returns how many. */
MUST_USE size_t blocking_resolve(const char *name, struct address *addresses, size_t capacity,
                                 struct problem *problem);
