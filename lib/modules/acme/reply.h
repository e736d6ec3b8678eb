/* Parsing a CA's replies (RFC 8555 and RFC 9773). This does no I/O, and reads no clock. */
#pragma once

#include "base/problem.h"
#include "http/message.h"

enum reply_kind {
    REPLY_PLAIN, /* The body is ignored, unless it is a problem document. */
    REPLY_DIRECTORY,
    REPLY_ACCOUNT,
    REPLY_ORDER,
    REPLY_AUTHORIZATION,
    REPLY_RENEWAL_INFO,
};

enum acme_status {
    ACME_INVALID, /* Also expired, revoked, deactivated or unknown. */
    ACME_PENDING,
    ACME_READY,
    ACME_PROCESSING,
    ACME_VALID,
};

enum {
    /* In seconds. The longest of Let's Encrypt's limits lasts a week. */
    LONGEST_RETRY_AFTER = 7 * 86400
};

/* One part of a problem (RFC 8555, section 6.7.1). Its texts may hold any byte. */
struct subproblem {
    struct text identifier, type, detail;
};

/* What a reply lacks is absent or zero. Each URL has passed https_url_parse(). */
struct acme_reply {
    int http_status;
    struct text body;
    struct text nonce; /* In base64url. */
    struct text location;
    int64_t retry_after; /* In seconds. */
    /* These describe a refusal, or a failed order or challenge. They may hold any byte. */
    struct text error_type; /* Such as "badNonce". */
    struct text error_detail;
    VECTOR(struct subproblem) subproblems;

    struct text new_nonce, new_account, new_order, renewal_info;
    bool needs_external_account;
    bool offers_profile; /* The one that the source names. */

    enum acme_status status;
    struct text contact; /* An account's first contact. */

    VECTOR(struct text) authorizations;
    struct text finalize, certificate;
    bool has_expired; /* For an order; by the CA's clock if the reply has a Date. */

    struct text identifier; /* An authorization's name. It may hold any byte. */
    struct text challenge;  /* The URL of the challenge that the source names. */
    struct text token;      /* In base64url. */
    enum acme_status challenge_status;

    int64_t window_start, window_end; /* In seconds since 1970. */
    struct text explanation;          /* A page about the window. It may hold any byte. */
};

struct reply_source {
    const struct response *response;
    struct text body;
    int64_t now;           /* In seconds since 1970. */
    const char *challenge; /* Such as "dns-01". Default "http-01". */
    const char *profile;   /* May be NULL. */
};

/*
 * Returns false for a refusal, or if a required member is missing. Even then `reply` has what could
 * be read, in texts that point into the source and the arena.
 */
MUST_USE bool reply_parse(enum reply_kind kind, const struct reply_source *source,
                          struct arena *arena, struct acme_reply *reply, struct problem *problem);
