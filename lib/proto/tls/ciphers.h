/* The cipher suites of TLS 1.2 that a list in OpenSSL's syntax selects. */
#pragma once

#include "base/buffer.h"
#include "base/problem.h"

enum {
    SUITE_COUNT = 20,
    MODERN_SUITE_COUNT = 3,
    /* OpenSSL's security level 2: RSA of 2048 bits, and no signatures over SHA-1. */
    USUAL_STRENGTH = 112,
};

struct suite {
    uint16_t code;
    const char *name;
    unsigned traits;
};

struct cipher_list {
    const struct suite *suites[SUITE_COUNT]; /* Best first. */
    size_t count;
    const struct suite *modern[MODERN_SUITE_COUNT]; /* For TLS 1.3. If there are none, all. */
    size_t modern_count;
    unsigned strength; /* The bits of security that @SECLEVEL asks of keys and signatures. */
};

/* `rules` is NULL for the default, which is ECDHE with AEAD. The result may be empty. */
MUST_USE bool ciphers_select(struct cipher_list *list, const char *rules, struct problem *problem);
/* Limits TLS 1.3 to those of the colon-separated `names` that we have. NULL changes nothing. */
MUST_USE bool ciphers_select_modern(struct cipher_list *list, const char *names,
                                    struct problem *problem);
/* NULL for a suite that we don't have. */
const char *suite_name(unsigned code);
/* Appends the suites' names for a set of enum tls_version, joined by colons. */
void ciphers_write(const struct cipher_list *list, unsigned versions, struct buffer *names);
bool suite_needs_rsa(const struct suite *suite);
