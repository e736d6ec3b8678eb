/* Moves bytes through a session of either role. */
#include "proto/tls/provider.h"

struct tls_session *session_new(const struct memory *memory, const struct tls_context *context,
                                uint64_t wall_time) {
    struct tls_session *session = provider_session_new(memory);
    if (!session)
        return NULL;
    session->memory = memory;
    session->context = tls_context_share(context);
    session->wall_seconds = (int64_t)(wall_time / SECOND);
    session->valid_until = INT64_MAX;
    session->reader = hello_reader_of(memory);
    return session;
}

void tls_session_free(struct tls_session *session) {
    if (!session)
        return;
    tls_set_waiter(session, NULL);
    struct tls_context *context = session->context;
    hello_reader_release(&session->reader);
    memory_free(session->memory, session->name);
    memory_free(session->memory, session->offer);
    memory_free(session->memory, (char *)session->certificate.data);
    provider_session_free(session);
    tls_context_free(context);
}

bool session_set_name(struct tls_session *session, struct text name) {
    if (name.length == 0 || session->name)
        return true;
    session->name = memory_zalloc(session->memory, name.length + 1);
    if (session->name)
        memcpy(session->name, name.data, name.length);
    return session->name != NULL;
}

void session_fail(struct tls_session *session, const char *reason) {
    if (session->status != TLS_FAILED)
        session->failure = reason;
    session->status = TLS_FAILED;
}

void session_note_close(struct tls_session *session) {
    if (!session->established)
        session_fail(session, "the peer closed the session during the handshake");
    else if (session->status == TLS_OPEN)
        session->status = TLS_CLOSED;
}

bool session_reserve_plain(struct tls_session *session, struct text input, struct buffer *plain) {
    if (buffer_reserve(plain, input.length + TLS_READ_SLACK))
        return true;
    session_fail(session, "no room for what TLS received");
    return false;
}

enum tls_status tls_receive(struct tls_session *session, struct text input, uint64_t now,
                            struct buffer *plain, struct buffer *wire) {
    session->now = now;
    session->wire = wire;
    if (session->status == TLS_OPEN && !session->is_started)
        input = server_receive_hello(session, input);
    if (session->status == TLS_OPEN && session->is_started)
        provider_receive(session, input, plain);
    session->wire = NULL;
    return session->status;
}

static bool can_send(const struct tls_session *session) {
    return session->established && session->status != TLS_FAILED && !session->close_sent;
}

bool tls_send(struct tls_session *session, struct text plain, struct buffer *wire) {
    session->wire = wire;
    if (can_send(session))
        provider_send(session, plain);
    session->wire = NULL;
    return can_send(session);
}

void tls_close(struct tls_session *session, struct buffer *wire) {
    if (!can_send(session))
        return;
    session->close_sent = true;
    session->wire = wire;
    provider_close(session);
    session->wire = NULL;
}

bool tls_is_established(const struct tls_session *session) {
    return session->established;
}

enum tls_protocol tls_chosen_protocol(const struct tls_session *session) {
    return session->protocol;
}

struct text tls_named_protocol(const struct tls_session *session) {
    return session->named_protocol ? session->context->named_protocols[session->named_protocol - 1]
                                   : TEXT_NONE;
}

const char *tls_failure(const struct tls_session *session) {
    return session->failure ? session->failure : "no failure";
}

static struct text text_or_empty(const char *string) {
    return text_of(string ? string : "");
}

void tls_describe(const struct tls_session *session, struct tls_details *details) {
    static const char *const schemes[] = {
        [SIGNED_ED25519] = "ed25519",
        [SIGNED_ECDSA] = "ecdsa_secp256r1_sha256",
        "ecdsa_secp384r1_sha384",
        "ecdsa_secp521r1_sha512",
        [SIGNED_RSA_PSS] = "rsa_pss_rsae_sha256",
        "rsa_pss_rsae_sha384",
        "rsa_pss_rsae_sha512",
        [SIGNED_RSA] = "rsa_pkcs1_sha256",
        "rsa_pkcs1_sha384",
        "rsa_pkcs1_sha512",
    };
    *details = (struct tls_details){
        .signature = text_or_empty(schemes[session->signature]),
        .peer_signature = text_or_empty(schemes[session->peer_signature]),
        .version = text_or_empty(session->version),
        .cipher = text_or_empty(session->cipher),
        .group = text_or_empty(session->group),
        .server_name = text_or_empty(session->name),
        .resumed = session->resumed,
    };
}
