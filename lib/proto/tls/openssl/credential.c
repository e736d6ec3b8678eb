/* Decrypts our private keys, and has OpenSSL parse each credential once for all of its uses. */
#include "proto/tls/openssl/private.h"

#include <openssl/pem.h>

void provider_credential_free(struct provider_credential *provided) {
    if (!provided)
        return;
    X509_free(provided->leaf);
    sk_X509_pop_free(provided->issuers, X509_free);
    EVP_PKEY_free(provided->key);
    OPENSSL_free(provided);
}

static X509 *take_certificate(OSSL_LIB_CTX *context, struct text *chain) {
    const unsigned char *next = (const unsigned char *)chain->data;
    X509 *certificate = X509_new_ex(context, NULL);
    if (!certificate || !d2i_X509(&certificate, &next, (long)chain->length)) {
        X509_free(certificate);
        return NULL;
    }
    *chain = text_skip(*chain, (size_t)((const char *)next - chain->data));
    return certificate;
}

static bool parse_chain(OSSL_LIB_CTX *context, struct text chain,
                        struct provider_credential *provided) {
    provided->issuers = sk_X509_new_null();
    provided->leaf = take_certificate(context, &chain);
    if (!provided->issuers || !provided->leaf)
        return false;
    while (chain.length) {
        X509 *issuer = take_certificate(context, &chain);
        if (!issuer || !sk_X509_push(provided->issuers, issuer)) {
            X509_free(issuer);
            return false;
        }
    }
    return true;
}

/* Naming the kind of key spares OpenSSL from trying the decoders of all the others. */
static EVP_PKEY *parse_key(OSSL_LIB_CTX *context, struct text der, const X509 *leaf) {
    const EVP_PKEY *expected = X509_get0_pubkey(leaf);
    const unsigned char *next = (const unsigned char *)der.data;
    EVP_PKEY *key = expected ? d2i_PrivateKey_ex(EVP_PKEY_get_base_id(expected), NULL, &next,
                                                 (long)der.length, context, NULL)
                             : NULL;
    next = (const unsigned char *)der.data;
    return key ? key : d2i_AutoPrivateKey_ex(NULL, &next, (long)der.length, context, NULL);
}

static enum key_check parse(OSSL_LIB_CTX *context, const struct credential *credential,
                            const char **reason) {
    struct provider_credential *provided = credential->provided;
    *reason = "the TLS library can't read its certificates";
    if (parse_chain(context, credential->chain, provided)) {
        *reason = "it is malformed or of an unknown kind";
        provided->key = parse_key(context, credential->key, provided->leaf);
    }
    if (!provided->key)
        return errors_show_no_memory() ? KEY_CHECK_NO_MEMORY : KEY_CHECK_UNUSABLE;
    return X509_check_private_key(provided->leaf, provided->key) ? KEY_CHECK_PASSED
                                                                 : KEY_CHECK_MISMATCH;
}

enum key_check provider_check_key(struct credential *credential, const char **reason) {
    const struct library *library = library_get();
    struct host_errors *errors = errors_set_aside();
    provider_credential_free(credential->provided);
    credential->provided = library ? OPENSSL_zalloc(sizeof *credential->provided) : NULL;
    enum key_check check =
        credential->provided ? parse(library->context, credential, reason) : KEY_CHECK_NO_MEMORY;
    errors_restore(errors);
    return check;
}

static int give_password(char *room, int size, int is_writing, void *user) {
    (void)is_writing;
    struct buffer out = buffer_over(room, (size_t)size);
    buffer_append(&out, *(const struct text *)user);
    return out.failed ? -1 : (int)out.length;
}

bool private_key_write(const EVP_PKEY *key, struct buffer *der) {
    PKCS8_PRIV_KEY_INFO *info = key ? EVP_PKEY2PKCS8(key) : NULL;
    int length = info ? i2d_PKCS8_PRIV_KEY_INFO(info, NULL) : 0;
    unsigned char *room = length > 0 ? (unsigned char *)buffer_reserve(der, (size_t)length) : NULL;
    bool is_written = room && i2d_PKCS8_PRIV_KEY_INFO(info, &room) == length;
    der->length += is_written ? (size_t)length : 0;
    PKCS8_PRIV_KEY_INFO_free(info);
    return is_written;
}

enum key_check provider_decrypt_key(struct text pem, struct text password, struct buffer *der) {
    const struct library *library = library_get();
    if (!library)
        return KEY_CHECK_NO_MEMORY;
    struct host_errors *errors = errors_set_aside();
    /* For OpenSSL's older way of encrypting, the cipher comes from the thread's default context. */
    OSSL_LIB_CTX *previous = OSSL_LIB_CTX_set0_default(library->context);
    BIO *source = previous ? BIO_new_mem_buf(pem.data, (int)pem.length) : NULL;
    EVP_PKEY *key = source ? PEM_read_bio_PrivateKey_ex(source, NULL, give_password, &password,
                                                        library->context, NULL)
                           : NULL;
    buffer_clear(der);
    enum key_check check = private_key_write(key, der) ? KEY_CHECK_PASSED
                           : errors_show_no_memory()   ? KEY_CHECK_NO_MEMORY
                                                       : KEY_CHECK_UNUSABLE;
    EVP_PKEY_free(key);
    BIO_free(source);
    OSSL_LIB_CTX_set0_default(previous);
    errors_restore(errors);
    return check;
}
