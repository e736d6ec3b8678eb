/* Where a server's session finds the ticket keys and the cache that let its client resume. */
#pragma once

#include "proto/tls/resumption/session_cache.h"
#include "proto/tls/session.h"

struct tls_resumption {
    struct ticket_keys *ticket_keys;
    struct session_caches caches;
};

bool resumption_has_tickets(const struct tls_session *session);
/* These two copy out a ticket key, which the caller must wipe. They need tickets to be possible. */
MUST_USE bool resumption_sealing_key(struct tls_session *session, struct ticket_key *key);
MUST_USE bool resumption_opening_key(const struct tls_session *session, const uint8_t *name,
                                     struct ticket_key *key);

/* Whether a session that `count` resumptions have led to may be resumed again. */
MUST_USE bool resumption_continue_chain(struct tls_session *session, uint8_t count);

enum {
    /* An entry is the count of resumptions, then the provider's few hundred bytes. */
    CACHE_ENTRY_SIZE = 1024,
    LONGEST_CACHED_STATE = CACHE_ENTRY_SIZE - 1
};

bool resumption_has_cache(const struct tls_session *session);
/* Caches a provider's state under a session's ID, unless the client has that state in a ticket. */
void resumption_store(struct tls_session *session, struct text id, struct text state);
/* The state for an ID, or absent. It lies in `storage`, which the caller must wipe. */
struct text resumption_load(struct tls_session *session, struct text id,
                            char storage[CACHE_ENTRY_SIZE]);
