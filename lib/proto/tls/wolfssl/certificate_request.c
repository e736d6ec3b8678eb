/* Asks clients for a certificate, and names the CAs that it should come from. */
#include "proto/tls/wolfssl/private.h"

#include <wolfssl/wolfcrypt/asn.h>
#ifdef WOLFSSL_USER_SETTINGS
#include <wolfssl/internal.h>
#endif

enum {
    /* The request must fit one record, and wolfSSL cuts a longer name short. */
    MOST_NAME_BYTES = 15 * 1024,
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

static bool is_named_earlier(const struct authority *first, const struct authority *authority) {
    for (const struct authority *other = first; other < authority; other++)
        if (text_equal(other->certificate.subject, authority->certificate.subject))
            return true;
    return false;
}

static bool list_names(const struct tls_context *context, WOLFSSL_STACK *names) {
    const struct authority *authorities = context->trust->authorities.items;
    size_t bytes = 0;
    for (size_t i = 0; i < context->named_authorities; i++) {
        struct text subject = authorities[i].certificate.subject;
        if (is_named_earlier(authorities, &authorities[i]))
            continue;
        bytes += 2 + der_header_size(subject.length) + subject.length;
        WOLFSSL_X509_NAME *name = bytes <= MOST_NAME_BYTES ? library_name(subject) : NULL;
        if (!name || wolfSSL_sk_X509_NAME_push(names, name) <= 0) {
            wolfSSL_X509_NAME_free(name);
            return false;
        }
    }
    return bytes > 0;
}

/* A client takes a list as complete, so if one name can't be sent then none is. */
bool certificate_request_attach(const struct tls_context *context, WOLFSSL_CTX *library) {
    bool is_required =
        context->client_check == TLS_CLIENT_REQUIRED && !context->defers_client_check;
    wolfSSL_CTX_set_verify(
        library, WOLFSSL_VERIFY_PEER | (is_required ? WOLFSSL_VERIFY_FAIL_IF_NO_PEER_CERT : 0),
        NULL);
    WOLFSSL_STACK *names = wolfSSL_sk_X509_NAME_new(NULL);
    if (!names)
        return false;
    if (list_names(context, names))
        wolfSSL_CTX_set_client_CA_list(library, names);
    else
        wolfSSL_sk_X509_NAME_pop_free(names, NULL);
    return true;
}
