/* Server overrides: what the host has changed about upstreams while running. They outlive reloads,
 * and a worker applies them to an upstream when it next uses that upstream. */
#pragma once

#include "base/list.h"
#include "base/table.h"
#include "io/thread.h"
#include "upstream/upstream.h"

enum membership {
    MEMBERSHIP_ACTIVE,
    MEMBERSHIP_DRAINED,
    MEMBERSHIP_REMOVED
};

struct server_override {
    struct link link;
    struct address address;
    enum membership membership;
    uint64_t serial; /* The version in which `options` was given; zero if it never was. */
    edge_upstream_server_options options;
    struct text upstream; /* The upstream's identity. */
    char storage[];
};

struct server_overrides {
    const struct memory *memory;
    _Atomic uint64_t version; /* Zero until the first change. */
    struct mutex lock;
    struct link entries;
    size_t count;
};

MUST_USE bool server_overrides_init(struct server_overrides *overrides,
                                    const struct memory *memory);
/* The overrides may also be all zeroes. */
void server_overrides_release(struct server_overrides *overrides);

#define NO_SUCH_SERVER "the upstream has no such server"

/* `options` is NULL unless the server joins, and has its defaults filled in. */
MUST_USE bool server_overrides_change(struct server_overrides *overrides,
                                      const struct upstream *upstream,
                                      const struct address *address, enum membership membership,
                                      const edge_upstream_server_options *options,
                                      struct problem *problem);
/* Drains or enables a server, and says whether that changed it. A removed server stays removed. */
bool server_overrides_set_drained(struct server_overrides *overrides,
                                  const struct upstream *upstream, const struct address *address,
                                  bool is_drained);
