/* The block cipher, from OpenSSL. */
#include "proto/tls/block_cipher.h"

#include "proto/tls/openssl/private.h"

struct block_cipher {
    EVP_CIPHER_CTX *keys[2]; /* By enum cipher_direction. */
    const struct memory *memory;
};

static bool set_key(struct block_cipher *cipher, const uint8_t *key,
                    enum cipher_direction direction) {
    const struct library *library = library_get();
    EVP_CIPHER_CTX *keyed = cipher->keys[direction] = EVP_CIPHER_CTX_new();
    return library && keyed &&
           EVP_CipherInit_ex2(keyed, library->block_cipher, key, NULL, direction == CIPHER_ENCRYPT,
                              NULL) &&
           EVP_CIPHER_CTX_set_padding(keyed, 0);
}

struct block_cipher *block_cipher_new(const struct memory *memory,
                                      const uint8_t key[CIPHER_BLOCK_SIZE]) {
    struct block_cipher *cipher = memory_zalloc(memory, sizeof *cipher);
    if (!cipher)
        return NULL;
    cipher->memory = memory;
    struct host_errors *errors = errors_set_aside();
    bool is_keyed = set_key(cipher, key, CIPHER_ENCRYPT) && set_key(cipher, key, CIPHER_DECRYPT);
    errors_restore(errors);
    if (is_keyed)
        return cipher;
    block_cipher_free(cipher);
    return NULL;
}

void block_cipher_free(struct block_cipher *cipher) {
    if (!cipher)
        return;
    /* These wipe the keys. */
    EVP_CIPHER_CTX_free(cipher->keys[CIPHER_ENCRYPT]);
    EVP_CIPHER_CTX_free(cipher->keys[CIPHER_DECRYPT]);
    memory_free(cipher->memory, cipher);
}

/* One block under a key that is set can raise no error, so the queue needs no care. */
bool block_cipher_apply(struct block_cipher *cipher, enum cipher_direction direction,
                        uint8_t block[CIPHER_BLOCK_SIZE]) {
    int length = 0;
    return EVP_CipherUpdate(cipher->keys[direction], block, &length, block, CIPHER_BLOCK_SIZE) &&
           length == CIPHER_BLOCK_SIZE;
}
