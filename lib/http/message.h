/* Requests and responses as every HTTP version has them. Their texts belong to an arena. */
#pragma once

#include "http/field.h"

enum http_version {
    HTTP_1_0,
    HTTP_1_1,
    HTTP_2,
    HTTP_3
};

enum method {
    METHOD_OTHER,
    METHOD_GET,
    METHOD_HEAD,
    METHOD_POST,
    METHOD_CONNECT
};

#define LENGTH_UNKNOWN UINT64_MAX
/* A greater length is a mistake or an attack, and would overflow a file offset. */
#define LONGEST_BODY ((uint64_t)INT64_MAX)

enum {
    /* Real servers send one or two. */
    MOST_INTERIM_RESPONSES = 16
};

struct request {
    enum http_version version;
    enum method method;
    struct text method_name;
    struct text target;    /* The path and query, as sent. */
    struct text authority; /* As sent; absent only on HTTP/1.0. */
    struct text host;      /* The authority's host, or absent if nothing has parsed that yet. */
    struct text upgrade;   /* The protocols that the client would switch to, or absent. */
    struct fields
        fields; /* All fields that were sent, with HTTP/2's and HTTP/3's cookies joined. */
    struct fields trailers; /* Whole once the body's last slice has been read. */
    uint64_t body_length;   /* Zero when there is no body. */
    bool expects_continue;
};

struct response {
    int status;
    struct text reason;   /* An upstream's own phrase, or absent. */
    struct text upgrade;  /* With 101, the protocol switched to; with 426, those to use. */
    struct fields fields; /* No field for a client is hop-by-hop, as its driver frames the body. */
    uint64_t body_length; /* For HEAD, what GET would have had. */
};

struct head_limits {
    size_t bytes;
    size_t line_bytes;
    size_t fields;
};

void request_set_method(struct request *request, struct text name);
bool request_is_idempotent(const struct request *request);
/* The first such cookie's value as it was sent, or absent. */
struct text request_find_cookie(const struct request *request, struct text name);
/* "HTTP/1.1", "HTTP/2.0" and so on. */
struct text http_version_name(enum http_version version);

/* The patterns end with NULL, and each may start or end with "*". */
bool media_type_is_among(struct text type, const char *const *patterns);

/* Empty for an unknown status. */
struct text status_reason(int status);

static inline bool status_allows_body(int status) {
    return status >= 200 && status != 204 && status != 304;
}

static inline bool status_is_redirect(int status) {
    return (status >= 301 && status <= 303) || status == 307 || status == 308;
}
