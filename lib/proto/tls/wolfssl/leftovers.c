/* Frees what wolfSSL keeps of a finished handshake only to answer calls of its OpenSSL layer. */
#include "proto/tls/wolfssl/private.h"

#ifdef WOLFSSL_USER_SETTINGS
#include <wolfssl/internal.h>
#endif

/* Each list of ciphers takes 2 KB. No public call frees them, so a system's wolfSSL keeps them. */
void leftovers_free(struct tls_session *session) {
#ifdef WOLFSSL_USER_SETTINGS
    FreeSuites(library_of(session));
#else
    (void)session;
#endif
}
