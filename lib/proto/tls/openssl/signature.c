/* Verifies the signatures on certificates and revocation lists, by OpenSSL. */
#include "proto/tls/openssl/private.h"

#include <openssl/core_names.h>
#include <openssl/rsa.h>

static const char *const hashes[] = {
    [HASH_SHA1] = "SHA1",     [HASH_SHA224] = "SHA224", [HASH_SHA256] = "SHA256",
    [HASH_SHA384] = "SHA384", [HASH_SHA512] = "SHA512",
};

static EVP_PKEY *import_point(OSSL_LIB_CTX *context, const char *curve, struct text point) {
    OSSL_PARAM fields[] = {
        OSSL_PARAM_construct_utf8_string(OSSL_PKEY_PARAM_GROUP_NAME, (char *)curve, 0),
        OSSL_PARAM_construct_octet_string(OSSL_PKEY_PARAM_PUB_KEY, (char *)point.data,
                                          point.length),
        OSSL_PARAM_END};
    EVP_PKEY *key = NULL;
    EVP_PKEY_CTX *maker = EVP_PKEY_CTX_new_from_name(context, "EC", NULL);
    if (maker && EVP_PKEY_fromdata_init(maker) == 1)
        (void)EVP_PKEY_fromdata(maker, &key, EVP_PKEY_PUBLIC_KEY, fields);
    EVP_PKEY_CTX_free(maker);
    return key;
}

/* Keys are made from their bytes, which is many times faster than OpenSSL's decoders. */
static EVP_PKEY *import_key(OSSL_LIB_CTX *context, const struct public_key *key) {
    const unsigned char *next = (const unsigned char *)key->bytes.data;
    switch (key->kind) {
    case KEY_RSA:
    case KEY_RSA_PSS:
        return d2i_PublicKey(EVP_PKEY_RSA, NULL, &next, (long)key->bytes.length);
    case KEY_P256:
        return import_point(context, "P-256", key->bytes);
    case KEY_P384:
        return import_point(context, "P-384", key->bytes);
    case KEY_P521:
        return import_point(context, "P-521", key->bytes);
    case KEY_ED25519:
        return EVP_PKEY_new_raw_public_key_ex(context, "ED25519", NULL, BYTES(key->bytes));
    case KEY_ED448:
        return EVP_PKEY_new_raw_public_key_ex(context, "ED448", NULL, BYTES(key->bytes));
    default:
        return NULL;
    }
}

static bool check(OSSL_LIB_CTX *context, const struct signature *signature, EVP_PKEY *key,
                  EVP_MD_CTX *digest) {
    bool is_edwards = signature->scheme == SCHEME_ED25519 || signature->scheme == SCHEME_ED448;
    const char *hash = is_edwards ? NULL : hashes[signature->hash];
    EVP_PKEY_CTX *verifier = NULL;
    if ((!hash && !is_edwards) ||
        EVP_DigestVerifyInit_ex(digest, &verifier, hash, context, NULL, key, NULL) != 1)
        return false;
    if (signature->scheme == SCHEME_RSA_PSS &&
        (signature->salt_length < 0 ||
         EVP_PKEY_CTX_set_rsa_padding(verifier, RSA_PKCS1_PSS_PADDING) != 1 ||
         EVP_PKEY_CTX_set_rsa_pss_saltlen(verifier, signature->salt_length) != 1))
        return false;
    return EVP_DigestVerify(digest, BYTES(signature->value), BYTES(signature->message)) == 1;
}

bool signature_verify(const struct signature *signature, const struct public_key *key) {
    const struct library *library = library_get();
    if (!library || !signature_suits_key(signature, key))
        return false;
    struct host_errors *errors = errors_set_aside();
    EVP_PKEY *imported = import_key(library->context, key);
    EVP_MD_CTX *digest = EVP_MD_CTX_new();
    bool is_true = imported && digest && check(library->context, signature, imported, digest);
    EVP_MD_CTX_free(digest);
    EVP_PKEY_free(imported);
    errors_restore(errors);
    return is_true;
}
