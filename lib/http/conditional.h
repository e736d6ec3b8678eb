/* Conditional requests and byte ranges (RFC 9110, sections 13 and 14). */
#pragma once

#include "base/buffer.h"
#include "http/field.h"

/* Which dates in If-Modified-Since count as the resource's own. */
enum date_match {
    DATE_MATCH_EXACT, /* A resource that is rolled back to an older version is then sent again. */
    DATE_MATCH_OR_LATER,
    DATE_MATCH_NONE,
};

/* What tells one version of a resource from another. */
struct validators {
    struct text etag; /* A strong entity tag, with its quotes. */
    int64_t modified;
    enum date_match date_match;
};

/* For GET and HEAD: 200 to go ahead, 304 or 412. */
int preconditions_evaluate(const struct fields *request, const struct validators *current);

struct byte_range {
    uint64_t start, end; /* `end` is past the last byte. */
};

/* A request for more ranges gets the whole resource. Only an attack asks for that many. */
enum {
    MOST_RANGES = 16
};

struct byte_ranges {
    struct byte_range items[MOST_RANGES];
    size_t count;
};

/* Returns 206 and the ranges, which add up to at most `size`, or 416, or 200 for the whole. */
int ranges_evaluate(const struct fields *request, const struct validators *current, uint64_t size,
                    struct byte_ranges *ranges);

/* The value of Content-Range. A NULL range gives the form for a 416 response. */
void content_range_write(const struct byte_range *range, uint64_t size, struct buffer *out);
/* What precedes a range in multipart/byteranges. A NULL range gives the closing delimiter. */
void byteranges_write_lead(struct text boundary, struct text type, const struct byte_range *range,
                           uint64_t size, struct buffer *out);
