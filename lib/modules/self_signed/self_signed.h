/* Self-signed certificates. */
#pragma once

#include "base/buffer.h"
#include "config/draft.h"

enum {
    MOST_CERTIFICATE_NAMES = 50
};

int self_signed_generate(edge_scope *scope, const edge_self_signed_options *options,
                         edge_certificate_info *info);

struct certificate_fields {
    const char *const *names; /* Host names and IP addresses. The first is the subject too. */
    int64_t start, end;       /* In seconds since 1970. */
    char serial[16];          /* Random. */
};

/* Writes a server's certificate in DER, signed by its own P-256 key. */
MUST_USE bool self_signed_write(const struct certificate_fields *fields, struct text key,
                                struct buffer *out);
