/*
 * A stored response's head, and the format of its file: the body, the head, and a footer.
 * docs/reference/caching.md describes the bytes.
 */
#pragma once

#include "base/buffer.h"
#include "modules/cache/rules/freshness.h"

struct record {
    struct freshness freshness;
    int status;
    bool is_own_page;         /* The upstream failed, and the status is ours. */
    int64_t intercept_errors; /* These three are what the gateway said of the response. */
    int64_t bytes_per_second;
    struct text charset;
    struct text reason;
    struct text key;
    struct text variant; /* What the cache adds to the key. */
    struct text url;     /* The host and the target, for purges. */
    struct text tags;    /* Each has a blank after it. */
    struct text vary;
    struct text selector;
    struct fields fields;
    uint32_t shown; /* By default clients get this many of the fields, and not the rest. */
};

#define LARGEST_RECORD (256 * KIB)

void record_write(const struct record *record, struct buffer *out);
/* How many fields the bytes claim to have, which is never more than they could hold. */
uint32_t record_count_fields(struct text bytes);
/* The record borrows the bytes, and `items`, which has room for that many fields. */
MUST_USE bool record_read(struct text bytes, struct field *items, struct record *record);

struct footer {
    uint64_t body_length;
    uint64_t body_checksum;
    uint64_t head_length;
    uint64_t checksum; /* Of the three numbers above and the head, for one file's name. */
    bool is_expired;   /* The file's last byte, which a soft purge sets in place. */
};

enum {
    FOOTER_BYTES = 40,
    /* A body's checksum is chained over pieces of this size. */
    CHUNK_BYTES = 64 << 10,
};

/* It finds damage, and is no defence against somebody who can write the file. */
uint64_t checksum(struct text bytes, uint64_t previous);
uint64_t footer_checksum(const struct footer *footer, struct text head, struct text name);
void footer_write(const struct footer *footer, struct buffer *out);
/* `bytes` are the end of a file. Fails unless the lengths add up to `file_size`. */
MUST_USE bool footer_read(struct text bytes, uint64_t file_size, struct footer *footer);
