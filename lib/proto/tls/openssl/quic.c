/*
 * Connects OpenSSL's QUIC interface to ngtcp2. ngtcp2's helper makes the keys and protects the
 * packets. Its callbacks for the handshake are not used, because they take bytes of any encryption
 * level for the one that TLS expects.
 */
#include "proto/tls/openssl/private.h"

#include <ngtcp2/ngtcp2_crypto.h>
#include <ngtcp2/ngtcp2_crypto_ossl.h>
#include <openssl/core_dispatch.h>

struct quic_handshake {
    ngtcp2_conn *ngtcp2;
    ngtcp2_crypto_ossl_ctx *helper;
    ngtcp2_encryption_level reading;
    ngtcp2_encryption_level writing;
    size_t lent; /* How much of the input OpenSSL has been shown and has not yet released. */
    uint8_t parameters[QUIC_LONGEST_PARAMETERS]; /* A server's. OpenSSL makes no copy. */
};

/* The helper fetches its algorithms once, from whichever context is the thread's default. */
void quic_helper_start(OSSL_LIB_CTX *context) {
    OSSL_LIB_CTX *previous = OSSL_LIB_CTX_set0_default(context);
    (void)ngtcp2_crypto_ossl_init();
    OSSL_LIB_CTX_set0_default(previous);
}

/* Takes one of ngtcp2's results, and gives what OpenSSL expects of a callback. */
static int note(struct quic_handshake *quic, int result) {
    if (result != 0)
        ngtcp2_conn_set_tls_error(quic->ngtcp2, result);
    return result == 0;
}

static int on_send(SSL *ssl, const unsigned char *bytes, size_t length, size_t *taken, void *user) {
    (void)ssl;
    struct quic_handshake *quic = user;
    *taken = length;
    return note(quic, ngtcp2_conn_submit_crypto_data(quic->ngtcp2, quic->writing, bytes, length));
}

/* The bytes are only lent. If OpenSSL keeps any after the call, the session fails. */
static int on_receive(SSL *ssl, const unsigned char **bytes, size_t *length, void *user) {
    (void)user;
    struct ossl_session *ossl = ossl_of(session_of_ssl(ssl));
    *bytes = (const unsigned char *)ossl->input.data;
    *length = ossl->input.length;
    ossl->quic->lent += ossl->input.length;
    ossl->input = TEXT_NONE;
    return true;
}

static int on_release(SSL *ssl, size_t length, void *user) {
    (void)ssl;
    struct quic_handshake *quic = user;
    quic->lent -= MIN(length, quic->lent);
    return true;
}

static bool set_server_parameters(SSL *ssl, struct quic_handshake *quic) {
    size_t length = quic_write_server_parameters(quic->ngtcp2, quic->parameters);
    return length && SSL_set_quic_tls_transport_params(ssl, quic->parameters, length);
}

static int on_secret(SSL *ssl, uint32_t protection, int is_writing, const unsigned char *secret,
                     size_t length, void *user) {
    struct quic_handshake *quic = user;
    ngtcp2_encryption_level level = ngtcp2_crypto_ossl_from_ossl_encryption_level(protection);
    /* Without its key no early data can be read, whatever TLS is set to do. */
    if (level == NGTCP2_ENCRYPTION_LEVEL_0RTT)
        return true;
    if (!is_writing) {
        quic->reading = level;
        return ngtcp2_crypto_derive_and_install_rx_key(quic->ngtcp2, NULL, NULL, NULL, level,
                                                       secret, length) == 0;
    }
    quic->writing = level;
    /* With the handshake's key, the helper gives OpenSSL parameters that have to be replaced. */
    return ngtcp2_crypto_derive_and_install_tx_key(quic->ngtcp2, NULL, NULL, NULL, level, secret,
                                                   length) == 0 &&
           (level != NGTCP2_ENCRYPTION_LEVEL_HANDSHAKE || !SSL_is_server(ssl) ||
            set_server_parameters(ssl, quic));
}

static int on_parameters(SSL *ssl, const unsigned char *bytes, size_t length, void *user) {
    (void)ssl;
    struct quic_handshake *quic = user;
    return note(quic,
                ngtcp2_conn_decode_and_set_remote_transport_params(quic->ngtcp2, bytes, length));
}

static int on_alert(SSL *ssl, unsigned char alert, void *user) {
    (void)ssl;
    ngtcp2_conn_set_tls_alert(((struct quic_handshake *)user)->ngtcp2, alert);
    return true;
}

static const OSSL_DISPATCH callbacks_for_openssl[] = {
    {OSSL_FUNC_SSL_QUIC_TLS_CRYPTO_SEND, (void (*)(void))on_send},
    {OSSL_FUNC_SSL_QUIC_TLS_CRYPTO_RECV_RCD, (void (*)(void))on_receive},
    {OSSL_FUNC_SSL_QUIC_TLS_CRYPTO_RELEASE_RCD, (void (*)(void))on_release},
    {OSSL_FUNC_SSL_QUIC_TLS_YIELD_SECRET, (void (*)(void))on_secret},
    {OSSL_FUNC_SSL_QUIC_TLS_GOT_TRANSPORT_PARAMS, (void (*)(void))on_parameters},
    {OSSL_FUNC_SSL_QUIC_TLS_ALERT, (void (*)(void))on_alert},
    OSSL_DISPATCH_END,
};

static bool attach(struct tls_session *session, ngtcp2_conn *ngtcp2) {
    struct quic_handshake *quic = ossl_of(session)->quic =
        memory_zalloc(session->memory, sizeof *quic);
    if (!quic || ngtcp2_crypto_ossl_ctx_new(&quic->helper, ssl_of(session)) != 0)
        return false;
    quic->ngtcp2 = ngtcp2;
    quic->reading = quic->writing = NGTCP2_ENCRYPTION_LEVEL_INITIAL;
    ngtcp2_conn_set_tls_native_handle(ngtcp2, quic->helper);
    return SSL_set_quic_tls_cbs(ssl_of(session), callbacks_for_openssl, quic) &&
           (session->acceptor || provider_offer_protocols(session, TEXT("h3")));
}

bool provider_quic_attach(struct tls_session *session, ngtcp2_conn *ngtcp2) {
    if (!(session->context->versions & TLS_VERSION_1_3))
        return false;
    struct host_errors *errors = errors_set_aside();
    bool is_attached = attach(session, ngtcp2);
    errors_restore(errors);
    if (!is_attached)
        session_fail(session, "out of memory");
    return is_attached;
}

static void refuse_message(struct tls_session *session, ngtcp2_conn *ngtcp2) {
    session_fail(session, "a TLS message came at the wrong encryption level");
    ngtcp2_conn_set_tls_alert(ngtcp2, ALERT_UNEXPECTED_MESSAGE);
}

static void advance(struct tls_session *session, ngtcp2_conn *ngtcp2) {
    struct ossl_session *ossl = ossl_of(session);
    int result = SSL_do_handshake(ossl->ssl);
    if (result != 1 && SSL_get_error(ossl->ssl, result) != SSL_ERROR_WANT_READ)
        session_fail_with_error(session);
    else if (ossl->quic->lent || ossl->input.length)
        refuse_message(session, ngtcp2);
    else if (result == 1)
        ngtcp2_conn_tls_handshake_completed(ngtcp2);
}

bool provider_quic_receive(struct tls_session *session, ngtcp2_conn *ngtcp2, int level,
                           struct text bytes) {
    struct ossl_session *ossl = ossl_of(session);
    if (!ossl->quic || level != (int)ossl->quic->reading)
        refuse_message(session, ngtcp2);
    if (session->status == TLS_FAILED)
        return false;
    struct host_errors *errors = errors_set_aside();
    ossl->input = bytes;
    advance(session, ngtcp2);
    ossl->input = TEXT_NONE;
    errors_restore(errors);
    return session->status != TLS_FAILED;
}

void quic_handshake_free(struct tls_session *session) {
    struct ossl_session *ossl = ossl_of(session);
    if (ossl->quic)
        ngtcp2_crypto_ossl_ctx_del(ossl->quic->helper);
    memory_free(session->memory, ossl->quic);
    ossl->quic = NULL;
}

void provider_quic_detach(struct tls_session *session, ngtcp2_conn *ngtcp2) {
    if (!ssl_of(session))
        return;
    ngtcp2_conn_set_tls_native_handle(ngtcp2, NULL);
    session_close_ssl(session);
}

/* The helper writes a client's hello, and a handshake empties the error queue. */
static int on_client_initial(ngtcp2_conn *ngtcp2, void *user) {
    struct host_errors *errors = errors_set_aside();
    int result = ngtcp2_crypto_client_initial_cb(ngtcp2, user);
    errors_restore(errors);
    return result;
}

/* Protecting a packet leaves the error queue alone, even when the packet is forged. */
void provider_quic_tune(ngtcp2_callbacks *callbacks) {
    callbacks->client_initial = on_client_initial;
}
