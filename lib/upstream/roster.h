/* What the host has changed about upstreams while running. Workers catch up as they use them. */
#pragma once

#include "base/list.h"
#include "base/table.h"
#include "config/upstream.h"
#include "io/thread.h"

enum standing {
    STANDING_JOINED,
    STANDING_DRAINED,
    STANDING_REMOVED
};

struct roster_entry {
    struct link link;
    struct address address;
    enum standing standing;
    uint64_t serial; /* Of the join that gave it `options`; zero if it has had none. */
    edge_upstream_server_options options;
    struct text upstream; /* Its identity. */
    char storage[];
};

struct roster {
    const struct memory *memory;
    _Atomic uint64_t version; /* Zero until the first change. */
    struct mutex lock;
    struct link entries;
    size_t count;
};

MUST_USE bool roster_init(struct roster *roster, const struct memory *memory);
/* A zeroed one may be released too. */
void roster_release(struct roster *roster);

/* `options` goes with STANDING_JOINED, and has its defaults filled in. */
MUST_USE bool roster_change(struct roster *roster, const struct upstream *upstream,
                            const struct address *address, enum standing standing,
                            const edge_upstream_server_options *options, struct problem *problem);
