/* Uses each algorithm that wolfSSL has several versions of. */
#include "proto/tls/processor.h"

#include "proto/tls/library.h"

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

void processor_detect(void) {
    use_hashes();
    use_ciphers();
    use_key_exchange();
}
