/* Writing certificates and requests for a P-256 key, in DER. */
#pragma once

#include "base/buffer.h"

struct certificate_fields {
    struct text names;       /* Host names and IP addresses, with a space between each two. */
    struct text common_name; /* It is cut to the length that X.509 allows. */
    int64_t start, end;      /* In seconds since 1970. */
    char serial[16];         /* Random. */
    struct text extension;   /* One more whole extension, or absent. */
};

/* Writes a server's certificate that is signed by its own key. */
MUST_USE bool x509_write_self_signed(const struct certificate_fields *fields, struct text key,
                                     struct buffer *out);
/* Writes a request of PKCS #10. `names` is as in a certificate's fields. */
MUST_USE bool x509_write_request(struct text names, struct text key, struct buffer *out);
