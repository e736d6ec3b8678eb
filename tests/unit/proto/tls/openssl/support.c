/* Makes certificates and key updates for tests, with OpenSSL. */
#include "../support.h"

#include "../check.h"
#include "proto/tls/openssl/private.h"

#include <openssl/x509v3.h>

static const struct {
    const char *curve;
    const char *hash;
    const char *label;
} kinds[] = {
    [WITH_P256] = {"P-256", "SHA256", "EC PRIVATE KEY"},
    [WITH_P384] = {"P-384", "SHA384", "EC PRIVATE KEY"},
    [WITH_P521] = {"P-521", "SHA512", "EC PRIVATE KEY"},
    [WITH_ED25519] = {NULL, NULL, "PRIVATE KEY"},
    [WITH_RSA] = {NULL, "SHA256", "RSA PRIVATE KEY"},
};

static EVP_PKEY *key_generate(enum key_type type) {
    if (type == WITH_RSA)
        return EVP_PKEY_Q_keygen(NULL, NULL, "RSA", (size_t)2048);
    return type == WITH_ED25519 ? EVP_PKEY_Q_keygen(NULL, NULL, "ED25519")
                                : EVP_PKEY_Q_keygen(NULL, NULL, "EC", kinds[type].curve);
}

static void add_extension(X509 *certificate, X509_EXTENSION *extension) {
    assert_true(extension && X509_add_ext(certificate, extension, -1));
    X509_EXTENSION_free(extension);
}

static void add_setting(X509 *certificate, int nid, const char *value) {
    add_extension(certificate, X509V3_EXT_nconf_nid(NULL, NULL, nid, value));
}

static void set_alternative_names(X509 *certificate, const struct identity_options *options) {
    unsigned char storage[256];
    struct buffer names = buffer_over(storage, sizeof storage);
    identity_write_alt_names(options, &names);
    if (!names.length)
        return;
    ASN1_OCTET_STRING *value = ASN1_OCTET_STRING_new();
    assert_true(ASN1_OCTET_STRING_set(value, storage, (int)names.length));
    add_extension(certificate, X509_EXTENSION_create_by_NID(NULL, NID_subject_alt_name, 0, value));
    ASN1_OCTET_STRING_free(value);
}

static void set_names(X509 *certificate, const struct identity_options *options) {
    const char *common_name = options->common_name ? options->common_name : "a test";
    X509_NAME *subject = X509_NAME_new();
    assert_true(X509_NAME_add_entry_by_NID(subject, NID_commonName, MBSTRING_UTF8,
                                           (const unsigned char *)common_name, -1, -1, 0));
    const struct identity *issuer = options->issuer;
    const unsigned char *der = issuer ? issuer->certificate_der : NULL;
    X509 *parent = issuer ? d2i_X509(NULL, &der, issuer->certificate_der_length) : NULL;
    assert_true(X509_set_subject_name(certificate, subject));
    assert_true(
        X509_set_issuer_name(certificate, parent ? X509_get_subject_name(parent) : subject));
    X509_free(parent);
    X509_NAME_free(subject);
}

static void describe(X509 *certificate, const struct identity_options *options) {
    static long serial;
    assert_true(X509_set_version(certificate, X509_VERSION_3));
    assert_true(ASN1_INTEGER_set(X509_get_serialNumber(certificate), ++serial));
    assert_true(X509_time_adj_ex(X509_getm_notBefore(certificate), -1, 0, NULL));
    assert_true(X509_time_adj_ex(X509_getm_notAfter(certificate), 500, 0, NULL));
    if (options->expired) {
        assert_true(ASN1_TIME_set_string(X509_getm_notBefore(certificate), "010101000000Z"));
        assert_true(ASN1_TIME_set_string(X509_getm_notAfter(certificate), "020101000000Z"));
    }
    set_names(certificate, options);
    set_alternative_names(certificate, options);
    if (options->authority) {
        add_setting(certificate, NID_basic_constraints, "CA:TRUE");
        add_setting(certificate, NID_key_usage, "keyCertSign,cRLSign");
    }
    if (options->usage)
        add_setting(certificate, NID_ext_key_usage, options->usage);
}

static void sign(X509 *certificate, const struct identity *signer) {
    const unsigned char *der = signer->key_der;
    const char *hash = kinds[signer->type].hash;
    EVP_PKEY *key = d2i_AutoPrivateKey(NULL, &der, signer->key_der_length);
    assert_true(X509_sign(certificate, key, hash ? EVP_get_digestbyname(hash) : NULL) > 0);
    EVP_PKEY_free(key);
}

struct text support_issue(struct identity *identity, const struct identity_options *options) {
    EVP_PKEY *key = key_generate(options->type);
    unsigned char *end = identity->key_der;
    assert_in_range(i2d_PrivateKey(key, NULL), 1, sizeof identity->key_der);
    identity->key_der_length = i2d_PrivateKey(key, &end);

    X509 *certificate = X509_new();
    describe(certificate, options);
    assert_true(X509_set_pubkey(certificate, key));
    sign(certificate, options->issuer ? options->issuer : identity);
    end = identity->certificate_der;
    assert_in_range(i2d_X509(certificate, NULL), 1, sizeof identity->certificate_der);
    identity->certificate_der_length = i2d_X509(certificate, &end);
    X509_free(certificate);
    EVP_PKEY_free(key);
    return text_of(kinds[options->type].label);
}

void support_update_keys(struct tls_session *session, struct buffer *wire) {
    session->wire = wire;
    assert_true(SSL_key_update(ssl_of(session), SSL_KEY_UPDATE_REQUESTED));
    assert_int_equal(SSL_do_handshake(ssl_of(session)), 1);
    session->wire = NULL;
}
