/* Telling wanted links from others. Each call gives variables for a condition to test. */
#ifndef EDGE_LINKS_H
#define EDGE_LINKS_H

#include "common.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct edge_referers_options {
    size_t size;
    const edge_origin *origin;
    /*
     * Each is a host as for edge_site_name_add(), at any depth, which a path's start may follow; or
     * "~" and a regex for all that follows "http://" or "https://". Ports are ignored.
     */
    const char *const *valid;
    const void *reserved;
    edge_switch none;       /* A request with no Referer is valid. */
    edge_switch blocked;    /* So is one whose Referer is not an HTTP or HTTPS URL. */
    edge_switch site_names; /* The site's own names are valid. */
} edge_referers_options;

#define EDGE_REFERERS(...) EDGE_OPTIONS(edge_referers_options, __VA_ARGS__)

/*
 * For a site or a location: $invalid_referer is "1" unless one of the scope's calls allows the
 * request's Referer. A scope that makes any inherits only regexes, and only if it has none itself.
 */
EDGE_API int edge_referers_add(edge_scope *scope, const edge_referers_options *options);

typedef struct edge_secure_link_options {
    size_t size;
    const edge_origin *origin;
    /*
     * Two templates. `link` comes to a hash in base64url, and perhaps a comma and the second at
     * which it expires. `signed_text` is what that must be the MD5 of; it should hold a secret and
     * $secure_link_expires. $secure_link is then "1", or "0" if it has expired, or else empty.
     */
    const char *link;
    const char *signed_text;
    /*
     * In place of those, for targets like /prefix/HASH/rest, where HASH is the MD5 in hexadecimal
     * of the rest and this word. $secure_link is then the rest, or else empty.
     */
    const char *secret;
    const void *reserved;
} edge_secure_link_options;

#define EDGE_SECURE_LINK(...) EDGE_OPTIONS(edge_secure_link_options, __VA_ARGS__)

EDGE_API int edge_set_secure_link(edge_scope *scope, const edge_secure_link_options *options);

#ifdef __cplusplus
}
#endif

#endif
