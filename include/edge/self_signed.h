/* A certificate that the server makes for itself, where no CA can give it one. */
#ifndef EDGE_SELF_SIGNED_H
#define EDGE_SELF_SIGNED_H

#include "common.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct edge_self_signed_options {
    size_t size;
    const edge_origin *origin;
    /* Host names and IP addresses. Default: the machine's name, "localhost" and loopback. */
    const char *const *names;
    /*
     * A folder, made if need be, in which the certificate and its key are kept from the first boot
     * on. What is there is never replaced, so remove the folder to change the names. Default: each
     * call makes a new certificate.
     */
    const char *storage;
    /*
     * Off by default, for a certificate that never expires, so that a device with no clock can make
     * it. With EDGE_ON it is valid for 13 days, since WebTransport's `serverCertificateHashes`
     * allows 14 at most. It can't be stored: make another in a draft, and reload, before `expires`.
     */
    edge_switch for_webtransport;
} edge_self_signed_options;

#define EDGE_SELF_SIGNED(...) EDGE_OPTIONS(edge_self_signed_options, __VA_ARGS__)

typedef struct edge_certificate_info {
    size_t size; /* The caller sets it. */
    const void *reserved;
    int64_t expires;     /* In seconds since 1970. */
    uint8_t sha256[32];  /* Of the certificate's DER: what `serverCertificateHashes` takes. */
    char sha256_hex[72]; /* The same as a C string, in lower case. */
} edge_certificate_info;

/*
 * Gives a site, or with the server's scope every site, a self-signed P-256 certificate. A
 * certificate that is set later replaces it. `options` and `info` may be NULL.
 */
EDGE_API int edge_certificate_generate(edge_scope *scope, const edge_self_signed_options *options,
                                       edge_certificate_info *info);

#ifdef __cplusplus
}
#endif

#endif
