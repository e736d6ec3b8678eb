/* What variables say about a certificate. The output is printable ASCII, but for PEM's breaks. */
#pragma once

#include "base/buffer.h"

enum certificate_part {
    CERTIFICATE_SUBJECT, /* Names are as in RFC 4514. */
    CERTIFICATE_ISSUER,
    CERTIFICATE_SERIAL,      /* In upper-case hexadecimal. */
    CERTIFICATE_FINGERPRINT, /* SHA-1, in lower-case hexadecimal. */
    CERTIFICATE_ESCAPED_PEM, /* Percent-encoded. */
    CERTIFICATE_PEM,
    CERTIFICATE_ONE_LINE_PEM,   /* With a tab between its lines, so that a header can hold it. */
    CERTIFICATE_LEGACY_SUBJECT, /* As in "/O=Example/CN=ann". */
    CERTIFICATE_LEGACY_ISSUER,
};

/* Fails `out` if the DER can't be read. */
void certificate_write(struct text der, enum certificate_part part, struct buffer *out);
/* In seconds since 1970. False if the DER can't be read. */
MUST_USE bool certificate_validity(struct text der, int64_t *start, int64_t *end);
/* The same as certificate_write() for the contents of a name's SEQUENCE. */
void distinguished_name_write(struct text name, struct buffer *out);
