/* Reading Cache-Control (RFC 9111, 5.2), CDN-Cache-Control (RFC 9213), Age, dates and tags. */
#pragma once

#include "http/conditional.h"

enum {
    CONTROL_NO_STORE = 1 << 0,
    CONTROL_NO_CACHE = 1 << 1,
    CONTROL_PRIVATE = 1 << 2,
    CONTROL_PUBLIC = 1 << 3,
    CONTROL_MUST_REVALIDATE = 1 << 4,
    CONTROL_PROXY_REVALIDATE = 1 << 5,
    CONTROL_MUST_UNDERSTAND = 1 << 6,
    CONTROL_ONLY_IF_CACHED = 1 << 7,
};

enum control_duration {
    MAX_AGE,
    S_MAXAGE,
    STALE_WHILE_REVALIDATE,
    STALE_IF_ERROR,
    MAX_STALE,
    MIN_FRESH,
    CONTROL_DURATIONS
};

#define SECONDS_ABSENT INT64_C(-1)
/* What any greater number of seconds is read as (RFC 9111, 1.2.2). */
#define MOST_SECONDS INT64_C(2147483648)

struct cache_control {
    unsigned flags;
    int64_t seconds[CONTROL_DURATIONS];
};

struct cache_control cache_control_none(void);
/*
 * Reads every Cache-Control line. Whatever is in doubt gets its strictest reading: a duration that
 * is not valid, or is given twice over, is zero, and `private="field"` counts as `private`.
 */
struct cache_control cache_control_read(const struct fields *fields);
/* False if there is no CDN-Cache-Control, or it is empty or not a valid dictionary. */
MUST_USE bool targeted_control_read(const struct fields *fields, struct cache_control *control);

/* The first field of that name, or absent. */
struct text fields_find(const struct fields *fields, struct text name);
/* Zero if Age is missing or not valid. */
int64_t age_read(const struct fields *fields);
/* Like http_date_parse(), but in any case (RFC 9111, 4.2). */
MUST_USE bool date_read(struct text text, int64_t *seconds);

/* Whether the field is Surrogate-Key or Cache-Tag. */
bool field_has_tags(const struct field *field);
/* Takes the next of a list's tags, which blanks or commas set apart. Empty after the last. */
struct text tags_next(struct text *list);

/* Reads the Content-Range of a 206, which must state the whole size. */
MUST_USE bool content_range_read(struct text value, struct byte_range *range, uint64_t *size);
