/* Automatic certificates, from an ACME CA. docs/reference/certificates.md has the details. */
#ifndef EDGE_ACME_H
#define EDGE_ACME_H

#include "common.h"

#ifdef __cplusplus
extern "C" {
#endif

/* How the CA is shown that the names are yours. */
enum {
    EDGE_ACME_HTTP = 1, /* HTTP-01, on port 80. */
    EDGE_ACME_TLS_ALPN, /* TLS-ALPN-01, on port 443. */
    EDGE_ACME_DNS,      /* DNS-01, which wildcards need. */
};

typedef struct edge_dns_record {
    size_t size;
    const char *name;  /* Such as "_acme-challenge.example.com.", with the final dot. */
    const char *value; /* Of a TXT record. One name may need several at once. */
    const void *reserved;
    edge_switch remove; /* EDGE_OFF to add the record, and EDGE_ON once it is no longer needed. */
} edge_dns_record;

/* Called on the thread that talks to the CA, where it may block. Returns zero for success. */
typedef int edge_dns_callback(void *user, const edge_dns_record *record);

typedef struct edge_acme_options {
    size_t size;
    const edge_origin *origin;
    const char *directory; /* The CA's https URL. Default: Let's Encrypt's, for production. */
    const char *email;     /* For the CA's notices. Default: none. */
    /* Default: /var/lib/edge/acme for root, else edge/acme in the user's XDG state folder. */
    const char *storage;
    const char
        *ca_file; /* A PEM file of the CAs that vouch for `directory`. Default: the system's. */
    /* For a CA that wants an external account binding: both, as it gave them. */
    const char *external_account_id;
    const char *external_account_key; /* In base64url. */

    /*
     * For a site only: get a certificate for all of its names. This agrees to the CA's terms of
     * service. Default off.
     */
    edge_switch enabled;
    /*
     * Renew when this much is left at the latest; at most half of the lifetime counts. Default: in
     * the CA's renewal window, or without one after two thirds of the lifetime.
     */
    int64_t renew_before_ms;
    int64_t check_interval_ms; /* Between looks at what is stored. Default 12 hours. */
    int64_t order_timeout_ms;  /* For one attempt in all. Default 5 minutes. */
    /* After a failure. It doubles up to a day, and outlasts a restart. Default 1 minute. */
    int64_t retry_interval_ms;

    const char *profile; /* A kind of certificate that the CA names, such as "shortlived". */
    /*
     * There are three ways to publish DNS-01's records, of which an inner scope's replaces an
     * outer's. The first is by RFC 2136, to a name server's "host" or "host:port", with a TSIG key
     * for HMAC-SHA256 whose secret is in base64.
     */
    const char *dns_server;
    const char *dns_key_name;
    const char *dns_key;
    /* It is run with "present" or "cleanup", the record's name, and its value. Not on Windows. */
    const char *dns_program;
    edge_dns_callback *on_dns;
    void *dns_user;
    const void *reserved;
    int64_t
        dns_delay_ms; /* For the records to reach every name server, or EDGE_OFF. Default 30 s. */
    /*
     * An EDGE_ACME_* value. Default: DNS if there is a way to publish records, TLS-ALPN if the
     * server has no listener for plain HTTP, and otherwise HTTP.
     */
    int64_t challenge;
} edge_acme_options;

#define EDGE_ACME(...) EDGE_OPTIONS(edge_acme_options, __VA_ARGS__)

/*
 * For a site, or on the server's scope for all. A server that has such a site runs one more
 * thread, which talks to the CA and reports through the log sink. Until it has a certificate, the
 * site serves a self-signed one.
 */
EDGE_API int edge_set_acme(edge_scope *scope, const edge_acme_options *options);

#ifdef __cplusplus
}
#endif

#endif
