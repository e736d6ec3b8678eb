/* Checking UTF-8 (RFC 3629) that may come in pieces. */
#pragma once

#include "base/text.h"

/* Zeroed, it is between characters. */
struct utf8_check {
    uint8_t missing;     /* Bytes of the current character. */
    uint8_t least, most; /* What the next of them may be. */
};

/* False as soon as no continuation could make the text valid. */
MUST_USE bool utf8_feed(struct utf8_check *check, struct text bytes);
bool utf8_is_valid(struct text bytes);
