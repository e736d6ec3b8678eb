/* Waking a thread that waits for descriptors. */
#pragma once

#include "base/compiler.h"

struct bell {
    int descriptors[2]; /* The first is readable while it rings. */
};

/* Zero or a negated errno value. */
MUST_USE int bell_open(struct bell *bell);
void bell_close(struct bell *bell);
/* Safe from any thread, and from a signal handler. */
void bell_ring(const struct bell *bell);
void bell_silence(const struct bell *bell);
