/*
 * What a TLS library has to provide. Each library has a folder here that implements this header,
 * and a build compiles one such folder. A provider also implements the plain cryptography that
 * block_cipher.h, digest.h and signing.h declare, and signature_verify() of x509/algorithm.h.
 *
 * Policy is not a provider's business. It is handed the chosen context, certificate and protocol,
 * and leaves the verdict on a peer's certificates to session_judge_peer().
 */
#pragma once

#include "proto/tls/session.h"

struct ngtcp2_callbacks;
struct ngtcp2_conn;

/* Readies the library for use from several threads. It may be called any number of times. */
void provider_start(void);
/* Whether the library has the processor's help with AES. */
bool provider_has_fast_aes(void);
/* Whether the library has an enum group_code. */
bool provider_has_group(uint16_t code);
/* Bytes that are fit for keys. The session must have started. */
MUST_USE bool provider_random(struct tls_session *session, void *bytes, size_t count);

/* A mutex. The cores can't use io/thread.h, and every TLS library has a portable one. */
MUST_USE struct provider_lock *provider_lock_new(const struct memory *memory);
/* Accepts NULL. */
void provider_lock_free(struct provider_lock *lock, const struct memory *memory);
MUST_USE bool provider_lock(struct provider_lock *lock);
void provider_unlock(struct provider_lock *lock);

enum key_check {
    KEY_CHECK_PASSED,
    KEY_CHECK_MISMATCH, /* The key belongs to another certificate. */
    KEY_CHECK_UNUSABLE,
    KEY_CHECK_NO_MEMORY,
};

/*
 * Compares a credential's key with its leaf, and may keep their parsed form in its `provided`.
 * KEY_CHECK_UNUSABLE sets a static `reason`.
 */
MUST_USE enum key_check provider_check_key(struct credential *credential, const char **reason);
/* Accepts NULL. */
void provider_credential_free(struct provider_credential *provided);
/* Replaces the contents of `der` with the key. A wrong password gives KEY_CHECK_UNUSABLE. */
MUST_USE enum key_check provider_decrypt_key(struct text pem, struct text password,
                                             struct buffer *der);

/* Without a credential, a server's handshakes take theirs from the context's slot. */
MUST_USE struct provider_context *provider_context_new(const struct tls_context *context,
                                                       const struct credential *credential,
                                                       struct problem *problem);
/* Accepts NULL. */
void provider_context_free(struct provider_context *provided);

/* A zeroed session. The provider allocates it, so that its own state can share the block. */
MUST_USE struct tls_session *provider_session_new(const struct memory *memory);
void provider_session_free(struct tls_session *session);
/* These two start a session, and fail only for lack of memory. Absent texts are not sent. */
MUST_USE bool provider_accept(struct tls_session *session, const struct profile *profile,
                              const struct hello *hello, struct text protocol);
MUST_USE bool provider_connect(struct tls_session *session, struct text server_name);

enum {
    /* How much early data a server skips. Servers that accept it commonly allow 16 KiB. */
    MOST_EARLY_BYTES = 256 * 1024
};

/*
 * The next four append what the peer must be sent to `session->wire`, and report a failure with
 * session_fail(). The first takes the hello as one record, and the records that were held behind
 * it. It returns false if it could not begin, for lack of memory.
 */
MUST_USE bool provider_answer_hello(struct tls_session *session, const struct hello *hello,
                                    struct text record, struct text held);
void provider_receive(struct tls_session *session, struct text input, struct buffer *plain);
void provider_send(struct tls_session *session, struct text plain);
void provider_close(struct tls_session *session);

/* The ID that the server gave an established TLS 1.2 session, which may be empty. */
struct text provider_session_id(const struct tls_session *session);

/* A copy of what would let this client resume, or NULL. */
MUST_USE struct provider_ticket *provider_copy_ticket(const struct tls_session *session);
/* The ticket is not changed, since threads share it. If it is of no use, the handshake is full. */
void provider_offer_ticket(struct tls_session *session, const struct provider_ticket *ticket);
/* `protocols` are ALPN's names, joined by commas. */
MUST_USE bool provider_offer_protocols(struct tls_session *session, struct text protocols);
/* Accepts NULL. */
void provider_ticket_free(struct provider_ticket *ticket);

/* The rest is built only with HTTP/3, along with ngtcp2's crypto helper for the library. */

/* May replace the helper's callbacks with its own. */
void provider_quic_tune(struct ngtcp2_callbacks *callbacks);
/* Has a started session send its messages, keys and alerts to ngtcp2. A client offers "h3". */
MUST_USE bool provider_quic_attach(struct tls_session *session, struct ngtcp2_conn *ngtcp2);
/* Takes the bytes of a CRYPTO frame at an ngtcp2_encryption_level. False fails the session. */
MUST_USE bool provider_quic_receive(struct tls_session *session, struct ngtcp2_conn *ngtcp2,
                                    int level, struct text bytes);
/* Establishes the session, or fails it. QUIC calls this when ngtcp2 reports the handshake done. */
void provider_finish_handshake(struct tls_session *session);
/* Frees what an established session no longer needs. It may be called more than once. */
void provider_quic_detach(struct tls_session *session, struct ngtcp2_conn *ngtcp2);

enum {
    /*
     * While ngtcp2 validates a path, it may count the retired connection IDs of that path and of
     * the fallback path, and so find their replacements too many. A provider therefore sends a
     * server's active_connection_id_limit lowered by this much.
     */
    QUIC_ID_LIMIT_MARGIN = 2,
    /* The room that ngtcp2's helpers allow for the transport parameters. */
    QUIC_LONGEST_PARAMETERS = 256
};

/* For providers: writes a server's parameters with that margin. Gives the length, or zero. */
MUST_USE size_t quic_write_server_parameters(struct ngtcp2_conn *ngtcp2,
                                             uint8_t bytes[QUIC_LONGEST_PARAMETERS]);
