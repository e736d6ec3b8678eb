/* PEM blocks (RFC 7468). */
#pragma once

#include "base/buffer.h"

#define PEM_CERTIFICATE TEXT("CERTIFICATE")
#define PEM_PRIVATE_KEY TEXT("PRIVATE KEY")

/*
 * Appends the bytes of the next block whose label ends in `label`, and leaves `rest` after it.
 * False if there is none; one that is broken fails `der` too.
 */
MUST_USE bool pem_take(struct text *rest, struct text label, struct buffer *der);
void pem_write(struct text label, struct text der, struct buffer *out);
