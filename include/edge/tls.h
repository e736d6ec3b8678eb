/* TLS towards clients. The name that a client asks for chooses the site whose settings apply. */
#ifndef EDGE_TLS_H
#define EDGE_TLS_H

#include "common.h"

#ifdef __cplusplus
extern "C" {
#endif

enum {
    EDGE_TLS_1_2 = 1 << 0,
    EDGE_TLS_1_3 = 1 << 1
};

enum {
    EDGE_VERIFY_REQUIRED = 1,
    EDGE_VERIFY_OPTIONAL, /* A client may show no certificate, though not a bad one. */
    /* It may also show one from an unknown CA, so $ssl_client_verify has to be checked. */
    EDGE_VERIFY_OPTIONAL_NO_CA
};

typedef struct edge_tls_options {
    size_t size;
    const edge_origin *origin;
    /* A PEM file: the certificate, then its chain. Without one, the listener's default site's. */
    const char *certificate;
    const char
        *key; /* A PEM file: P-256, P-384, P-521, Ed25519, Ed448, or RSA of 2048 to 8192 bits. */
    /*
     * For TLS 1.2, in OpenSSL's syntax. Default: ECDHE with AEAD. CBC and RSA key exchange can be
     * named for old devices. "@SECLEVEL=" sets how strong keys and signatures must be, in TLS 1.3
     * too.
     */
    const char *ciphers;
    const char *groups; /* Key exchanges, best first, such as "X25519:prime256v1"; or "auto". */
    /*
     * Files of 48 or 80 random bytes, for machines that resume each other's sessions. The first
     * seals new tickets. Default: random keys that the server rotates.
     */
    const char *const *ticket_key_files;
    const char *client_ca; /* A PEM file of the root CAs whose clients may connect. None resumes. */
    /* A PEM file of revocation lists: a current one from each CA in a client's chain. */
    const char *client_crl;
    /*
     * Up to three more certificates with other kinds of key, such as RSA beside ECDSA. Each client
     * gets one that it can use. A scope that sets `certificate` doesn't inherit these.
     */
    const char *const *other_certificates;
    int64_t versions;             /* EDGE_TLS_* values, or-ed. Default: both. */
    edge_switch session_tickets;  /* Default on. */
    int64_t session_timeout_ms;   /* How long a session can be resumed. Default 5 minutes. */
    edge_switch reject_handshake; /* Refuse clients that ask for this site. Default off. */
    /* An EDGE_VERIFY_* value or EDGE_OFF. Default: required if there is a `client_ca`. */
    int64_t verify_client;
    edge_switch client_cipher_order; /* The client's preference decides. Default off. */
    const char *const *other_keys;   /* Those of `other_certificates`, in the same order. */
    const char *password_file;       /* Passphrases to try on encrypted keys, one on each line. */
    const char *unnamed_client_ca;   /* As `client_ca`, but clients are not told of these CAs. */
    /* Sites that give the same name share a session cache, and a reload keeps it. Default "". */
    const char *session_cache;
    /* Its size, or EDGE_OFF, the default. It lets clients resume without a ticket. */
    int64_t session_cache_bytes;
    /* The most intermediate CAs in a client's chain, or EDGE_OFF for none. Default and limit 10. */
    int64_t verify_depth;
    /* For a relay: the ALPN names to offer, best first. Default: the client's offer is ignored. */
    const char *const *protocols;
    const void *reserved_for_relays;
    /* For TLS 1.3, best first, such as "TLS_AES_256_GCM_SHA384". Default: all three. */
    const char *suites;
    const void *reserved;
    /*
     * The certificates and keys are templates, which may use $ssl_server_name and the connection's
     * addresses. Variables can't lead out of the directory before them. A value that starts with
     * "data:" is the PEM itself. Files are read during handshakes, by the server's user.
     */
    edge_switch files_are_templates;
    int64_t file_cache_entries; /* How many sets of such files stay loaded. Default 1,000. */
    int64_t file_cache_ms;      /* How long a change to them may go unseen. Default 1 s. */
} edge_tls_options;

#define EDGE_TLS(...) EDGE_OPTIONS(edge_tls_options, __VA_ARGS__)

/* For a site or a relay, or on the scope above for all. Files are read by edge_check() and
 * edge_run(). */
EDGE_API int edge_set_tls(edge_scope *scope, const edge_tls_options *options);

#ifdef __cplusplus
}
#endif

#endif
