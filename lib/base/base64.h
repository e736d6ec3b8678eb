/* Base64, with the standard alphabet or the one for URLs (RFC 4648, sections 4 and 5). */
#pragma once

#include "base/buffer.h"

void base64_encode(struct text bytes, struct buffer *out);
/* The padding may be left out. False for anything else that is amiss, or if `out` fails. */
MUST_USE bool base64_decode(struct text text, struct buffer *out);

/* Without padding. */
void base64url_encode(struct text bytes, struct buffer *out);
MUST_USE bool base64url_decode(struct text text, struct buffer *out);
/* Whether it is one or more of that alphabet's characters. */
bool base64url_is_valid(struct text text);
