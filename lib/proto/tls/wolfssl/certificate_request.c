/* Asks clients for a certificate, and names the CAs that it should come from. */
#include "proto/tls/wolfssl/private.h"

#include <wolfssl/wolfcrypt/asn.h>
#ifdef WOLFSSL_USER_SETTINGS
#include <wolfssl/internal.h>
#endif

enum {
    /* wolfSSL cuts a longer name short. */
    LONGEST_NAME = WC_ASN_NAME_MAX
};

/*
 * wolfSSL sends a name's original bytes, but its parser keeps those only in a build with all of its
 * OpenSSL layer, which a system's build has. For the bundled build the bytes are put in place here.
 */
static WOLFSSL_X509_NAME *library_name(struct text name) {
    if (name.length > LONGEST_NAME)
        return NULL;
#ifdef WOLFSSL_USER_SETTINGS
    WOLFSSL_X509_NAME *made = wolfSSL_X509_NAME_new();
    if (made && name.length) {
        memcpy(made->raw, name.data, name.length);
        made->rawLen = (int)name.length;
    }
    return made;
#else
    char storage[4 + LONGEST_NAME];
    struct buffer der = buffer_over(storage, sizeof storage);
    der_write_header(DER_SEQUENCE, name.length, &der);
    buffer_append(&der, name);
    unsigned char *bytes = (unsigned char *)storage;
    return wolfSSL_d2i_X509_NAME(NULL, &bytes, (long)der.length);
#endif
}

static bool add_name(void *names, struct text subject) {
    WOLFSSL_X509_NAME *name = library_name(subject);
    if (name && wolfSSL_sk_X509_NAME_push(names, name) > 0)
        return true;
    wolfSSL_X509_NAME_free(name);
    return false;
}

bool certificate_request_attach(const struct tls_context *context, WOLFSSL_CTX *library) {
    bool is_required = context_requires_certificate(context);
    wolfSSL_CTX_set_verify(
        library, WOLFSSL_VERIFY_PEER | (is_required ? WOLFSSL_VERIFY_FAIL_IF_NO_PEER_CERT : 0),
        NULL);
    WOLFSSL_STACK *names = wolfSSL_sk_X509_NAME_new(NULL);
    if (!names)
        return false;
    if (context_list_authorities(context, add_name, names))
        wolfSSL_CTX_set_client_CA_list(library, names);
    else
        wolfSSL_sk_X509_NAME_pop_free(names, NULL);
    return true;
}
