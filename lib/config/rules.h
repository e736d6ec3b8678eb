/* A scope's compiled rules, fixed reply and error pages. */
#pragma once

#include "config/template.h"

struct rewrite {
    const struct pattern *pattern;
    const struct template *path;  /* For a redirect, the whole URL. */
    const struct template *query; /* NULL if the replacement has none. */
    bool keeps_query;
    int then;
    int redirect_status; /* Zero for a rule that doesn't redirect. */
};

enum {
    STATUS_HANG_UP = 444
};

struct reply {
    int status;
    const struct template *body; /* The body and the redirect may be NULL. */
    const struct template *redirect;
    const edge_origin *origin;
};

struct assignment {
    const struct slot *slot; /* NULL if the rule sets $args. */
    const struct template *value;
};

struct predicate {
    const struct template *value;
    const struct template *equals; /* At most one of these three is set. */
    const struct pattern *pattern;
    int file;
    bool negated;
    struct scope *branch;
};

enum rule_kind {
    RULE_REWRITE,
    RULE_ASSIGNMENT,
    RULE_CONDITION,
    RULE_BREAK,
    RULE_REPLY, /* Only in a condition. Other scopes use `reply`. */
};

struct rule {
    enum rule_kind kind;
    const edge_origin *origin;
    union {
        struct rewrite rewrite;
        struct assignment assignment;
        struct predicate condition;
        const struct reply *reply;
    };
};

struct other_methods {
    const char *const *except;
    const struct scope *scope;
};

/* nginx's numbers for the reasons for a 400 that can each have an error page of their own. */
enum refusal {
    REFUSAL_NONE = 0,
    REFUSAL_LARGE_HEAD = 494,
    REFUSAL_BAD_CERTIFICATE = 495,
    REFUSAL_NO_CERTIFICATE = 496,
    REFUSAL_PLAIN_HTTP = 497,
};

struct error_page {
    int status;
    int new_status;      /* Zero to send the target's own status. */
    int redirect_status; /* For when the target is a URL. */
    const struct template *target;
    const struct template *path; /* With `query`, for a target that is a path. */
    const struct template *query;
    const edge_origin *origin;
};

struct error_pages {
    struct error_page *items;
    uint32_t count, capacity;
    bool has_named; /* Some target is a named location, which needs the request's body. */
};

/* NULL if the status has no page. */
static inline const struct error_page *error_pages_find(const struct error_pages *pages,
                                                        int status) {
    VECTOR_FOR_EACH (const struct error_page, page, pages)
        if (page->status == status)
            return page;
    return NULL;
}
