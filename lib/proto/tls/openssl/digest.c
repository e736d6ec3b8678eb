/* Hashing with OpenSSL. */
#include "proto/tls/openssl/private.h"

static bool hash(const EVP_MD *algorithm, struct text bytes, char *digest) {
    struct host_errors *errors = errors_set_aside();
    bool made =
        algorithm && EVP_Digest(BYTES(bytes), (unsigned char *)digest, NULL, algorithm, NULL);
    errors_restore(errors);
    return made;
}

bool digest_md5(struct text bytes, char digest[MD5_SIZE]) {
    const struct library *library = library_get();
    return library && hash(library->md5, bytes, digest);
}

bool digest_sha1(struct text bytes, char digest[SHA1_SIZE]) {
    const struct library *library = library_get();
    return library && hash(library->sha1, bytes, digest);
}

bool digest_sha256(struct text bytes, char digest[SHA256_SIZE]) {
    const struct library *library = library_get();
    return library && hash(library->sha256, bytes, digest);
}

bool digest_hmac(struct text key, const struct text *parts, size_t count,
                 char digest[SHA256_SIZE]) {
    const struct library *library = library_get();
    struct host_errors *errors = errors_set_aside();
    EVP_MAC_CTX *hmac = library ? EVP_MAC_CTX_dup(library->hmac) : NULL;
    /* To OpenSSL a null key is not an empty one. */
    key = key.data ? key : TEXT("");
    bool made = hmac && EVP_MAC_init(hmac, BYTES(key), NULL);
    for (size_t i = 0; made && i < count; i++)
        made = !parts[i].length || EVP_MAC_update(hmac, BYTES(parts[i]));
    size_t length;
    made = made && EVP_MAC_final(hmac, (unsigned char *)digest, &length, SHA256_SIZE);
    EVP_MAC_CTX_free(hmac);
    errors_restore(errors);
    return made;
}
