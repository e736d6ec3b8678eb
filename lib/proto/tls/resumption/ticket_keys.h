/* The keys that seal session tickets: the server's own, which rotate, and shared ones. */
#pragma once

#include "proto/tls/tls.h"

struct ticket_key {
    uint8_t name[16]; /* Each ticket carries the name of its key. */
    uint8_t secret[64];
};

MUST_USE struct ticket_keys *ticket_keys_new(const struct memory *memory);
/* Accepts NULL. */
void ticket_keys_free(struct ticket_keys *keys);

/* Reads the 48 or 80 bytes of a key file. */
MUST_USE bool ticket_key_import(struct ticket_key *key, struct text bytes);

/* Copies out the key to seal with, and keeps it for as long as the session's ticket lives. */
MUST_USE bool ticket_keys_current(struct ticket_keys *keys, struct tls_session *session,
                                  struct ticket_key *key);
/* Copies out the key of this name, if a ticket that it sealed can still be alive. */
MUST_USE bool ticket_keys_find(struct ticket_keys *keys, const uint8_t *name, uint64_t now,
                               struct ticket_key *key);

/* A key that other servers have too, and when it is used. */
struct adopted_ticket_key {
    struct ticket_key key;
    uint64_t seals_from, seals_until, opens_until;
};

/* While such a key seals, the server's own don't. Of two that could, the later adopted does. */
void ticket_keys_adopt(struct ticket_keys *keys, const struct adopted_ticket_key *adopted,
                       uint64_t now);

/*
 * The form in which keys go to a successor: for how long the last key still seals, and then each
 * key, oldest first, behind how long it still opens. Times are in nanoseconds, in eight bytes.
 */
MUST_USE bool ticket_keys_write(struct ticket_keys *keys, uint64_t now, struct buffer *out);
/* No other thread may be using the keys yet. */
void ticket_keys_read(struct ticket_keys *keys, uint64_t now, struct text bytes);
