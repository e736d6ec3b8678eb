/* Reads out the signature schemes that a handshake used. */
#include "proto/tls/wolfssl/private.h"

#ifdef WOLFSSL_USER_SETTINGS
#include <wolfssl/internal.h>

static uint8_t scheme_of(byte algorithm, byte hash) {
    if (algorithm == ed25519_sa_algo)
        return SIGNED_ED25519;
    if (hash < sha256_mac || hash > sha512_mac)
        return SIGNED_NONE;
    int first = algorithm == ecc_dsa_sa_algo   ? SIGNED_ECDSA
                : algorithm == rsa_pss_sa_algo ? SIGNED_RSA_PSS
                : algorithm == rsa_sa_algo     ? SIGNED_RSA
                                               : SIGNED_NONE;
    return (uint8_t)(first == SIGNED_NONE ? first : first + hash - sha256_mac);
}
#endif

/* The public calls for this are not in every build, so a system's wolfSSL goes without. */
void schemes_note(struct tls_session *session) {
    if (session->resumed)
        return;
#ifdef WOLFSSL_USER_SETTINGS
    const WOLFSSL *library = library_of(session);
    if (library->specs.kea != rsa_kea)
        session->signature = scheme_of(library->options.sigAlgo, library->options.hashAlgo);
    session->peer_signature =
        scheme_of(library->options.peerSigAlgo, library->options.peerHashAlgo);
#endif
}
