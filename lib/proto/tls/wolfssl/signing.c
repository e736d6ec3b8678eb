/* Keys and signatures, by wolfCrypt. */
#include "proto/tls/signing.h"

#include "proto/tls/wolfssl/private.h"

#include <wolfssl/wolfcrypt/asn_public.h>
#include <wolfssl/wolfcrypt/ecc.h>

enum {
    KEY_ROOM = 256
};

struct signer {
    WC_RNG random;
    ecc_key key;
};

static void signer_close(struct signer *signer) {
    wc_ecc_free(&signer->key);
    wc_FreeRng(&signer->random);
}

static bool load_key(struct signer *signer, struct text der) {
    word32 index = 0;
    if (!der.data)
        return wc_ecc_make_key_ex(&signer->random, P256_SIZE, &signer->key, ECC_SECP256R1) == 0;
    return wc_EccPrivateKeyDecode((const byte *)der.data, &index, &signer->key,
                                  (word32)der.length) == 0 &&
           wc_ecc_get_curve_id(signer->key.idx) == ECC_SECP256R1;
}

/* With a new key if `der` is absent. Only after success does the signer need closing. */
static bool signer_open(struct signer *signer, struct text der) {
    memset(signer, 0, sizeof *signer);
    if (wolfSSL_Init() != WOLFSSL_SUCCESS)
        return false;
    if (wc_InitRng(&signer->random) == 0 && wc_ecc_init(&signer->key) == 0 && load_key(signer, der))
        return true;
    signer_close(signer);
    return false;
}

bool signing_make_key(struct buffer *key) {
    struct signer signer;
    word32 length = KEY_ROOM;
    char *room = buffer_reserve(key, length);
    if (!room || !signer_open(&signer, TEXT_NONE))
        return false;
    int written = wc_EccKeyToPKCS8(&signer.key, (byte *)room, &length);
    key->length += (size_t)MAX(written, 0);
    signer_close(&signer);
    return written > 0;
}

bool signing_public_point(struct text key, char point[2 * P256_SIZE]) {
    struct signer signer;
    if (!signer_open(&signer, key))
        return false;
    word32 x_size = P256_SIZE;
    word32 y_size = P256_SIZE;
    bool made = (signer.key.type == ECC_PRIVATEKEY || wc_ecc_make_pub(&signer.key, NULL) == 0) &&
                wc_ecc_check_key(&signer.key) == 0 &&
                wc_ecc_export_public_raw(&signer.key, (byte *)point, &x_size,
                                         (byte *)point + P256_SIZE, &y_size) == 0;
    signer_close(&signer);
    return made;
}

static void put_padded(char *place, const byte *number, size_t size) {
    memset(place, 0, P256_SIZE - size);
    memcpy(place + P256_SIZE - size, number, size);
}

static bool split_signature(const byte *der, word32 size, char signature[2 * P256_SIZE]) {
    byte r[P256_SIZE + 1];
    byte s[P256_SIZE + 1];
    word32 r_size = sizeof r;
    word32 s_size = sizeof s;
    if (wc_ecc_sig_to_rs(der, size, r, &r_size, s, &s_size) != 0 || MAX(r_size, s_size) > P256_SIZE)
        return false;
    put_padded(signature, r, r_size);
    put_padded(signature + P256_SIZE, s, s_size);
    return true;
}

bool signing_sign(struct text key, struct text message, char signature[2 * P256_SIZE]) {
    char digest[SHA256_SIZE];
    struct signer signer;
    if (!digest_sha256(message, digest) || !signer_open(&signer, key))
        return false;
    byte der[ECC_MAX_SIG_SIZE];
    word32 size = sizeof der;
    bool made = wc_ecc_sign_hash((const byte *)digest, sizeof digest, der, &size, &signer.random,
                                 &signer.key) == 0;
    signer_close(&signer);
    return made && split_signature(der, size, signature);
}
