/* Decrypts our private keys, checks them against their certificates, and gives both to wolfSSL. */
#include "proto/tls/wolfssl/private.h"

#include <wolfssl/wolfcrypt/asn_public.h>

enum {
    /* wolfSSL would cut a longer password short. */
    LONGEST_PASSWORD = 255
};

int credential_give(struct text chain, struct text key, WOLFSSL_CTX *library) {
    int result = wolfSSL_CTX_use_certificate_chain_buffer_format(library, BYTES(chain),
                                                                 WOLFSSL_FILETYPE_ASN1);
    if (result != WOLFSSL_SUCCESS)
        return result;
    return wolfSSL_CTX_use_PrivateKey_buffer(library, BYTES(key), WOLFSSL_FILETYPE_ASN1);
}

/* WOLFSSL_FAILURE means that the key is another certificate's. */
static int match_key(const struct credential *credential) {
    char storage[STAND_IN_SIZE];
    struct buffer stand_in = buffer_over(storage, sizeof storage);
    stand_in_write(&credential->leaf.key, &stand_in);
    WOLFSSL_CTX *trial = stand_in.failed ? NULL : wolfSSL_CTX_new(wolfTLS_server_method());
    if (!trial)
        return stand_in.failed ? BUFFER_E : MEMORY_E;
    wolfSSL_CTX_set_verify(trial, WOLFSSL_VERIFY_NONE, NULL);
    int result = credential_give(buffer_text(&stand_in), credential->key, trial);
    if (result == WOLFSSL_SUCCESS)
        result = wolfSSL_CTX_check_private_key(trial);
    else if (result == WOLFSSL_FAILURE)
        result = WOLFSSL_BAD_FILE;
    wolfSSL_CTX_free(trial);
    return result;
}

/* wolfSSL takes a credential's own bytes, so nothing is kept. */
void provider_credential_free(struct provider_credential *provided) {
    (void)provided;
}

enum key_check provider_check_key(struct credential *credential, const char **reason) {
    int result = match_key(credential);
    if (result == WOLFSSL_SUCCESS || result == WOLFSSL_FAILURE)
        return result == WOLFSSL_SUCCESS ? KEY_CHECK_PASSED : KEY_CHECK_MISMATCH;
    *reason = wolfSSL_ERR_reason_error_string((unsigned long)result);
    return result == MEMORY_E ? KEY_CHECK_NO_MEMORY : KEY_CHECK_UNUSABLE;
}

enum key_check provider_decrypt_key(struct text pem, struct text password, struct buffer *der) {
    char string[LONGEST_PASSWORD + 1] = {0};
    if (password.length == 0 || password.length > LONGEST_PASSWORD)
        return KEY_CHECK_UNUSABLE;
    memcpy(string, password.data, password.length);
    int length = wc_KeyPemToDer((const byte *)pem.data, (int)pem.length, (byte *)der->data,
                                (int)der->capacity, string);
    memory_wipe(string, sizeof string);
    der->length = (size_t)MAX(length, 0);
    if (length > 0)
        return KEY_CHECK_PASSED;
    return length == MEMORY_E ? KEY_CHECK_NO_MEMORY : KEY_CHECK_UNUSABLE;
}
