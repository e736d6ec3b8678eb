/* Variables that are looked up by IP address. */
#pragma once

#include "base/network.h"
#include "config/draft.h"

extern const struct schema geo_schema, geo_entry_schema;

/* An address's family and then its bytes, so that addresses compare with memcmp(). */
struct geo_key {
    uint8_t bytes[sizeof((struct network *)NULL)->prefix];
};

struct geo_range {
    struct geo_key first, last;
};

struct geo_key geo_key_of(struct address address);
/* An address, a network, or two addresses with a "-" between them. */
MUST_USE bool geo_parse_range(struct text text, struct geo_range *range);
