/* The part of a session that is the same for every provider, and the steps of both roles. */
#pragma once

#include "proto/tls/context.h"
#include "proto/tls/hello.h"

/* The alerts that we send ourselves, without the provider, and those that we explain. */
enum alert {
    ALERT_NONE = 0,
    ALERT_UNEXPECTED_MESSAGE = 10,
    ALERT_HANDSHAKE_FAILURE = 40,
    ALERT_BAD_CERTIFICATE = 42,
    ALERT_CERTIFICATE_EXPIRED = 45,
    ALERT_CERTIFICATE_UNKNOWN = 46,
    ALERT_UNKNOWN_CA = 48,
    ALERT_DECODE_ERROR = 50,
    ALERT_PROTOCOL_VERSION = 70,
    ALERT_INTERNAL_ERROR = 80,
    ALERT_UNRECOGNIZED_NAME = 112,
    ALERT_CERTIFICATE_REQUIRED = 116,
    ALERT_NO_APPLICATION_PROTOCOL = 120,
};

/* What it means that a peer has sent this alert, or NULL for a rare one. */
const char *alert_explain(int code);

/* The failures that every provider reports in the same words. */
#define FAILURE_NO_CERTIFICATE "the peer sent no certificate"
#define FAILURE_LONG_CHAIN "the peer sent too many certificates"
#define FAILURE_NO_VERSION "no TLS version in common"
#define FAILURE_NO_ALGORITHM "no cipher, group or signature in common"
#define FAILURE_NO_ROOM_TO_SEND "no room for what TLS must send"

/* How far a server is with tls_hold_hello(). */
enum hold {
    HOLD_NONE,
    HOLD_WANTED,
    HOLD_UNDER_WAY,
    HOLD_ACCEPTED,
    HOLD_REFUSED
};

struct kept_offer {
    struct text lists[2]; /* By enum tls_offer. They point into `codes`. */
    char codes[];
};

/* Each of the last three is with SHA-256, and the next two numbers are with SHA-384 and SHA-512. */
enum signed_with {
    SIGNED_NONE,
    SIGNED_ED25519,
    SIGNED_ECDSA,
    SIGNED_RSA_PSS = SIGNED_ECDSA + 3,
    SIGNED_RSA = SIGNED_RSA_PSS + 3
};

struct tls_session {
    /* These two are set for the length of a call. */
    struct buffer *wire;
    uint64_t now;

    enum tls_status status;
    bool is_validation;
    bool is_started; /* A server starts its provider only when it has read the hello. */
    bool close_sent;
    uint8_t named_protocol; /* Its place among the context's, from 1; zero for none. */
    uint8_t hold;           /* An enum hold. */
    const char *failure;    /* Static, or owned by the context. */

    /* The provider sets these when the handshake ends. The strings are static. */
    enum tls_protocol protocol;
    bool established;
    bool resumed;
    uint8_t signature, peer_signature; /* Each is an enum signed_with. */
    const char *version;
    const char *cipher;
    const char *group;

    /* The verdict on the peer's certificates. */
    int64_t wall_seconds;
    int64_t valid_until;
    bool peer_was_admitted;
    uint8_t verdict; /* An enum verdict. */

    /* A server's account of resuming. */
    uint8_t resumptions; /* How many there have been since the client's last full handshake. */
    bool ticket_was_sealed;

    const struct memory *memory;
    struct tls_context *context;
    char *name; /* The server's name, or NULL. */

    /* Only a server has the rest. */
    const struct tls_acceptor *acceptor;
    void *user;
    struct hello_reader reader;
    struct tls_waiter *waiter;
    struct kept_offer *offer; /* NULL unless the acceptor asked for it. */
    struct text certificate;  /* A copy of the client's leaf. */
};

MUST_USE struct tls_session *session_new(const struct memory *memory,
                                         const struct tls_context *context, uint64_t wall_time);
MUST_USE bool session_set_name(struct tls_session *session, struct text name);
MUST_USE bool session_keep_offer(struct tls_session *session, const struct hello *hello);
/* Keeps the first reason that it is given. */
void session_fail(struct tls_session *session, const char *reason);
/* Takes note of the peer's close_notify. */
void session_note_close(struct tls_session *session);
/* Makes room for all that `input` may decrypt to, or fails the session. */
MUST_USE bool session_reserve_plain(struct tls_session *session, struct text input,
                                    struct buffer *plain);

/*
 * Judges the chain that the peer sent, leaf first, and sets `verdict`. A false result has failed
 * the session; with VERDICT_VALID it means that memory ran out.
 */
MUST_USE bool session_judge_peer(struct tls_session *session, const struct x509 *certificates,
                                 size_t count);
/* Fails the session with the explanation of a verdict, and returns false. */
bool session_refuse_peer(struct tls_session *session, enum verdict verdict);
/* At the end of a handshake: whether the peer has proved all that the context asks of it. */
bool session_peer_is_proven(const struct tls_session *session, bool sent_certificates);

/*
 * Chooses the context and the protocol for a hello, and starts the provider. This knows no records,
 * so it suits QUIC too. If it fails the session, it returns the alert that the client is due.
 */
MUST_USE enum alert server_begin(struct tls_session *session, struct text message,
                                 struct hello *hello);
/* Takes the hello's records, answers the hello once it is whole, and returns the unused input. */
struct text server_receive_hello(struct tls_session *session, struct text input);

bool negotiation_picks_tls13(const struct tls_context *context, const struct hello *hello);
bool negotiation_has_group(const struct tls_context *context, const struct hello *hello);
/* The first profile whose certificate the client can use, or else the last, which then fails. */
const struct profile *negotiation_pick_profile(const struct tls_context *context,
                                               const struct hello *hello);

enum tls_protocol protocol_named(struct text name);
/* The ALPN name of the best protocol that is both in the set and in a client's list, or absent. */
struct text protocols_choose(unsigned protocols, struct text offered);
/* Appends the ALPN names of a set of protocols, best first, joined by commas. */
void protocols_write(unsigned protocols, struct buffer *out);
