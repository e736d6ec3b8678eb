/* Starts OpenSSL's side of a session in either role, and reads out what it has negotiated. */
#include "edge_features.h"
#include "proto/tls/openssl/private.h"
#include "proto/tls/resumption/resumption.h"

#include <openssl/rand.h>

struct tls_session *provider_session_new(const struct memory *memory) {
    struct ossl_session *ossl = memory_zalloc(memory, sizeof *ossl);
    return ossl ? &ossl->common : NULL;
}

void session_close_ssl(struct tls_session *session) {
    struct host_errors *errors = errors_set_aside();
    SSL_free(ssl_of(session));
    ossl_of(session)->ssl = NULL;
#if FEATURE_HTTP3
    quic_handshake_free(session);
#endif
    errors_restore(errors);
}

void provider_session_free(struct tls_session *session) {
    if (ssl_of(session))
        session_close_ssl(session);
    memory_free(session->memory, ossl_of(session));
}

bool provider_random(struct tls_session *session, void *bytes, size_t count) {
    (void)session;
    const struct library *library = library_get();
    return library && RAND_priv_bytes_ex(library->context, bytes, count, 0) == 1;
}

struct text provider_session_id(const struct tls_session *session) {
    unsigned length = 0;
    const SSL_SESSION *own = SSL_get_session(ssl_of(session));
    const unsigned char *id = own ? SSL_SESSION_get_id(own, &length) : NULL;
    return text_of_bytes(id, length);
}

static bool open_ssl(struct tls_session *session, struct provider_context *provided) {
    const struct library *library = library_get();
    SSL *ssl = ossl_of(session)->ssl = SSL_new((SSL_CTX *)provided);
    BIO *records = library && ssl ? BIO_new_ex(library->context, library->records) : NULL;
    if (!records)
        return false;
    BIO_set_data(records, session);
    BIO_set_init(records, true);
    SSL_set_bio(ssl, records, records);
    if (session->acceptor)
        SSL_set_accept_state(ssl);
    else
        SSL_set_connect_state(ssl);
    return SSL_set_app_data(ssl, session);
}

/* An empty slot leaves the session without a certificate, so that its handshake fails. */
static bool load_from_slot(struct tls_session *session) {
    struct credential *credential = slot_take_credential(session->context->slot);
    const struct provider_credential *own = credential ? credential->provided : NULL;
    bool is_done =
        !own || SSL_use_cert_and_key(ssl_of(session), own->leaf, own->key, own->issuers, true);
    credential_release(credential);
    return is_done;
}

static bool allow_resuming(struct tls_session *session) {
    bool has_tickets = resumption_has_tickets(session);
    if (!has_tickets)
        SSL_set_options(ssl_of(session), SSL_OP_NO_TICKET);
    /* With that option, a ticket of TLS 1.3 only names an entry in the cache. */
    return SSL_set_num_tickets(ssl_of(session), has_tickets || resumption_has_cache(session));
}

bool provider_accept(struct tls_session *session, const struct profile *profile,
                     const struct hello *hello, struct text protocol) {
    (void)hello;
    ossl_of(session)->protocol = protocol;
    struct host_errors *errors = errors_set_aside();
    bool is_open = open_ssl(session, profile->provided) && allow_resuming(session) &&
                   (profile->credential || load_from_slot(session));
    errors_restore(errors);
    return is_open;
}

/* The protocol was chosen from the first hello, and a second hello must still offer it. */
int session_select_protocol(SSL *ssl, const unsigned char **name, unsigned char *name_length,
                            const unsigned char *offered, unsigned offered_length, void *unused) {
    (void)unused;
    struct text protocol = ossl_of(session_of_ssl(ssl))->protocol;
    if (!protocol.length)
        return SSL_TLSEXT_ERR_NOACK;
    *name = (const unsigned char *)protocol.data;
    *name_length = (unsigned char)protocol.length;
    return hello_offers(text_of_bytes(offered, offered_length), protocol)
               ? SSL_TLSEXT_ERR_OK
               : SSL_TLSEXT_ERR_ALERT_FATAL;
}

bool provider_offer_protocols(struct tls_session *session, struct text protocols) {
    unsigned char storage[64];
    struct buffer list = buffer_over(storage, sizeof storage);
    while (protocols.length) {
        struct text name = text_split(&protocols, ',');
        buffer_append_byte(&list, (char)name.length);
        buffer_append(&list, name);
    }
    struct host_errors *errors = errors_set_aside();
    /* Unlike the rest of OpenSSL, this call gives zero for success. */
    bool is_set = !list.failed && (!list.length || SSL_set_alpn_protos(ssl_of(session), storage,
                                                                       (unsigned)list.length) == 0);
    errors_restore(errors);
    return is_set;
}

bool provider_connect(struct tls_session *session, struct text server_name) {
    char storage[32];
    struct buffer protocols = buffer_over(storage, sizeof storage);
    protocols_write(session->context->protocols, &protocols);
    struct host_errors *errors = errors_set_aside();
    /* A name that is sent is the session's own, which ends in the NUL that OpenSSL needs. */
    bool is_open =
        open_ssl(session, session->context->profiles[0].provided) &&
        (!server_name.length || SSL_set_tlsext_host_name(ssl_of(session), session->name));
    errors_restore(errors);
    return is_open && provider_offer_protocols(session, buffer_text(&protocols));
}

/* These are the names that $ssl_curve has with every provider. */
static const char *group_name(long group) {
    switch (group) {
    case NID_X25519:
        return "X25519";
    case NID_X9_62_prime256v1:
        return "SECP256R1";
    case NID_secp384r1:
        return "SECP384R1";
    case NID_secp521r1:
        return "SECP521R1";
    case TLSEXT_nid_unknown | GROUP_X25519_MLKEM768:
        return "X25519MLKEM768";
    default:
        return NULL;
    }
}

static uint8_t scheme_of(int algorithm, int hash) {
    if (algorithm == EVP_PKEY_ED25519)
        return SIGNED_ED25519;
    int first = algorithm == EVP_PKEY_EC        ? SIGNED_ECDSA
                : algorithm == EVP_PKEY_RSA_PSS ? SIGNED_RSA_PSS
                : algorithm == EVP_PKEY_RSA     ? SIGNED_RSA
                                                : SIGNED_NONE;
    int step = hash == NID_sha256 ? 0 : hash == NID_sha384 ? 1 : hash == NID_sha512 ? 2 : -1;
    return (uint8_t)(first == SIGNED_NONE || step < 0 ? SIGNED_NONE : first + step);
}

static void note_schemes(struct tls_session *session, SSL *ssl, bool we_signed) {
    int algorithm = 0;
    int hash = 0;
    if (we_signed && SSL_get_signature_type_nid(ssl, &algorithm) &&
        SSL_get_signature_nid(ssl, &hash))
        session->signature = scheme_of(algorithm, hash);
    if (SSL_get_peer_signature_type_nid(ssl, &algorithm) && SSL_get_peer_signature_nid(ssl, &hash))
        session->peer_signature = scheme_of(algorithm, hash);
}

static void note_algorithms(struct tls_session *session, SSL *ssl) {
    const SSL_CIPHER *cipher = SSL_get_current_cipher(ssl);
    bool has_exchange = SSL_CIPHER_get_kx_nid(cipher) != NID_kx_rsa;
    session->version = SSL_get_version(ssl);
    session->cipher = SSL_CIPHER_get_name(cipher);
    if (has_exchange && (SSL_version(ssl) == TLS1_3_VERSION || !session->resumed))
        session->group = group_name(SSL_get_negotiated_group(ssl));
    if (!session->resumed)
        note_schemes(session, ssl, has_exchange);
}

void provider_finish_handshake(struct tls_session *session) {
    SSL *ssl = ssl_of(session);
    session->resumed = SSL_session_reused(ssl);
    if (!session_peer_is_proven(session, ossl_of(session)->peer_sent_certificates))
        session_fail(session, FAILURE_NO_CERTIFICATE);
    if (session->status == TLS_FAILED)
        return;
    session->established = true;
    note_algorithms(session, ssl);

    const unsigned char *name = NULL;
    unsigned length = 0;
    SSL_get0_alpn_selected(ssl, &name, &length);
    session->protocol = protocol_named(text_of_bytes(name, length));
}
