/* Base64 with the standard alphabet (RFC 4648, section 4). */
#pragma once

#include "base/buffer.h"

void base64_encode(struct text bytes, struct buffer *out);
/* The padding may be left out. False for anything else that is amiss, or if `out` fails. */
MUST_USE bool base64_decode(struct text text, struct buffer *out);
