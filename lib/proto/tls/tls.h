/*
 * TLS without I/O: ciphertext in, plaintext and ciphertext out. The TLS library is behind
 * provider.h. Contexts and ticket keys may be shared by threads; a session may not.
 */
#pragma once

#include "base/buffer.h"
#include "base/duration.h"
#include "base/problem.h"
#include "proto/tls/pem.h"

enum tls_version {
    TLS_VERSION_1_2 = 1 << 0,
    TLS_VERSION_1_3 = 1 << 1
};

/* The protocols that ALPN can name. From two sets, the highest in both is chosen. */
enum tls_protocol {
    TLS_PROTOCOL_NONE = 0,
    TLS_PROTOCOL_HTTP1 = 1 << 0,
    TLS_PROTOCOL_HTTP2 = 1 << 1,
    TLS_PROTOCOL_HTTP3 = 1 << 2,
};

/* RFC 8446, 4.6.1. */
#define TLS_SESSION_LIFETIME_LIMIT (SECOND * 3600 * 24 * 7)

/* Ticket keys and session caches. They belong to the server, and so outlive a configuration. */
struct tls_resumption;

MUST_USE struct tls_resumption *tls_resumption_new(const struct memory *memory);
void tls_resumption_free(struct tls_resumption *resumption);
/* These carry the ticket keys to a successor, which reads them before it serves. */
MUST_USE bool tls_resumption_export(struct tls_resumption *resumption, uint64_t now,
                                    struct buffer *out);
void tls_resumption_import(struct tls_resumption *resumption, uint64_t now, struct text bytes);

/* One site's identity and policy, or how to reach one upstream. Immutable once made. */
struct tls_context;

enum {
    /* A site needs at most one certificate for each kind of key. */
    TLS_MOST_CERTIFICATES = 4,
    /* This `depth` allows no intermediate CA. A `depth` of zero allows the most that we follow. */
    TLS_NO_INTERMEDIATES = -1,
};

enum tls_client_check {
    TLS_CLIENT_REQUIRED,
    TLS_CLIENT_OPTIONAL, /* A client may show no certificate, though not a bad one. */
    TLS_CLIENT_ANY_CA,   /* Also admits a certificate that no trusted CA vouches for. */
};

struct tls_server_options {
    struct tls_pem certificate; /* The leaf, then its chain. */
    struct tls_pem key;
    /* Certificates with other kinds of key. The list ends at the first absent entry. */
    struct tls_pem other_certificates[TLS_MOST_CERTIFICATES - 1];
    struct tls_pem other_keys[TLS_MOST_CERTIFICATES - 1];
    struct text passwords; /* For encrypted keys, one on each line. */
    unsigned versions;     /* A set of enum tls_version; empty for all that have a cipher. */
    const char *ciphers;   /* For TLS 1.2, in OpenSSL's syntax; NULL for the default. */
    const char *suites;    /* For TLS 1.3: names joined by colons, best first; NULL for all. */
    const char *groups;    /* Names joined by colons, best first; NULL for the default. */
    bool client_cipher_order;
    /* For ALPN where the acceptor offers no protocol: names, best first. May be NULL. */
    const char *const *named_protocols;

    bool session_tickets;
    /* Keys of 48 or 80 bytes, of which the first seals. With none, the server makes its own. */
    const struct text *shared_ticket_keys;
    size_t shared_ticket_key_count;
    /* Sessions without a ticket are kept in the cache of this name, if it has a size. */
    const char *cache_name;
    size_t cache_bytes;
    uint64_t session_lifetime; /* Zero for the default; at most TLS_SESSION_LIFETIME_LIMIT. */

    /* Either file, or TLS_CLIENT_ANY_CA, turns client certificates on and resumption off. */
    struct tls_pem client_authorities;
    struct tls_pem unnamed_authorities; /* Trusted too, but not named to clients. */
    struct tls_pem revocations;         /* If present, each CA in a chain needs a list here. */
    int depth;                          /* The most intermediate CAs. */
    enum tls_client_check client_check;
    /* The handshake succeeds for a client that fails the check. See tls_client_passes(). */
    bool defers_client_check;

    bool awaits_slot;      /* The certificate will come from a slot; see slot.h. */
    bool reject_handshake; /* Refuses every handshake, and needs no certificate. */
};

struct tls_client_options {
    unsigned versions; /* These three are as for a server. */
    const char *ciphers;
    const char *suites;
    unsigned protocols;         /* What ALPN offers: a set of enum tls_protocol. */
    bool omits_name;            /* No SNI is sent, though the name is still verified. */
    struct tls_pem certificate; /* If absent, no certificate is presented. */
    struct tls_pem key;
    struct text passwords;

    bool verify;
    struct tls_pem trusted; /* Needed to verify. */
    struct tls_pem revocations;
    int depth;
    /* What an operator can do about a bad chain, and about a wrong name. Set both or neither. */
    const char *trust_advice;
    const char *name_advice;
};

MUST_USE struct tls_context *tls_server_context_new(const struct memory *memory,
                                                    const struct tls_server_options *options,
                                                    struct problem *problem);
MUST_USE struct tls_context *tls_client_context_new(const struct memory *memory,
                                                    const struct tls_client_options *options,
                                                    struct problem *problem);
/* Warns of what will make handshakes fail at that time, such as an expired certificate. */
void tls_context_review(const struct tls_context *context, uint64_t wall_time,
                        void (*warn)(void *user, const char *message), void *user);
/* Gives `visit` the subject and the end, in Unix time, of each certificate that isn't a slot's. */
void tls_context_list_certificates(const struct tls_context *context,
                                   void (*visit)(void *user, struct text subject, int64_t end),
                                   void *user);
/* Whether each of the context's certificates is valid for the host. */
bool tls_context_is_for(const struct tls_context *context, struct text host);
/* Takes another reference, which needs a tls_context_free() of its own. Accepts NULL. */
MUST_USE struct tls_context *tls_context_share(const struct tls_context *context);
/* Sessions hold their own references to the context, so they may outlive this call. */
void tls_context_free(struct tls_context *context);

/* How a worker chooses contexts for its handshakes. An acceptor must outlive its sessions. */
struct tls_acceptor {
    /*
     * The context for a server name, and the protocols to offer (none: ALPN is ignored). The name
     * is visible ASCII in lower case, and empty without SNI. It is called once, before anything is
     * negotiated, so all of the context's policy applies. A NULL result refuses the handshake.
     */
    const struct tls_context *(*select)(void *user, struct text server_name, unsigned *protocols);
    /*
     * Optional: the context for a CA that validates the name by TLS-ALPN-01 (RFC 8737), or NULL.
     * The session takes over the reference.
     */
    struct tls_context *(*find_validation)(void *user, struct text server_name);
    /* Optional: whether a handshake is to keep what its client offers, for tls_write_offer(). */
    bool (*keeps_offer)(void *user);
    struct tls_resumption
        *resumption; /* NULL: only contexts with shared keys let clients resume. */
};

struct tls_session;

/*
 * `first` serves if the acceptor has no `select`, and else may be NULL. `user` goes to `select`.
 * The peer's certificates are judged as of `wall_time`.
 */
MUST_USE struct tls_session *tls_accept(const struct memory *memory,
                                        const struct tls_context *first,
                                        const struct tls_acceptor *acceptor, void *user,
                                        uint64_t wall_time);
/* `name`, a host name or an IP address, is what SNI says and what the certificate must show. */
MUST_USE struct tls_session *tls_connect(const struct memory *memory,
                                         const struct tls_context *context, struct text name,
                                         uint64_t wall_time);
void tls_session_free(struct tls_session *session);

/* Makes a server's session pause once the hello is whole, until tls_settle_hello(). */
void tls_hold_hello(struct tls_session *session);
/* The hello's message while it is being held, and otherwise absent. */
struct text tls_held_hello(const struct tls_session *session);
/*
 * Lets the next tls_receive() answer the hello, or refuse it. `context`, which may be NULL, takes
 * the place of the one that `select` gives, unless that refuses.
 */
void tls_settle_hello(struct tls_session *session, bool is_welcome,
                      const struct tls_context *context);
bool tls_hello_is_settled(const struct tls_session *session);
/* Has tls_describe() give the hello's server name before the hello is answered. */
MUST_USE bool tls_note_server_name(struct tls_session *session, struct text name);

/* What a held hello is waiting for. `end` is called when the hello is settled or freed. */
struct tls_waiter {
    void (*end)(struct tls_waiter *waiter);
};

void tls_set_waiter(struct tls_session *session, struct tls_waiter *waiter);
struct tls_waiter *tls_waiter_of(const struct tls_session *session);

/* What lets a client resume. It never changes, so threads may share it. */
struct tls_ticket;

/*
 * The server's latest ticket, or NULL. In TLS 1.3 it arrives soon after the handshake; copy it
 * before tls_close. A ticket fixes the TLS version, so drop one whose handshake fails.
 */
MUST_USE struct tls_ticket *tls_copy_ticket(const struct tls_session *session);
/*
 * Call this before the first tls_receive(). A ticket for another context or name is ignored, and so
 * is a ticket from a server whose certificates would no longer be valid.
 */
void tls_offer_ticket(struct tls_session *session, const struct tls_ticket *ticket);
/* Before a client's handshake: offers this set of enum tls_protocol by ALPN. */
MUST_USE bool tls_offer_protocols(struct tls_session *session, unsigned protocols);
void tls_ticket_free(struct tls_ticket *ticket);

enum tls_status {
    TLS_OPEN,
    TLS_CLOSED, /* The peer sent close_notify. */
    TLS_FAILED,
};

enum {
    TLS_RECORD_SIZE = 16 * 1024,
    /* A record that is part-read can add this much to what the next input decrypts to. */
    TLS_READ_SLACK = TLS_RECORD_SIZE + 256,
};

/*
 * Takes all of `input`, which may be empty (that starts a client's handshake). Appends plaintext
 * to `plain`, which must have room for input.length + TLS_READ_SLACK, and what the peer must be
 * sent (handshake, tickets, alerts, key updates) to `wire`, whatever the status. A `wire` that
 * fills up fails the session. `now` drives the rotation of ticket keys. TLS_CLOSED and TLS_FAILED
 * are final. An end of input while TLS_OPEN means that the stream may have been cut short.
 */
MUST_USE enum tls_status tls_receive(struct tls_session *session, struct text input, uint64_t now,
                                     struct buffer *plain, struct buffer *wire);
/*
 * Appends all of `plain` to `wire` in full-sized records. Only for an established session that
 * has neither failed nor been closed by us. A `wire` that fills up fails the session.
 */
MUST_USE bool tls_send(struct tls_session *session, struct text plain, struct buffer *wire);
/* Appends close_notify. Receiving may go on. */
void tls_close(struct tls_session *session, struct buffer *wire);

bool tls_is_established(const struct tls_session *session);
enum tls_protocol tls_chosen_protocol(const struct tls_session *session);
#define TLS_VALIDATION_PROTOCOL "acme-tls/1"
/* Such a session has met none of a site's policy, so it must be closed once it is established. */
bool tls_is_validation(const struct tls_session *session);
/* Which of the context's `named_protocols` was chosen, or absent. */
struct text tls_named_protocol(const struct tls_session *session);
/* Why the session failed. The string lasts as long as its context. */
const char *tls_failure(const struct tls_session *session);

/* The DER of a certificate whose key the client has, or absent. It lasts as the session does. */
struct text tls_client_certificate(const struct tls_session *session);
/* Whether the client meets its context's `client_check`. Only a deferred check can be unmet. */
bool tls_client_passes(const struct tls_session *session);
/* NULL, or why that certificate is not trusted, which TLS_CLIENT_ANY_CA or deferring allows. */
const char *tls_client_distrust(const struct tls_session *session);
/* Whether the handshake checked the client exactly as `context`, which may be NULL, would have. */
bool tls_met_client_policy(const struct tls_session *session, const struct tls_context *context);

/* The texts are valid for as long as the session. */
struct tls_details {
    struct text version;     /* "TLSv1.3" */
    struct text cipher;      /* As OpenSSL names it. */
    struct text group;       /* The key exchange, as in "X25519"; empty if there was none. */
    struct text server_name; /* As the client spelt it. */
    /* The schemes that we and the peer signed the handshake with, as in "ed25519", or empty. */
    struct text signature, peer_signature;
    bool resumed;
};

void tls_describe(const struct tls_session *session, struct tls_details *details);

enum tls_offer {
    TLS_OFFERED_CIPHERS,
    TLS_OFFERED_GROUPS
};

/* Appends names joined by colons, and "0x00ff" or the like for those that we don't know. */
void tls_write_offer(const struct tls_session *session, enum tls_offer offer, struct buffer *out);
/* Appends a TLS 1.2 session's ID in hexadecimal. False if the session has none. */
bool tls_write_session_id(const struct tls_session *session, struct buffer *out);
