/* Says why a session failed, in an operator's words where the cause is a common one. */
#include "proto/tls/wolfssl/private.h"

static const char *explain(int error) {
    switch (error) {
    case NO_PEER_CERT:
        return FAILURE_NO_CERTIFICATE;
    case MAX_CHAIN_ERROR:
        return FAILURE_LONG_CHAIN;
    case VERSION_ERROR:
        return FAILURE_NO_VERSION;
    case MATCH_SUITE_ERROR:
        return FAILURE_NO_ALGORITHM;
    case MEMORY_E:
        return "out of memory";
    default:
        return NULL;
    }
}

void session_fail_with(struct tls_session *session, int result) {
    WOLFSSL *library = library_of(session);
    int error = wolfSSL_get_error(library, result);
    const char *words = explain(error);
    WOLFSSL_ALERT_HISTORY history;
    if (error == FATAL_ERROR && wolfSSL_get_alert_history(library, &history) == WOLFSSL_SUCCESS)
        words = alert_explain(history.last_rx.code);
    session_fail(session, words ? words : wolfSSL_ERR_reason_error_string((unsigned long)error));
}
