/* A record of all that has passed through a cache, by which each of its answers is judged. */
#pragma once

#include "../../server/fixture.h"

enum {
    URLS = 3,
    STEPS = 300,
    MOST_MESSAGES = 4 * STEPS,
};

/* Moments are counted in events, which put things in order, and in milliseconds. */
struct moment {
    int event;
    int64_t time;
};

struct request_record {
    struct peer peer;
    bool is_open;
    struct moment began;
    int64_t head_seen_at; /* Zero until then. */
    int url, variant;
    bool is_head, is_post, has_credentials, has_range;
    int condition;    /* The version that the client has, or zero. */
    bool met_failure; /* Its own upstream request ended in an error. */
};

enum {
    SAYS_PRIVATE = 1 << 0,
    SAYS_NO_STORE = 1 << 1,
    SETS_COOKIE = 1 << 2,
    SAYS_NO_CACHE = 1 << 3,
    SAYS_MUST_REVALIDATE = 1 << 4,
    SAYS_PUBLIC = 1 << 5,
    SAYS_COUNT = 6
};

/* One request at the origin, and its response. */
struct message {
    struct peer peer;
    bool is_open;
    int request;
    int condition;
    struct moment asked, answered;
    int status; /* Zero until it is answered. */
    int version;
    unsigned says;
    int max_age, age, while_revalidating, if_error;
    size_t sent;
    int cut_at; /* The event, or zero. */
};

struct purge_record {
    int event;
    unsigned urls; /* A bit for each. */
    bool is_soft;
};

struct model {
    uint64_t seed;
    struct moment now;
    bool ever_used_stale; /* Some configuration so far has had `use_stale`. */
    bool may_lack_memory;
    struct request_record requests[STEPS];
    struct message messages[MOST_MESSAGES];
    struct purge_record purges[MOST_MESSAGES];
    int request_count, message_count, purge_count;
};

/* How often each kind of answer came, over all seeds. */
struct tally {
    int forwarded, fresh, stale, revalidated, cut, failed;
};

/* A version has one body for each variant, and the odd URLs vary. */
static inline bool url_varies(int url) {
    return url % 2;
}

static inline size_t body_length_of(int version) {
    return version % 5 ? 10 + (size_t)version : 70000;
}

static inline char body_byte(int url, int version, int variant, size_t offset) {
    int own = url_varies(url) ? variant : 0;
    return (char)('a' + (offset + offset / 26 + (size_t)(url * 3 + version * 7 + own * 11)) % 26);
}

/* The number after `label` in a head, or zero. */
int number_after(const char *head, const char *label);
/* Fails the test unless RFC 9111 allows what the request's client has received. */
void judge_answer(const struct model *model, struct request_record *request, struct tally *tally);
