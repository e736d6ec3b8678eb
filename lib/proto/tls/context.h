/* The inside of a context, and the steps that set one up. */
#pragma once

#include "proto/tls/ciphers.h"
#include "proto/tls/credential.h"
#include "proto/tls/digest.h"
#include "proto/tls/resumption/ticket_keys.h"
#include "proto/tls/tls.h"
#include "proto/tls/x509/trust.h"

/* IANA's numbers for the groups for key exchange. */
enum group_code {
    GROUP_P256 = 23,
    GROUP_P384 = 24,
    GROUP_P521 = 25,
    GROUP_X25519 = 29,
    GROUP_X25519_MLKEM768 = 0x11ec
};

enum {
    MOST_GROUPS = 6
};

/* The groups for key exchange, best first. */
struct group_list {
    uint16_t codes[MOST_GROUPS];
    size_t count;
};

/* One of a context's certificates, and the provider's context that serves it. */
struct profile {
    struct credential *credential; /* NULL if there is none, or if a slot has it. */
    struct provider_context *provided;
};

struct tls_context {
    const struct memory *memory;
    atomic_size_t references;
    struct arena arena;
    /* The fastest kind of key is first. A context that rejects every handshake has none. */
    struct profile profiles[TLS_MOST_CERTIFICATES];
    size_t profile_count;
    bool is_server;
    unsigned versions;
    struct cipher_list ciphers;
    struct group_list groups;
    struct trust *trust; /* NULL if the peer's certificate is not asked for, or not verified. */

    /* Only a server has these. */
    struct tls_slot *slot; /* May be NULL. */
    bool client_cipher_order;
    struct text *named_protocols;
    uint8_t named_protocol_count;
    bool session_tickets;
    uint64_t session_lifetime;
    struct ticket_key *shared_keys;
    size_t shared_key_count;
    struct text cache_name;
    size_t cache_bytes;
    enum tls_client_check client_check;
    bool defers_client_check;
    size_t named_authorities; /* Clients are told of this many of the first CAs in `trust`. */
    char policy[SHA256_SIZE]; /* A digest of what a client's certificate must satisfy. */

    /* Only a client has these. */
    unsigned protocols;
    bool omits_name;
    const char **advised_verdicts; /* Each verdict's explanation with advice. May be NULL. */
};

/* `names` are joined by colons, here and in groups_write(). */
MUST_USE bool groups_select(struct group_list *list, unsigned versions, const char *names,
                            struct problem *problem);
void groups_write(const struct group_list *list, struct buffer *names);

/* Whether a server's handshake fails for a client that shows no certificate. */
bool context_requires_certificate(const struct tls_context *context);

enum {
    /* A request for a client's certificate must fit one record. */
    MOST_AUTHORITY_NAME_BYTES = 15 * 1024
};

/*
 * Gives `add` the contents of each CA's name that clients are told of. A client takes such a list
 * as complete, so if this fails then no name may be sent.
 */
MUST_USE bool context_list_authorities(const struct tls_context *context,
                                       bool (*add)(void *user, struct text name), void *user);

/* A reference to the slot's present credential, or NULL. `slot` may be NULL. */
MUST_USE struct credential *slot_take_credential(struct tls_slot *slot);
