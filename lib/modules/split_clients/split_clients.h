/* Variables that divide clients into groups by a hash. */
#pragma once

#include "config/draft.h"

extern const struct schema split_schema;

enum {
    /* Shares count in hundredths of a percent. */
    WHOLE_SHARE = 10000
};

/* Reads "12.5%", or "*", which gives zero. */
MUST_USE bool split_parse_share(struct text text, uint64_t *share);
