/* What this folder's files share. */
#pragma once

#include "proto/tls/provider.h"

#include <openssl/err.h>
#include <openssl/evp.h>
#include <openssl/ssl.h>

/* The two arguments that OpenSSL takes for some bytes. */
#define BYTES(text) (const unsigned char *)(text).data, (text).length

/* Our own library context, and the algorithms that are fetched from it once. */
struct library {
    OSSL_LIB_CTX *context;
    EVP_MD *md5;
    EVP_MD *sha1;
    EVP_MD *sha256;
    EVP_MAC_CTX *hmac; /* Set to SHA-256. Each use takes a copy. */
    EVP_CIPHER *block_cipher;
    EVP_CIPHER *ticket_cipher;
    BIO_METHOD *records;
};

/* NULL if OpenSSL could not be started. */
MUST_USE const struct library *library_get(void);

/*
 * OpenSSL has one error queue for each thread, which a host may be using, and a handshake empties
 * it. So calls to OpenSSL stand between these two. The first takes the host's errors out, if there
 * are any. The second discards our errors, and puts the host's back.
 */
MUST_USE struct host_errors *errors_set_aside(void);
void errors_restore(struct host_errors *errors);
/* Whether the error that began the present failure is a lack of memory. */
bool errors_show_no_memory(void);
/* A static description of that error. */
const char *errors_reason(void);

struct provider_credential {
    X509 *leaf;
    STACK_OF(X509) * issuers;
    EVP_PKEY *key;
};

/* Appends the key in PKCS #8. A NULL key fails. */
MUST_USE bool private_key_write(const EVP_PKEY *key, struct buffer *der);

struct ossl_session {
    struct tls_session common;
    SSL *ssl;                    /* NULL before the session starts, and after QUIC's handshake. */
    struct text input;           /* What OpenSSL has yet to read, during a call. */
    struct text protocol;        /* What a server answers ALPN with, or absent. */
    struct quic_handshake *quic; /* Only during QUIC's handshake. */
    uint32_t records_sent;       /* Under the present key. */
    bool peer_sent_certificates;
};

static inline struct ossl_session *ossl_of(const struct tls_session *session) {
    return CONTAINER_OF(session, struct ossl_session, common);
}

static inline SSL *ssl_of(const struct tls_session *session) {
    return ossl_of(session)->ssl;
}

/* The session that one of OpenSSL's callbacks is about. */
static inline struct tls_session *session_of_ssl(const SSL *ssl) {
    return SSL_get_app_data(ssl);
}

/* The method of a BIO that reads a session's `input` and writes to its `wire`. */
MUST_USE BIO_METHOD *records_method_new(void);
/* Fails the session with an explanation of what is in the error queue. */
void session_fail_with_error(struct tls_session *session);
/* Frees OpenSSL's side of a session. */
void session_close_ssl(struct tls_session *session);

/* OpenSSL's ALPN callback. */
int session_select_protocol(SSL *ssl, const unsigned char **name, unsigned char *name_length,
                            const unsigned char *offered, unsigned offered_length, void *unused);
/* Has our own code judge the certificates that peers send. False when memory is out. */
MUST_USE bool peer_certificates_attach(const struct tls_context *context, SSL_CTX *provided);
MUST_USE bool resumption_attach(const struct tls_context *context, SSL_CTX *provided);

/* These two are built only with HTTP/3. The first readies ngtcp2's helper. */
void quic_helper_start(OSSL_LIB_CTX *context);
void quic_handshake_free(struct tls_session *session);
