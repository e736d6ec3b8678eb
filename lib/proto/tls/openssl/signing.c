/* Keys and signatures, by OpenSSL. */
#include "proto/tls/signing.h"

#include "proto/tls/openssl/private.h"

#include <openssl/core_names.h>
#include <openssl/ec.h>
#include <openssl/x509.h>

struct signer {
    struct host_errors *errors;
    OSSL_LIB_CTX *context;
    EVP_PKEY *key;
    EVP_MD_CTX *digest; /* Ready to sign with SHA-256. */
};

static bool is_p256(const EVP_PKEY *key) {
    char curve[32];
    return key && EVP_PKEY_get_group_name(key, curve, sizeof curve, NULL) &&
           strcmp(curve, SN_X9_62_prime256v1) == 0;
}

/* With a new key if `der` is absent. The signer needs closing even after a failure. */
static bool signer_open(struct signer *signer, struct text der) {
    const struct library *library = library_get();
    *signer = (struct signer){.errors = errors_set_aside()};
    if (!library)
        return false;
    const unsigned char *next = (const unsigned char *)der.data;
    OSSL_LIB_CTX *context = signer->context = library->context;
    signer->key = next ? d2i_AutoPrivateKey_ex(NULL, &next, (long)der.length, context, NULL)
                       : EVP_PKEY_Q_keygen(context, NULL, "EC", "P-256");
    signer->digest = EVP_MD_CTX_new();
    return is_p256(signer->key) && signer->digest &&
           EVP_DigestSignInit_ex(signer->digest, NULL, "SHA256", context, NULL, signer->key,
                                 NULL) == 1;
}

/* Returns `result`, so that a caller can end with this call. */
static bool signer_close(struct signer *signer, bool result) {
    EVP_MD_CTX_free(signer->digest);
    EVP_PKEY_free(signer->key);
    errors_restore(signer->errors);
    return result;
}

bool signing_make_key(struct buffer *key) {
    struct signer signer;
    bool made = signer_open(&signer, TEXT_NONE) && private_key_write(signer.key, key);
    return signer_close(&signer, made);
}

static bool put_pair(const BIGNUM *first, const BIGNUM *second, char pair[2 * P256_SIZE]) {
    return BN_bn2binpad(first, (unsigned char *)pair, P256_SIZE) == P256_SIZE &&
           BN_bn2binpad(second, (unsigned char *)pair + P256_SIZE, P256_SIZE) == P256_SIZE;
}

static bool is_consistent(const struct signer *signer) {
    EVP_PKEY_CTX *checker = EVP_PKEY_CTX_new_from_pkey(signer->context, signer->key, NULL);
    bool passes = checker && EVP_PKEY_check(checker) == 1;
    EVP_PKEY_CTX_free(checker);
    return passes;
}

bool signing_public_point(struct text key, char point[2 * P256_SIZE]) {
    struct signer signer;
    BIGNUM *x = NULL;
    BIGNUM *y = NULL;
    bool made = signer_open(&signer, key) && is_consistent(&signer) &&
                EVP_PKEY_get_bn_param(signer.key, OSSL_PKEY_PARAM_EC_PUB_X, &x) &&
                EVP_PKEY_get_bn_param(signer.key, OSSL_PKEY_PARAM_EC_PUB_Y, &y) &&
                put_pair(x, y, point);
    BN_free(x);
    BN_free(y);
    return signer_close(&signer, made);
}

bool signing_sign(struct text key, struct text message, char signature[2 * P256_SIZE]) {
    struct signer signer;
    unsigned char der[2 * P256_SIZE + 16];
    const unsigned char *next = der;
    size_t size = sizeof der;
    bool made =
        signer_open(&signer, key) && EVP_DigestSign(signer.digest, der, &size, BYTES(message)) == 1;
    ECDSA_SIG *parts = made ? d2i_ECDSA_SIG(NULL, &next, (long)size) : NULL;
    made = parts && put_pair(ECDSA_SIG_get0_r(parts), ECDSA_SIG_get0_s(parts), signature);
    ECDSA_SIG_free(parts);
    return signer_close(&signer, made);
}
