/* Telling visitors apart: by a cookie that each is given, and by their browser. */
#ifndef EDGE_VISITORS_H
#define EDGE_VISITORS_H

#include "common.h"

#ifdef __cplusplus
extern "C" {
#endif

enum {
    EDGE_USER_ID_SET = 1, /* A visitor without the cookie is given one. */
    EDGE_USER_ID_SET_V1,  /* The same, in the older layout. */
    EDGE_USER_ID_READ,    /* No cookie is given, but $uid_got reads one. */
};

enum {
    EDGE_USER_ID_FOREVER = -2
};

typedef struct edge_user_id_options {
    size_t size;
    const edge_origin *origin;
    const char *name;   /* The cookie's. Default "uid". */
    const char *domain; /* Default "", for none. */
    const char *path;   /* Default "/". */
    const char *flags;  /* More attributes, such as "secure; httponly". Default "". */
    const char *p3p;    /* A P3P header to send with the cookie. Default "", for none. */
    /* One character. A cookie that lacks it is sent again, with the same ID. Default "", for none.
     */
    const char *mark;
    int64_t mode;        /* An EDGE_USER_ID_* value. Default EDGE_OFF. */
    int64_t lifetime_ms; /* Or EDGE_USER_ID_FOREVER. Default EDGE_OFF, for the browser's session. */
    int64_t service; /* The ID's first part, or EDGE_OFF for zero. Default: the server's address. */
} edge_user_id_options;

#define EDGE_USER_ID(...) EDGE_OPTIONS(edge_user_id_options, __VA_ARGS__)

/* Gives $uid_got and $uid_set, for logs. An ID is no secret, and proves nothing about its holder.
 */
EDGE_API int edge_set_user_id(edge_scope *scope, const edge_user_id_options *options);

typedef struct edge_browsers_options {
    size_t size;
    const edge_origin *origin;
    /*
     * Each is "msie", "gecko", "opera", "safari" or "konqueror", a space, and the oldest version
     * that is modern; or "unlisted", which makes modern all that neither list has.
     */
    const char *const *modern;
    const char *const *ancient; /* Parts of a User-Agent; "netscape4" is any Mozilla up to 4. */
    const char *modern_value;   /* What $modern_browser is for such a browser. Default "1". */
    const char *ancient_value;  /* Likewise for $ancient_browser. */
    /* Internet Explorer gets a page that refreshes, in place of a 301 or 302. Default off. */
    edge_switch refresh_for_msie;
    /* It and Chrome get error pages that are too long for them to replace. Default off. */
    edge_switch pad_errors;
} edge_browsers_options;

#define EDGE_BROWSERS(...) EDGE_OPTIONS(edge_browsers_options, __VA_ARGS__)

EDGE_API int edge_set_browsers(edge_scope *scope, const edge_browsers_options *options);

#ifdef __cplusplus
}
#endif

#endif
