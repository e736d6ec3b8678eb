/*
 * Sessions that clients resume by an ID instead of a ticket. All workers share the caches, under a
 * lock that is brief. A full cache drops its oldest sessions.
 */
#pragma once

#include "base/list.h"
#include "proto/tls/digest.h"
#include "proto/tls/tls.h"

struct session_caches {
    const struct memory *memory;
    struct provider_lock *lock;
    struct link caches;
};

struct cache_key {
    struct text cache; /* The cache's name. */
    char digest[SHA256_SIZE];
};

MUST_USE bool session_caches_init(struct session_caches *caches, const struct memory *memory);
void session_caches_release(struct session_caches *caches);

/* Keeps a copy of `state` if there is memory for it, in a cache of at most `most_bytes`. */
void session_caches_put(struct session_caches *caches, const struct cache_key *key,
                        struct text state, size_t most_bytes, uint64_t now, uint64_t lifetime);
/* Appends the state, if there is one that has not expired. */
MUST_USE bool session_caches_get(struct session_caches *caches, const struct cache_key *key,
                                 uint64_t now, struct buffer *state);
