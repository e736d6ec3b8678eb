/*
 * Asks for a peer's certificates, and hands them to our own judge in place of OpenSSL's, so that a
 * chain gets one verdict with every provider. OpenSSL checks that the peer has the leaf's key.
 */
#include "proto/tls/openssl/private.h"

enum {
    /* A whole chain, whose leaf may have hundreds of names. */
    MOST_CHAIN_BYTES = 64 * 1024
};

struct peer_chain {
    unsigned char *encodings[MOST_PEER_CERTIFICATES];
    struct x509 certificates[MOST_PEER_CERTIFICATES];
    size_t count;
};

/* The error that makes OpenSSL send the fitting alert to a peer that was refused. */
static int error_of(enum verdict verdict) {
    if (verdict == VERDICT_VALID)
        return X509_V_ERR_OUT_OF_MEM;
    if (verdict_only_lacks_a_ca(verdict))
        return X509_V_ERR_UNABLE_TO_GET_ISSUER_CERT_LOCALLY;
    if (verdict == VERDICT_EXPIRED || verdict == VERDICT_NOT_YET_VALID)
        return X509_V_ERR_CERT_HAS_EXPIRED;
    return verdict == VERDICT_REVOKED ? X509_V_ERR_CERT_REVOKED : X509_V_ERR_CERT_REJECTED;
}

/* Only the leaf has to be readable: a path may not need the others. */
static bool judge(struct tls_session *session, const STACK_OF(X509) * sent,
                  struct peer_chain *chain) {
    if (sk_X509_num(sent) > MOST_PEER_CERTIFICATES) {
        session->verdict = VERDICT_MALFORMED;
        session_fail(session, FAILURE_LONG_CHAIN);
        return false;
    }
    for (int i = 0; i < sk_X509_num(sent); i++) {
        int length = i2d_X509(sk_X509_value(sent, i), &chain->encodings[i]);
        if (length <= 0)
            return false;
        if (x509_read(text_of_bytes(chain->encodings[i], (size_t)length),
                      &chain->certificates[chain->count]))
            chain->count++;
        if (!chain->count)
            break;
    }
    return chain->count ? session_judge_peer(session, chain->certificates, chain->count)
                        : session_refuse_peer(session, VERDICT_MALFORMED);
}

/* The store's untrusted certificates are all that the peer sent, the leaf first. */
static int on_certificates(X509_STORE_CTX *store, void *unused) {
    (void)unused;
    struct tls_session *session =
        session_of_ssl(X509_STORE_CTX_get_ex_data(store, SSL_get_ex_data_X509_STORE_CTX_idx()));
    ossl_of(session)->peer_sent_certificates = true;
    if (!session->context->trust)
        return true;
    struct peer_chain *chain = memory_zalloc(session->memory, sizeof *chain);
    bool is_admitted = chain && judge(session, X509_STORE_CTX_get0_untrusted(store), chain);
    for (size_t i = 0; chain && i < COUNT_OF(chain->encodings); i++)
        OPENSSL_free(chain->encodings[i]);
    memory_free(session->memory, chain);
    if (!is_admitted) {
        session_fail(session, "out of memory");
        X509_STORE_CTX_set_error(store, error_of(session->verdict));
    }
    return is_admitted;
}

static bool add_name(void *names, struct text subject) {
    char storage[MOST_AUTHORITY_NAME_BYTES];
    struct buffer der = buffer_over(storage, sizeof storage);
    der_write_header(DER_SEQUENCE, subject.length, &der);
    buffer_append(&der, subject);
    const unsigned char *next = (const unsigned char *)storage;
    X509_NAME *name = d2i_X509_NAME(NULL, &next, (long)der.length);
    if (name && sk_X509_NAME_push((STACK_OF(X509_NAME) *)names, name))
        return true;
    X509_NAME_free(name);
    return false;
}

static bool name_authorities(const struct tls_context *context, SSL_CTX *provided) {
    STACK_OF(X509_NAME) *names = sk_X509_NAME_new_null();
    if (!names)
        return false;
    if (context_list_authorities(context, add_name, names))
        SSL_CTX_set_client_CA_list(provided, names);
    else
        sk_X509_NAME_pop_free(names, X509_NAME_free);
    return true;
}

bool peer_certificates_attach(const struct tls_context *context, SSL_CTX *provided) {
    int mode = context->trust ? SSL_VERIFY_PEER : SSL_VERIFY_NONE;
    bool asks_clients = context->trust && context->is_server;
    if (asks_clients && context_requires_certificate(context))
        mode |= SSL_VERIFY_FAIL_IF_NO_PEER_CERT;
    SSL_CTX_set_verify(provided, mode, NULL);
    SSL_CTX_set_cert_verify_callback(provided, on_certificates, NULL);
    SSL_CTX_set_max_cert_list(provided, MOST_CHAIN_BYTES);
    return !asks_clients || name_authorities(context, provided);
}
