/* Which connections are let in: the caps for a worker and for an address, and trusted relays. */
#pragma once

#include "runtime/worker.h"

struct capacity admission_fit(const struct snapshot *snapshot, size_t workers);
/* Logs the caps that came out lower than the configuration's. */
void admission_announce(const struct log *log, const struct snapshot *snapshot,
                        struct capacity capacity);

bool admission_is_trusted(const struct port *port, const struct address *address);

enum admission {
    ADMISSION_UNCOUNTED,
    ADMISSION_COUNTED, /* admission_uncount() is owed. */
    ADMISSION_REFUSED,
};

/* Counts a connection against its client's address, which must be known not to be forged. */
MUST_USE enum admission admission_count(const struct port *port, const struct address *client);
void admission_uncount(const struct port *port, const struct address *client);
