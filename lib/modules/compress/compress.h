/* Compressing responses on the fly. */
#pragma once

#include "config/compiler.h"
#include "exchange/exchange.h"
#include "modules/compress/cache.h"
#include "modules/compress/encoders.h"

extern const struct schema compression_schema;

struct compression_rule {
    const char *const *types;
    int level;
    uint64_t min_bytes;
};

struct compression_settings {
    const edge_compression_options *options;
    struct codings codings; /* The codings that are made on the fly. */
    struct compression_rule rules[CODING_COUNT];
    VECTOR(const struct regex *) excluded_agents;
};

struct compress_worker {
    struct encoders encoders;
    struct compressed_cache cache;
};

static inline const struct compression_settings *compression_of(const struct exchange *exchange) {
    return exchange_module_settings(exchange, MODULE_COMPRESS);
}

/* Gives the response a coding and a body to match, if it should have one. */
action_function compress_filter;

/*
 * Wraps the exchange's response body, or returns NULL when memory is out. In either case it takes
 * over `encoder` and `entry`. `entry` may be NULL.
 */
MUST_USE struct body *encoded_body_new(struct exchange *exchange, struct encoder *encoder,
                                       struct cache_entry *entry);

/* For $gzip_ratio. */
void compress_write_ratio(const struct exchange *exchange, struct buffer *out);
