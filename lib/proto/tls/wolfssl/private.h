/* wolfSSL's headers, in the order that they need, and what this folder's files share. */
#pragma once

/* This comes first, or wolfSSL defines a MIN and a MAX of its own. */
#include "proto/tls/provider.h"

#include <wolfssl/options.h>

#include <wolfssl/error-ssl.h>
#include <wolfssl/ssl.h>
#include <wolfssl/wolfcrypt/chacha20_poly1305.h>

/* The two arguments that wolfSSL takes for some bytes. */
#define BYTES(text) (const byte *)(text).data, (word32)(text).length

/* A client's copy of the first record from the server, if that record is an alert. */
struct first_alert {
    char record[RECORD_HEADER_SIZE + 2];
    uint8_t length;
    bool is_past;
};

struct wolf_session {
    struct tls_session common;
    WOLFSSL *library;          /* NULL before the session starts, and after QUIC's handshake. */
    struct text input;         /* What wolfSSL has yet to read, during a call. */
    struct peer_chain *chain;  /* Only during the handshake. */
    uint32_t early_bytes_left; /* Not zero while a server is skipping early data. */
    bool ticket_was_offered;
    struct first_alert first_alert;
};

static inline struct wolf_session *wolf_of(const struct tls_session *session) {
    return CONTAINER_OF(session, struct wolf_session, common);
}

static inline WOLFSSL *library_of(const struct tls_session *session) {
    return wolf_of(session)->library;
}

/* The session that one of wolfSSL's callbacks is about. */
static inline struct tls_session *session_of_library(WOLFSSL *library) {
    return wolfSSL_GetIOReadCtx(library);
}

/* wolfSSL's I/O callbacks. */
int records_pull(WOLFSSL *library, char *data, int size, void *user);
int records_push(WOLFSSL *library, char *data, int size, void *user);
/* Gives wolfSSL as much ciphertext as the handshake wants, and returns the rest. */
struct text records_handshake(struct tls_session *session, struct text input);
/* Fails the session with an explanation of the result of a call to wolfSSL. */
void session_fail_with(struct tls_session *session, int result);

/* Returns WOLFSSL_SUCCESS or one of wolfSSL's errors. */
MUST_USE int credential_give(struct text chain, struct text key, WOLFSSL_CTX *library);
/* Has a server ask clients for a certificate. False when memory is out. */
MUST_USE bool certificate_request_attach(const struct tls_context *context, WOLFSSL_CTX *library);
/* Has our own code judge the certificates that peers send. */
void peer_certificates_intercept(WOLFSSL_CTX *library);

enum {
    /* Enough for a stand-in with the largest key that wolfSSL can use. */
    STAND_IN_SIZE = LARGEST_RSA_BITS / 8 + 512
};

void stand_in_write(const struct public_key *key, struct buffer *out);

void cached_sessions_attach(WOLFSSL_CTX *library);
/* wolfSSL's ticket callback. */
int tickets_process(WOLFSSL *library, unsigned char key_name[WOLFSSL_TICKET_NAME_SZ],
                    unsigned char salt[WOLFSSL_TICKET_IV_SZ],
                    unsigned char tag[WOLFSSL_TICKET_MAC_SZ], int sealing, unsigned char *body,
                    int length, int *new_length, void *unused);

/* Call this before wolfSSL is given more of a handshake. It acts only if a second hello is due. */
void second_hello_prepare(struct tls_session *session);
/* Call this as a handshake ends. */
void schemes_note(struct tls_session *session);
/* Call this after a handshake on TCP has ended. */
void leftovers_free(struct tls_session *session);
/* For a started server whose client announces early data. False when memory is out. */
MUST_USE bool early_data_decline(struct tls_session *session);
/* For a server. Returns the input from where the early data ends. */
struct text early_data_skip(struct tls_session *session, struct text input);
/* For a client. Returns the input from where a harmless warning at its start ends. */
struct text name_warning_skip(struct tls_session *session, struct text input);
