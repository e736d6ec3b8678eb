/* Makes keys and certificates for tests. */
#pragma once

#include "proto/tls/tls.h"

enum key_type {
    WITH_P256,
    WITH_P384,
    WITH_P521,
    WITH_ED25519,
    WITH_RSA,
};

struct identity {
    enum key_type type;
    char chain[8192]; /* PEM: its own certificate, then those of its issuers but the root. */
    char key[4096];
    bool is_root;
    unsigned char certificate_der[2048];
    int certificate_der_length;
    unsigned char key_der[2048];
    int key_der_length;
};

struct identity_options {
    enum key_type type;
    const char *common_name;
    const char *host; /* The alternative names. */
    const char *address;
    const char *usage;             /* Extended key usage, as in "clientAuth". */
    const struct identity *issuer; /* NULL: it signs itself. */
    bool authority;
    bool expired;
};

void identity_make(struct identity *identity, const struct identity_options *options);
#define MAKE_IDENTITY(identity, ...) \
    identity_make(identity, &(struct identity_options){__VA_ARGS__})

struct tls_pem identity_chain(const struct identity *identity);
struct tls_pem identity_key(const struct identity *identity);

/* It has a new self-signed certificate for the host. NULL on failure. */
struct tls_context *server_context_for(const char *host);
