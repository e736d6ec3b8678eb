/* Which connections are let in: the caps for a worker and for an address, and trusted relays. */
#pragma once

#include "runtime/worker.h"

/* Sets each worker's caps on connections and cached files, within what the descriptors allow. */
void admission_fit(struct shared *shared, const struct snapshot *snapshot, size_t workers);
/* Logs the caps that came out lower than the configuration's. */
void admission_announce(const struct shared *shared, const struct snapshot *snapshot);

bool admission_is_trusted(const struct port *port, const struct address *address);

enum admission {
    ADMISSION_UNCOUNTED,
    ADMISSION_COUNTED, /* admission_uncount() is owed. */
    ADMISSION_REFUSED,
};

/* Counts a connection against its client's address, which must be known not to be forged. */
MUST_USE enum admission admission_count(const struct port *port, const struct address *client);
void admission_uncount(const struct port *port, const struct address *client);
