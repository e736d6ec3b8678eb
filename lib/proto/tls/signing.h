/* P-256 keys, and what ACME has them sign. Keys are in DER. */
#pragma once

#include "base/buffer.h"
#include "proto/tls/digest.h"

enum {
    P256_SIZE = 32
};

/* The key is written in PKCS #8. */
MUST_USE bool signing_make_key(struct buffer *key);
/* The public point's x and y. It fails for any other kind of key. */
MUST_USE bool signing_public_point(struct text key, char point[2 * P256_SIZE]);
/* ECDSA over SHA-256, as r and s. */
MUST_USE bool signing_sign(struct text key, struct text message, char signature[2 * P256_SIZE]);
