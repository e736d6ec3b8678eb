/* Makes certificates and key updates for tests, with wolfSSL. */
#include "../support.h"

#include "../check.h"
#include "proto/tls/wolfssl/private.h"

#include <stdio.h>
#include <wolfssl/wolfcrypt/asn_public.h>
#include <wolfssl/wolfcrypt/ecc.h>
#include <wolfssl/wolfcrypt/ed25519.h>
#include <wolfssl/wolfcrypt/rsa.h>

union key {
    ecc_key ecc;
    ed25519_key ed25519;
    RsaKey rsa;
};

static const struct {
    int family;
    int size;
    int signature;
    const char *label;
} kinds[] = {
    [WITH_P256] = {ECC_TYPE, 32, CTC_SHA256wECDSA, "EC PRIVATE KEY"},
    [WITH_P384] = {ECC_TYPE, 48, CTC_SHA384wECDSA, "EC PRIVATE KEY"},
    [WITH_P521] = {ECC_TYPE, 66, CTC_SHA512wECDSA, "EC PRIVATE KEY"},
    [WITH_ED25519] = {ED25519_TYPE, 32, CTC_ED25519, "PRIVATE KEY"},
    [WITH_RSA] = {RSA_TYPE, 2048, CTC_SHA256wRSA, "RSA PRIVATE KEY"},
};

static void key_open(union key *key, enum key_type type) {
    if (kinds[type].family == ECC_TYPE)
        assert_int_equal(wc_ecc_init(&key->ecc), 0);
    else if (kinds[type].family == RSA_TYPE)
        assert_int_equal(wc_InitRsaKey(&key->rsa, NULL), 0);
    else
        assert_int_equal(wc_ed25519_init(&key->ed25519), 0);
}

static void key_close(union key *key, enum key_type type) {
    if (kinds[type].family == ECC_TYPE)
        wc_ecc_free(&key->ecc);
    else if (kinds[type].family == RSA_TYPE)
        wc_FreeRsaKey(&key->rsa);
    else
        wc_ed25519_free(&key->ed25519);
}

static int key_generate(union key *key, struct identity *identity, WC_RNG *random) {
    int size = kinds[identity->type].size;
    byte *der = identity->key_der;
    key_open(key, identity->type);
    if (kinds[identity->type].family == ECC_TYPE) {
        assert_int_equal(wc_ecc_make_key(random, size, &key->ecc), 0);
        return wc_EccKeyToDer(&key->ecc, der, sizeof identity->key_der);
    }
    if (kinds[identity->type].family == RSA_TYPE) {
        assert_int_equal(wc_MakeRsaKey(&key->rsa, size, WC_RSA_EXPONENT, random), 0);
        return wc_RsaKeyToDer(&key->rsa, der, sizeof identity->key_der);
    }
    assert_int_equal(wc_ed25519_make_key(random, size, &key->ed25519), 0);
    return wc_Ed25519PrivateKeyToDer(&key->ed25519, der, sizeof identity->key_der);
}

static int key_load(union key *key, const struct identity *identity) {
    word32 at = 0;
    word32 length = (word32)identity->key_der_length;
    key_open(key, identity->type);
    if (kinds[identity->type].family == ECC_TYPE)
        return wc_EccPrivateKeyDecode(identity->key_der, &at, &key->ecc, length);
    if (kinds[identity->type].family == RSA_TYPE)
        return wc_RsaPrivateKeyDecode(identity->key_der, &at, &key->rsa, length);
    assert_int_equal(wc_Ed25519PrivateKeyDecode(identity->key_der, &at, &key->ed25519, length), 0);
    return wc_ed25519_make_public(&key->ed25519, key->ed25519.p, ED25519_PUB_KEY_SIZE);
}

static void set_alternative_names(Cert *certificate, const struct identity_options *options) {
    struct buffer names = buffer_over(certificate->altNames, sizeof certificate->altNames);
    identity_write_alt_names(options, &names);
    certificate->altNamesSz = (int)names.length;
}

static void set_past_dates(Cert *certificate) {
    struct buffer before = buffer_over(certificate->beforeDate, sizeof certificate->beforeDate);
    struct buffer after = buffer_over(certificate->afterDate, sizeof certificate->afterDate);
    buffer_append(&before, TEXT("\x17\x0d"
                                "010101000000Z"));
    buffer_append(&after, TEXT("\x17\x0d"
                               "020101000000Z"));
    certificate->beforeDateSz = (int)before.length;
    certificate->afterDateSz = (int)after.length;
}

static void describe(Cert *certificate, const struct identity_options *options) {
    const struct identity *issuer = options->issuer;
    assert_int_equal(wc_InitCert(certificate), 0);
    (void)snprintf(certificate->subject.commonName, CTC_NAME_SIZE, "%s",
                   options->common_name ? options->common_name : "a test");
    certificate->isCA = options->authority;
    certificate->sigType = kinds[issuer ? issuer->type : options->type].signature;
    set_alternative_names(certificate, options);
    if (options->expired)
        set_past_dates(certificate);
    if (options->authority)
        assert_int_equal(wc_SetKeyUsage(certificate, "keyCertSign,cRLSign"), 0);
    if (options->usage)
        assert_int_equal(wc_SetExtKeyUsage(certificate, options->usage), 0);
    if (issuer)
        assert_int_equal(wc_SetIssuerBuffer(certificate, issuer->certificate_der,
                                            issuer->certificate_der_length),
                         0);
}

static int sign(const Cert *certificate, struct identity *identity, const struct identity *signer,
                WC_RNG *random) {
    union key key;
    assert_int_equal(key_load(&key, signer), 0);
    int length =
        wc_SignCert_ex(certificate->bodySz, certificate->sigType, identity->certificate_der,
                       sizeof identity->certificate_der, kinds[signer->type].family, &key, random);
    key_close(&key, signer->type);
    return length;
}

struct text support_issue(struct identity *identity, const struct identity_options *options) {
    WC_RNG random;
    assert_int_equal(wolfCrypt_Init(), 0);
    assert_int_equal(wc_InitRng(&random), 0);

    union key key;
    identity->key_der_length = key_generate(&key, identity, &random);
    Cert certificate;
    describe(&certificate, options);
    assert_true(wc_MakeCert_ex(&certificate, identity->certificate_der,
                               sizeof identity->certificate_der, kinds[options->type].family, &key,
                               &random) > 0);
    identity->certificate_der_length =
        sign(&certificate, identity, options->issuer ? options->issuer : identity, &random);

    key_close(&key, options->type);
    wc_FreeRng(&random);
    wolfCrypt_Cleanup();
    return text_of(kinds[options->type].label);
}

void support_update_keys(struct tls_session *session, struct buffer *wire) {
    session->wire = wire;
    assert_int_equal(wolfSSL_update_keys(library_of(session)), WOLFSSL_SUCCESS);
    session->wire = NULL;
}
