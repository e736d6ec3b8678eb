/* Says why a session failed, in an operator's words where the cause is a common one. */
#include "proto/tls/openssl/private.h"

static const char *explain(int reason) {
    switch (reason) {
    case SSL_R_PEER_DID_NOT_RETURN_A_CERTIFICATE:
        return FAILURE_NO_CERTIFICATE;
    case SSL_R_UNSUPPORTED_PROTOCOL:
    case SSL_R_VERSION_TOO_LOW:
    case SSL_R_WRONG_SSL_VERSION:
        return FAILURE_NO_VERSION;
    case SSL_R_NO_SHARED_CIPHER:
    case SSL_R_NO_SHARED_GROUPS:
    case SSL_R_NO_SHARED_SIGNATURE_ALGORITHMS:
    case SSL_R_NO_SUITABLE_KEY_SHARE:
    case SSL_R_NO_SUITABLE_SIGNATURE_ALGORITHM:
        return FAILURE_NO_ALGORITHM;
    default:
        return reason >= SSL_AD_REASON_OFFSET ? alert_explain(reason - SSL_AD_REASON_OFFSET) : NULL;
    }
}

void session_fail_with_error(struct tls_session *session) {
    unsigned long error = ERR_peek_error();
    const char *words = ERR_GET_LIB(error) == ERR_LIB_SSL ? explain(ERR_GET_REASON(error)) : NULL;
    if (errors_show_no_memory())
        words = "out of memory";
    session_fail(session, words ? words : errors_reason());
}
