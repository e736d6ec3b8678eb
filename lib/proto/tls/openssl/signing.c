/* Keys, signatures, certificate requests and self-signed certificates, by OpenSSL. */
#include "proto/tls/signing.h"

#include "proto/tls/openssl/private.h"
#include "proto/tls/x509/host.h"

#include <openssl/core_names.h>
#include <openssl/ec.h>
#include <openssl/x509v3.h>

enum {
    /* RFC 5280's ub-common-name, less the one that another provider keeps for a NUL. */
    LONGEST_COMMON_NAME = 63,
    MOST_ALT_NAME_BYTES = 16 * 1024,
    SERIAL_BITS = 127,
    SELF_SIGNED_DAYS = 365
};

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

static X509_EXTENSION *alt_names_new(struct text names) {
    char storage[MOST_ALT_NAME_BYTES];
    struct buffer der = buffer_over(storage, sizeof storage);
    x509_write_alt_names(names, &der);
    ASN1_OCTET_STRING *value = der.failed ? NULL : ASN1_OCTET_STRING_new();
    X509_EXTENSION *extension =
        value && ASN1_OCTET_STRING_set(value, (unsigned char *)storage, (int)der.length)
            ? X509_EXTENSION_create_by_NID(NULL, NID_subject_alt_name, false, value)
            : NULL;
    ASN1_OCTET_STRING_free(value);
    return extension;
}

/* A subject can't be empty beside names that are not critical. CAs ignore the organization. */
static X509_NAME *subject_new(struct text common_name) {
    bool fits = common_name.length && common_name.length <= LONGEST_COMMON_NAME;
    struct text value = fits ? common_name : TEXT("libedge");
    X509_NAME *subject = X509_NAME_new();
    if (subject && X509_NAME_add_entry_by_NID(subject, fits ? NID_commonName : NID_organizationName,
                                              MBSTRING_UTF8, (const unsigned char *)value.data,
                                              (int)value.length, -1, 0))
        return subject;
    X509_NAME_free(subject);
    return NULL;
}

static bool append_der(const void *object, const ASN1_ITEM *type, struct buffer *out) {
    unsigned char *der = NULL;
    int length = ASN1_item_i2d(object, &der, type);
    if (length > 0)
        buffer_append(out, text_of_bytes(der, (size_t)length));
    OPENSSL_free(der);
    return length > 0 && !out->failed;
}

static bool write_request(const struct signer *signer, const X509_NAME *subject,
                          X509_EXTENSION *names, struct buffer *out) {
    X509_REQ *request = X509_REQ_new_ex(signer->context, NULL);
    STACK_OF(X509_EXTENSION) *extensions = sk_X509_EXTENSION_new_null();
    bool made = request && extensions && sk_X509_EXTENSION_push(extensions, names) &&
                X509_REQ_set_version(request, X509_REQ_VERSION_1) &&
                X509_REQ_set_subject_name(request, subject) &&
                X509_REQ_set_pubkey(request, signer->key) &&
                X509_REQ_add_extensions(request, extensions) &&
                X509_REQ_sign_ctx(request, signer->digest) > 0 &&
                append_der(request, ASN1_ITEM_rptr(X509_REQ), out);
    sk_X509_EXTENSION_free(extensions);
    X509_REQ_free(request);
    return made;
}

static bool set_serial(const struct signer *signer, X509 *certificate) {
    BN_CTX *scratch = BN_CTX_new_ex(signer->context);
    BIGNUM *serial = BN_new();
    bool is_set =
        scratch && serial &&
        BN_rand_ex(serial, SERIAL_BITS, BN_RAND_TOP_ONE, BN_RAND_BOTTOM_ANY, 0, scratch) &&
        BN_to_ASN1_INTEGER(serial, X509_get_serialNumber(certificate));
    BN_free(serial);
    BN_CTX_free(scratch);
    return is_set;
}

/* It is valid from yesterday, for clients whose clocks are behind. */
static bool write_certificate(const struct signer *signer, const X509_NAME *subject,
                              X509_EXTENSION *names, struct buffer *out) {
    X509 *certificate = X509_new_ex(signer->context, NULL);
    bool made = certificate && X509_set_version(certificate, X509_VERSION_3) &&
                set_serial(signer, certificate) && X509_set_subject_name(certificate, subject) &&
                X509_set_issuer_name(certificate, subject) &&
                X509_time_adj_ex(X509_getm_notBefore(certificate), -1, 0, NULL) &&
                X509_time_adj_ex(X509_getm_notAfter(certificate), SELF_SIGNED_DAYS, 0, NULL) &&
                X509_set_pubkey(certificate, signer->key) && X509_add_ext(certificate, names, -1) &&
                X509_sign_ctx(certificate, signer->digest) > 0 &&
                append_der(certificate, ASN1_ITEM_rptr(X509), out);
    X509_free(certificate);
    return made;
}

static bool make(struct text key, struct text names, struct text common_name, bool is_request,
                 struct buffer *out) {
    struct signer signer;
    bool made = signer_open(&signer, key);
    X509_NAME *subject = subject_new(common_name);
    X509_EXTENSION *extension = alt_names_new(names);
    made = made && subject && extension &&
           (is_request ? write_request : write_certificate)(&signer, subject, extension, out);
    X509_EXTENSION_free(extension);
    X509_NAME_free(subject);
    return signer_close(&signer, made);
}

bool signing_make_request(struct text key, struct text names, struct buffer *request) {
    return make(key, names, text_head(names, text_find(names, ' ')), true, request);
}

bool signing_make_self_signed(struct text key, struct text names, const char *common_name,
                              struct buffer *certificate) {
    return make(key, names, text_of(common_name), false, certificate);
}
