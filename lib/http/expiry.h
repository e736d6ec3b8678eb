/* How long a response may be cached, from the words that a configuration has for that. */
#pragma once

#include "base/text.h"

enum expiry_kind {
    EXPIRY_OFF,
    EXPIRY_EPOCH,
    EXPIRY_MAX,
    EXPIRY_AFTER_NOW,
    EXPIRY_AFTER_MODIFIED,
    EXPIRY_DAILY
};

struct expiry {
    enum expiry_kind kind;
    int64_t seconds;
};

MUST_USE bool expiry_parse(struct text written, bool from_modified, struct expiry *expiry);

struct freshness {
    int64_t expires; /* In seconds since 1970. */
    int64_t max_age; /* Negative for a response that has to be validated. */
};

/* For any kind but EXPIRY_OFF. */
struct freshness expiry_apply(struct expiry expiry, int64_t now, int64_t modified);
