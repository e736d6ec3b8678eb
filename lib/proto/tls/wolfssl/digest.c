/* Hashing with wolfSSL, which needs no start-up for it. */
#include "proto/tls/wolfssl/private.h"

#include <wolfssl/wolfcrypt/hmac.h>

bool digest_md5(struct text bytes, char digest[MD5_SIZE]) {
    return wc_Md5Hash(BYTES(bytes), (byte *)digest) == 0;
}

bool digest_sha1(struct text bytes, char digest[SHA1_SIZE]) {
    return wc_ShaHash(BYTES(bytes), (byte *)digest) == 0;
}

bool digest_sha256(struct text bytes, char digest[SHA256_SIZE]) {
    return wc_Sha256Hash(BYTES(bytes), (byte *)digest) == 0;
}

bool digest_hmac(struct text key, const struct text *parts, size_t count,
                 char digest[SHA256_SIZE]) {
    Hmac hmac;
    if (wc_HmacInit(&hmac, NULL, INVALID_DEVID) != 0)
        return false;
    bool made = wc_HmacSetKey(&hmac, WC_SHA256, BYTES(key)) == 0;
    for (size_t i = 0; made && i < count; i++)
        made = !parts[i].length || wc_HmacUpdate(&hmac, BYTES(parts[i])) == 0;
    made = made && wc_HmacFinal(&hmac, (byte *)digest) == 0;
    wc_HmacFree(&hmac);
    memory_wipe(&hmac, sizeof hmac);
    return made;
}
