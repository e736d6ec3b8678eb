/*
 * Whether a response may be stored (RFC 9111, 3), how long it is fresh (4.2), and when it may be
 * used after that (4.2.4, and RFC 5861). Times are milliseconds, and moments are since 1970.
 */
#pragma once

#include "modules/cache/rules/control.h"

enum {
    IGNORES_CACHE_CONTROL = 1 << 0, /* And CDN-Cache-Control. */
    IGNORES_EXPIRES = 1 << 1,
    IGNORES_SET_COOKIE = 1 << 2,
    IGNORES_VARY = 1 << 3,
    IGNORES_ACCEL_EXPIRES = 1 << 4,
    IGNORES_ACCEL_BUFFERING = 1 << 5,
    IGNORES_ACCEL_REDIRECT = 1 << 6,
};

/* The bit for a header's name, or zero. */
unsigned ignored_header_bit(struct text name);

struct lifetime_rule {
    int status; /* Zero for any. */
    int64_t lifetime;
};

/* What the configuration says. */
struct storage_rules {
    unsigned ignored;
    VECTOR(struct lifetime_rule) lifetimes;
    int64_t heuristic_percent;
    bool revalidates;
    bool is_unbuffered;
    bool keys_by_credentials; /* Authorization is part of the key. */
};

/* A response as it came, and the request that it answers. */
struct received {
    const struct fields *request;
    const struct fields *fields;
    int status;
    bool is_slice; /* The cache itself asked for a range. */
    int64_t requested_at;
    int64_t received_at;
};

struct freshness {
    int64_t received_at;
    int64_t initial_age;
    int64_t lifetime;
    int64_t while_revalidating; /* How long after its lifetime it may be used for each reason. */
    int64_t if_error;
    bool forbids_stale; /* No setting and no request may have it used stale. */
    bool is_for_anyone; /* It may answer a request that has Authorization. */
};

/* Returns NULL and fills in `freshness`, or returns why the response can't be stored. */
MUST_USE const char *response_judge(const struct storage_rules *rules,
                                    const struct received *response, struct freshness *freshness);
/* Whether our own 502 or 504 may be stored, which takes a lifetime that names its status. */
MUST_USE bool failure_judge(const struct storage_rules *rules, int status, int64_t now,
                            struct freshness *freshness);
/* Whether a request allows any response to it to be stored. */
bool request_allows_storing(const struct fields *request);

int64_t freshness_age(const struct freshness *freshness, int64_t now);
/* Positive while the response is fresh. Otherwise it is minus how long it has been stale. */
int64_t freshness_left(const struct freshness *freshness, int64_t now);
/* Whether the response can be used as it is, given the directives that a request has (5.2.1). */
bool freshness_satisfies(const struct freshness *freshness, const struct cache_control *request,
                         int64_t now);

/* Who chose a response's status. */
enum status_source {
    FROM_UPSTREAM,
    FROM_FAILURE,
    FROM_INVALID_HEAD
};

/* `use_stale` is EDGE_STALE_* bits. */
bool stale_is_allowed_on_error(const struct freshness *freshness, int64_t now, int64_t use_stale,
                               int status, enum status_source source);
bool stale_is_allowed_while_revalidating(const struct freshness *freshness, int64_t now);
