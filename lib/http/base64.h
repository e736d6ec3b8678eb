/* Base64, with the standard alphabet or the one for URLs (RFC 4648, sections 4 and 5). */
#pragma once

#include "base/buffer.h"

void base64_encode(struct text bytes, struct buffer *out);
/* The padding may be left out. Returns false for any other defect, or if `out` fails. */
MUST_USE bool base64_decode(struct text text, struct buffer *out);

/* Writes no padding. */
void base64url_encode(struct text bytes, struct buffer *out);
MUST_USE bool base64url_decode(struct text text, struct buffer *out);
/* Whether the text is one or more characters of the URL alphabet. */
bool base64url_is_valid(struct text text);
