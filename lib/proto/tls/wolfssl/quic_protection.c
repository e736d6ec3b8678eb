/* Protects QUIC packets. ngtcp2's helper makes the keys; AES is called without the EVP layer. */
#include "proto/tls/wolfssl/private.h"

#include <ngtcp2/ngtcp2_crypto.h>
#include <wolfssl/openssl/evp.h>
#include <wolfssl/wolfcrypt/hmac.h>

enum {
    TAG_SIZE = 16
};

#ifdef NGTCP2_BUNDLED
/*
 * The bundled helper calls these two in place of wolfSSL's own. Those seed and test a random
 * generator for each key, which they never use, and that costs more than the rest of a handshake.
 */
int wolf_quic_hkdf_extract(uint8_t *key, const WOLFSSL_EVP_MD *digest, const uint8_t *secret,
                           size_t secret_length, const uint8_t *salt, size_t salt_length);
int wolf_quic_hkdf_expand(uint8_t *key, size_t length, const WOLFSSL_EVP_MD *digest,
                          const uint8_t *secret, size_t secret_length, const uint8_t *label,
                          size_t label_length);

static int hash_of(const WOLFSSL_EVP_MD *digest) {
    int type = wolfSSL_EVP_MD_type(digest);
    return type == WC_NID_sha256   ? WC_SHA256
           : type == WC_NID_sha384 ? WC_SHA384
                                   : WC_HASH_TYPE_NONE;
}

int wolf_quic_hkdf_extract(uint8_t *key, const WOLFSSL_EVP_MD *digest, const uint8_t *secret,
                           size_t secret_length, const uint8_t *salt, size_t salt_length) {
    int result = wc_HKDF_Extract(hash_of(digest), salt, (word32)salt_length, secret,
                                 (word32)secret_length, key);
    return result == 0 ? WOLFSSL_SUCCESS : WOLFSSL_FAILURE;
}

int wolf_quic_hkdf_expand(uint8_t *key, size_t length, const WOLFSSL_EVP_MD *digest,
                          const uint8_t *secret, size_t secret_length, const uint8_t *label,
                          size_t label_length) {
    int result = wc_HKDF_Expand(hash_of(digest), secret, (word32)secret_length, label,
                                (word32)label_length, key, (word32)length);
    return result == 0 ? WOLFSSL_SUCCESS : WOLFSSL_FAILURE;
}
#endif

/* NULL for a key of another cipher. */
static Aes *aes_of(void *handle) {
    WOLFSSL_EVP_CIPHER_CTX *key = handle;
    bool is_aes = key->cipherType == WC_AES_128_GCM_TYPE ||
                  key->cipherType == WC_AES_256_GCM_TYPE ||
                  key->cipherType == WC_AES_128_ECB_TYPE || key->cipherType == WC_AES_256_ECB_TYPE;
    return is_aes ? &key->cipher.aes : NULL;
}

static int on_encrypt(uint8_t *sealed, const ngtcp2_crypto_aead *cipher,
                      const ngtcp2_crypto_aead_ctx *key, const uint8_t *plain, size_t length,
                      const uint8_t *nonce, size_t nonce_length, const uint8_t *header,
                      size_t header_length) {
    Aes *aes = aes_of(key->native_handle);
    if (!aes)
        return ngtcp2_crypto_encrypt_cb(sealed, cipher, key, plain, length, nonce, nonce_length,
                                        header, header_length);
    int result = wc_AesGcmEncrypt(aes, sealed, plain, (word32)length, nonce, (word32)nonce_length,
                                  sealed + length, TAG_SIZE, header, (word32)header_length);
    return result == 0 ? 0 : NGTCP2_ERR_CALLBACK_FAILURE;
}

static int on_decrypt(uint8_t *plain, const ngtcp2_crypto_aead *cipher,
                      const ngtcp2_crypto_aead_ctx *key, const uint8_t *sealed, size_t length,
                      const uint8_t *nonce, size_t nonce_length, const uint8_t *header,
                      size_t header_length) {
    Aes *aes = aes_of(key->native_handle);
    if (length < TAG_SIZE)
        return NGTCP2_ERR_DECRYPT;
    if (!aes)
        return ngtcp2_crypto_decrypt_cb(plain, cipher, key, sealed, length, nonce, nonce_length,
                                        header, header_length);
    length -= TAG_SIZE;
    int result = wc_AesGcmDecrypt(aes, plain, sealed, (word32)length, nonce, (word32)nonce_length,
                                  sealed + length, TAG_SIZE, header, (word32)header_length);
    return result == 0 ? 0 : NGTCP2_ERR_DECRYPT;
}

static int on_mask_header(uint8_t *mask, const ngtcp2_crypto_cipher *cipher,
                          const ngtcp2_crypto_cipher_ctx *key, const uint8_t *sample) {
    Aes *aes = aes_of(key->native_handle);
    if (!aes)
        return ngtcp2_crypto_hp_mask_cb(mask, cipher, key, sample);
    int result = wc_AesEcbEncrypt(aes, mask, sample, NGTCP2_HP_SAMPLELEN);
    return result == 0 ? 0 : NGTCP2_ERR_CALLBACK_FAILURE;
}

void provider_quic_tune(ngtcp2_callbacks *callbacks) {
    callbacks->encrypt = on_encrypt;
    callbacks->decrypt = on_decrypt;
    callbacks->hp_mask = on_mask_header;
}
