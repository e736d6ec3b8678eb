/* The inside of a context, and the steps that set one up. */
#pragma once

#include "proto/tls/digest.h"
#include "proto/tls/library.h"
#include "proto/tls/ticket_keys.h"
#include "proto/tls/tls.h"

#include <stdatomic.h>

struct tls_context {
    const struct memory *memory;
    atomic_size_t references;
    WOLFSSL_CTX *library; /* NULL in a context that rejects every handshake. */

    /* A server's. */
    struct tls_slot *slot; /* May be NULL. */
    bool session_tickets;
    uint64_t session_lifetime;
    struct ticket_key *shared_keys;
    size_t shared_key_count;
    bool asks_for_certificate;
    char policy[SHA256_SIZE]; /* A digest of what that must satisfy. */

    /* A client's. */
    bool verify;
    unsigned protocols;
};

/* Takes a reference, which tls_context_free gives back. Accepts NULL. */
struct tls_context *context_retain(const struct tls_context *context);

/* `list` is for TLS 1.2, in OpenSSL's syntax, or NULL. */
MUST_USE bool ciphers_configure(WOLFSSL_CTX *library, unsigned versions, const char *list,
                                struct problem *problem);

MUST_USE bool groups_configure(WOLFSSL_CTX *library, unsigned versions, const char *list,
                               struct problem *problem);

/* Loads a certificate chain and its key, and checks that they belong together. */
MUST_USE bool credentials_load_identity(WOLFSSL_CTX *library, const struct tls_pem *certificate,
                                        const struct tls_pem *key, struct problem *problem);

/* Makes the peer prove itself to these CAs, or to the system's if they are absent. */
MUST_USE bool credentials_require_peer(WOLFSSL_CTX *library, const struct tls_pem *authorities,
                                       struct problem *problem);
/* Does nothing if the options name no CAs for clients. */
MUST_USE bool client_certificates_configure(struct tls_context *context,
                                            const struct tls_server_options *options,
                                            struct problem *problem);
