/* Connects wolfSSL's QUIC interface to ngtcp2, for the handshake. */
#include "proto/tls/wolfssl/private.h"

#include <ngtcp2/ngtcp2_crypto.h>
#include <ngtcp2/ngtcp2_crypto_wolfssl.h>
#include <wolfssl/quic.h>

static ngtcp2_conn *ngtcp2_of_library(const WOLFSSL *library) {
    return wolfSSL_get_app_data(library);
}

static bool understate_id_limit(WOLFSSL *library, ngtcp2_conn *ngtcp2) {
    uint8_t bytes[QUIC_LONGEST_PARAMETERS];
    size_t length = quic_write_server_parameters(ngtcp2, bytes);
    return length && wolfSSL_set_quic_transport_params(library, bytes, length) == WOLFSSL_SUCCESS;
}

static int on_secrets(WOLFSSL *library, WOLFSSL_ENCRYPTION_LEVEL given, const uint8_t *reading,
                      const uint8_t *writing, size_t length) {
    ngtcp2_conn *ngtcp2 = ngtcp2_of_library(library);
    ngtcp2_encryption_level level = ngtcp2_crypto_wolfssl_from_wolfssl_encryption_level(given);
    /* Without its key no early data can be read, whatever TLS is set to do. */
    if (level == NGTCP2_ENCRYPTION_LEVEL_0RTT)
        return 1;
    if (reading && ngtcp2_crypto_derive_and_install_rx_key(ngtcp2, NULL, NULL, NULL, level, reading,
                                                           length) != 0)
        return 0;
    if (writing && ngtcp2_crypto_derive_and_install_tx_key(ngtcp2, NULL, NULL, NULL, level, writing,
                                                           length) != 0)
        return 0;
    /* With that key, ngtcp2's helper has just given wolfSSL a server's transport parameters. */
    return !writing || level != NGTCP2_ENCRYPTION_LEVEL_HANDSHAKE ||
           !ngtcp2_conn_is_server2(ngtcp2) || understate_id_limit(library, ngtcp2);
}

static int on_message(WOLFSSL *library, WOLFSSL_ENCRYPTION_LEVEL level, const uint8_t *bytes,
                      size_t length) {
    return ngtcp2_conn_submit_crypto_data(
               ngtcp2_of_library(library),
               ngtcp2_crypto_wolfssl_from_wolfssl_encryption_level(level), bytes, length) == 0;
}

static int on_flush(WOLFSSL *library) {
    (void)library;
    return 1;
}

static int on_alert(WOLFSSL *library, WOLFSSL_ENCRYPTION_LEVEL level, uint8_t alert) {
    (void)level;
    ngtcp2_conn_set_tls_alert(ngtcp2_of_library(library), alert);
    return 1;
}

static const WOLFSSL_QUIC_METHOD method = {on_secrets, on_message, on_flush, on_alert};

bool provider_quic_attach(struct tls_session *session, ngtcp2_conn *ngtcp2) {
    WOLFSSL *library = library_of(session);
    char protocol[] = "h3";
    if (!session->acceptor && wolfSSL_UseALPN(library, protocol, sizeof protocol - 1,
                                              WOLFSSL_ALPN_FAILED_ON_MISMATCH) != WOLFSSL_SUCCESS) {
        session_fail(session, "out of memory");
        return false;
    }
    if (wolfSSL_SetMinVersion(library, WOLFSSL_TLSV1_3) != WOLFSSL_SUCCESS ||
        wolfSSL_set_quic_method(library, &method) != WOLFSSL_SUCCESS ||
        wolfSSL_set_app_data(library, ngtcp2) != WOLFSSL_SUCCESS)
        return false;
    wolfSSL_set_quic_use_legacy_codepoint(library, 0);
    ngtcp2_conn_set_tls_native_handle(ngtcp2, library);
    return true;
}

bool provider_quic_receive(struct tls_session *session, ngtcp2_conn *ngtcp2, int level,
                           struct text bytes) {
    second_hello_prepare(session);
    if (ngtcp2_crypto_read_write_crypto_data(ngtcp2, (ngtcp2_encryption_level)level,
                                             BYTES(bytes)) == 0)
        return true;
    session_fail_with(session, WOLFSSL_FATAL_ERROR);
    return false;
}

void provider_quic_detach(struct tls_session *session, ngtcp2_conn *ngtcp2) {
    if (!library_of(session))
        return;
    ngtcp2_conn_set_tls_native_handle(ngtcp2, NULL);
    wolfSSL_free(library_of(session));
    wolf_of(session)->library = NULL;
}
