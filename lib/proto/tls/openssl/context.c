/*
 * Sets an OpenSSL context up as one of our contexts says. OpenSSL begins each with the settings in
 * the machine's openssl.cnf, so every setting that matters is made here, even to its default.
 */
#include "proto/tls/openssl/private.h"

/* SHA-2 and EdDSA, whatever the security level. */
static const char signature_schemes[] =
    "ECDSA+SHA256:ECDSA+SHA384:ECDSA+SHA512:ed25519:ed448:"
    "rsa_pss_rsae_sha256:rsa_pss_rsae_sha384:rsa_pss_rsae_sha512:"
    "rsa_pss_pss_sha256:rsa_pss_pss_sha384:rsa_pss_pss_sha512:RSA+SHA256:RSA+SHA384:RSA+SHA512";

static void set_options(const struct tls_context *context, SSL_CTX *provided) {
    /* A server without RFC 5746 is allowed, as old devices are, since we never renegotiate. */
    uint64_t options = SSL_OP_NO_COMPRESSION | SSL_OP_NO_RENEGOTIATION |
                       SSL_OP_ENABLE_MIDDLEBOX_COMPAT | SSL_OP_LEGACY_SERVER_CONNECT;
#ifdef SSL_OP_NO_TX_CERTIFICATE_COMPRESSION
    options |= SSL_OP_NO_TX_CERTIFICATE_COMPRESSION | SSL_OP_NO_RX_CERTIFICATE_COMPRESSION;
#endif
    if (context->is_server && !context->client_cipher_order)
        options |= SSL_OP_CIPHER_SERVER_PREFERENCE;
    SSL_CTX_clear_options(provided, UINT64_MAX);
    SSL_CTX_set_options(provided, options);
    SSL_CTX_set_mode(provided, SSL_MODE_RELEASE_BUFFERS | SSL_MODE_NO_AUTO_CHAIN);
    /* How strong a key must be is decided with the rest of its certificate. */
    SSL_CTX_set_security_level(provided, 0);
}

static bool set_versions(unsigned versions, SSL_CTX *provided) {
    int least = versions & TLS_VERSION_1_2 ? TLS1_2_VERSION : TLS1_3_VERSION;
    int most = versions & TLS_VERSION_1_3 ? TLS1_3_VERSION : TLS1_2_VERSION;
    return SSL_CTX_set_min_proto_version(provided, least) &&
           SSL_CTX_set_max_proto_version(provided, most);
}

static bool set_ciphers(const struct tls_context *context, enum tls_version version,
                        int (*set)(SSL_CTX *provided, const char *names), SSL_CTX *provided) {
    char storage[1024];
    struct buffer names = buffer_over(storage, sizeof storage);
    ciphers_write(&context->ciphers, version, &names);
    return !(context->versions & version) || (buffer_string(&names) && set(provided, storage));
}

static bool set_algorithms(const struct tls_context *context, SSL_CTX *provided) {
    char storage[128];
    struct buffer groups = buffer_over(storage, sizeof storage);
    groups_write(&context->groups, &groups);
    return set_versions(context->versions, provided) &&
           set_ciphers(context, TLS_VERSION_1_3, SSL_CTX_set_ciphersuites, provided) &&
           set_ciphers(context, TLS_VERSION_1_2, SSL_CTX_set_cipher_list, provided) &&
           buffer_string(&groups) && SSL_CTX_set1_groups_list(provided, storage) &&
           SSL_CTX_set1_sigalgs_list(provided, signature_schemes) &&
           SSL_CTX_set1_client_sigalgs_list(provided, signature_schemes);
}

/* The site has been chosen already. Without this callback the client would not be told so. */
static int acknowledge_name(SSL *ssl, int *alert, void *unused) {
    (void)ssl, (void)alert, (void)unused;
    return SSL_TLSEXT_ERR_OK;
}

static bool set_serving(SSL_CTX *provided) {
    SSL_CTX_set_alpn_select_cb(provided, session_select_protocol, NULL);
    /* The second call sets how much early data is skipped. None is ever accepted. */
    return SSL_CTX_set_tlsext_servername_callback(provided, acknowledge_name) &&
           SSL_CTX_set_recv_max_early_data(provided, MOST_EARLY_BYTES);
}

static bool configure(const struct tls_context *context, const struct credential *credential,
                      SSL_CTX *provided, struct problem *problem) {
    set_options(context, provided);
    if (!set_algorithms(context, provided))
        return problem_set(problem, "the TLS library lacks one of the ciphers or groups");
    const struct provider_credential *own = credential ? credential->provided : NULL;
    if (own && !SSL_CTX_use_cert_and_key(provided, own->leaf, own->key, own->issuers, true))
        return problem_set(problem, "the TLS library can't use a certificate: %s", errors_reason());
    return ((!context->is_server || set_serving(provided)) &&
            resumption_attach(context, provided) && peer_certificates_attach(context, provided)) ||
           problem_out_of_memory(problem);
}

struct provider_context *provider_context_new(const struct tls_context *context,
                                              const struct credential *credential,
                                              struct problem *problem) {
    const struct library *library = library_get();
    struct host_errors *errors = errors_set_aside();
    const SSL_METHOD *method = context->is_server ? TLS_server_method() : TLS_client_method();
    SSL_CTX *provided = library ? SSL_CTX_new_ex(library->context, NULL, method) : NULL;
    if (!provided) {
        problem_set(problem, "the TLS library can't start: %s", errors_reason());
    } else if (!configure(context, credential, provided, problem)) {
        SSL_CTX_free(provided);
        provided = NULL;
    }
    errors_restore(errors);
    return (struct provider_context *)provided;
}

void provider_context_free(struct provider_context *provided) {
    SSL_CTX_free((SSL_CTX *)provided);
}
