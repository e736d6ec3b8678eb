/* Encrypting what a fleet keeps secret from its store. Without TLS, every function fails. */
#pragma once

#include "base/buffer.h"
#include "proto/tls/digest.h"

enum {
    SEALING_OVERHEAD = 48,
    FINGERPRINT_SIZE = 8
};

/* What is derived from a fleet's secret and its name. */
struct sealing {
    char cipher_key[SHA256_SIZE], mac_key[SHA256_SIZE], quic_key[SHA256_SIZE];
    char fingerprint[SHA256_SIZE]; /* Its start is public, and tells secrets apart. */
};

MUST_USE bool sealing_init(struct sealing *sealing, struct text secret, struct text fleet_name);

/* These append to `out`. A box opens only under the label that it was sealed with. */
MUST_USE bool sealing_seal(const struct sealing *sealing, const struct memory *memory,
                           struct text label, struct text plain, struct buffer *out);
MUST_USE bool sealing_open(const struct sealing *sealing, const struct memory *memory,
                           struct text label, struct text box, struct buffer *out);
