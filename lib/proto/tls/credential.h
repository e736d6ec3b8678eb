/* One of our own certificates, with its chain and its key. It never changes. */
#pragma once

#include "base/problem.h"
#include "proto/tls/pem.h"
#include "proto/tls/x509/x509.h"

#include <stdatomic.h>

struct credential {
    const struct memory *memory;
    atomic_size_t references;
    struct x509 leaf;
    struct text chain; /* The DER of the leaf, then of the others. */
    struct text key;
    struct provider_credential *provided; /* The provider's own form of both, or NULL. */
    size_t size;
    char storage[];
};

struct credential_source {
    const struct tls_pem *certificate;
    const struct tls_pem *key;
    struct text passwords; /* Passwords to try on an encrypted key, one on each line. */
    unsigned strength;     /* The least that the key must have, in bits of security. */
};

/* Checks that the key is the leaf's. Dates, names and the chain are left for the peer to judge. */
MUST_USE struct credential *credential_new(const struct memory *memory,
                                           const struct credential_source *source,
                                           struct problem *problem);
/* Accepts NULL. */
void credential_release(struct credential *credential);
