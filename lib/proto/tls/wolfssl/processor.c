/*
 * Finds out what the processor can do. wolfSSL picks an algorithm's code at its first use, with no
 * lock, so each algorithm is used once here, before there are workers to race for it.
 */
#include "proto/tls/wolfssl/private.h"

#include <wolfssl/wolfcrypt/cpuid.h>
#include <wolfssl/wolfcrypt/wc_mlkem.h>

static void use_hashes(void) {
    byte digest[WC_MAX_DIGEST_SIZE];
    (void)wc_Sha256Hash((const byte *)"", 0, digest);
    (void)wc_Sha384Hash((const byte *)"", 0, digest);
    (void)wc_Sha3_256Hash((const byte *)"", 0, digest);
}

static void use_ciphers(void) {
    const byte zeros[CHACHA20_POLY1305_AEAD_KEYSIZE] = {0};
    byte sealed[sizeof zeros];
    byte tag[CHACHA20_POLY1305_AEAD_AUTHTAG_SIZE];
    (void)wc_ChaCha20Poly1305_Encrypt(zeros, zeros, NULL, 0, zeros, sizeof zeros, sealed, tag);

    Aes aes;
    if (wc_AesInit(&aes, NULL, INVALID_DEVID) != 0)
        return;
    (void)wc_AesGcmSetKey(&aes, zeros, sizeof zeros);
    wc_AesFree(&aes);
}

static void use_key_exchange(void) {
    MlKemKey key;
    if (wc_MlKemKey_Init(&key, WC_ML_KEM_768, NULL, INVALID_DEVID) == 0)
        wc_MlKemKey_Free(&key);
}

/*
 * The rest of wolfSSL starts itself with its first context. It is never shut down, because it does
 * that outside its lock, so one server's last context would race with another's first.
 */
void provider_start(void) {
    use_hashes();
    use_ciphers();
    use_key_exchange();
}

bool provider_has_fast_aes(void) {
#if !defined(WOLFSSL_USER_SETTINGS)
    /* A system's wolfSSL doesn't export what it found, and most CPUs have it. */
    return true;
#elif defined(HAVE_CPUID_INTEL) && defined(WOLFSSL_AESNI)
    return IS_INTEL_AESNI(cpuid_get_flags());
#elif defined(HAVE_CPUID_AARCH64)
    return IS_AARCH64_AES(cpuid_get_flags());
#else
    return false;
#endif
}

bool provider_has_group(uint16_t code) {
    (void)code;
    return true;
}
