/*
 * A box is a random nonce, the text under AES-128 in counter mode with a key made from that nonce,
 * and an HMAC-SHA-256 of the label, the nonce and the ciphertext.
 */
#include "modules/fleet/sealing.h"

#include "edge_features.h"
#include "io/system.h"
#include "proto/tls/block_cipher.h"

enum {
    NONCE_SIZE = SEALING_OVERHEAD - SHA256_SIZE
};

static bool hmac(struct text key, const struct text *parts, size_t count, char mac[SHA256_SIZE]) {
#if FEATURE_TLS
    return digest_hmac(key, parts, count, mac);
#else
    (void)key, (void)parts, (void)count;
    memset(mac, 0, SHA256_SIZE);
    return false;
#endif
}

static bool derive(struct text secret, const char *purpose, struct text name,
                   char key[SHA256_SIZE]) {
    const struct text parts[] = {TEXT("edge fleet 1 "), text_of(purpose), TEXT(" "), name};
    return hmac(secret, parts, COUNT_OF(parts), key);
}

bool sealing_init(struct sealing *sealing, struct text secret, struct text fleet_name) {
    return derive(secret, "cipher", fleet_name, sealing->cipher_key) &&
           derive(secret, "mac", fleet_name, sealing->mac_key) &&
           derive(secret, "quic", fleet_name, sealing->quic_key) &&
           derive(secret, "fingerprint", fleet_name, sealing->fingerprint);
}

static bool authenticate(const struct sealing *sealing, struct text label, struct text body,
                         char mac[SHA256_SIZE]) {
    char storage[sizeof(uint64_t)];
    struct buffer length = buffer_over(storage, sizeof storage);
    buffer_append_integer(&length, sizeof storage, label.length);
    const struct text parts[] = {buffer_text(&length), label, body};
    return hmac(text_of_bytes(sealing->mac_key, SHA256_SIZE), parts, COUNT_OF(parts), mac);
}

static bool apply_counters(struct block_cipher *cipher, struct text input, struct buffer *out) {
    uint8_t block[CIPHER_BLOCK_SIZE];
    bool applied = true;
    for (uint64_t counter = 0; applied && input.length; counter++) {
        struct buffer number = buffer_over(block, sizeof block);
        buffer_append_integer(&number, sizeof counter, 0);
        buffer_append_integer(&number, sizeof counter, counter);
        applied = block_cipher_apply(cipher, CIPHER_ENCRYPT, block);
        size_t count = MIN(input.length, sizeof block);
        for (size_t i = 0; i < count; i++)
            block[i] ^= (uint8_t)input.data[i];
        if (applied)
            buffer_append(out, text_of_bytes(block, count));
        input = text_skip(input, count);
    }
    memory_wipe(block, sizeof block);
    return applied && !out->failed;
}

static bool apply_cipher(const struct sealing *sealing, const struct memory *memory,
                         struct text nonce, struct text input, struct buffer *out) {
    char key[SHA256_SIZE];
    struct block_cipher *cipher =
        hmac(text_of_bytes(sealing->cipher_key, SHA256_SIZE), &nonce, 1, key)
            ? block_cipher_new(memory, (const uint8_t *)key)
            : NULL;
    memory_wipe(key, sizeof key);
    bool applied = cipher && apply_counters(cipher, input, out);
    block_cipher_free(cipher);
    return applied;
}

bool sealing_seal(const struct sealing *sealing, const struct memory *memory, struct text label,
                  struct text plain, struct buffer *out) {
    char nonce[NONCE_SIZE], mac[SHA256_SIZE];
    size_t start = out->length;
    if (!system_random(NULL, nonce, sizeof nonce))
        return false;
    buffer_append(out, text_of_bytes(nonce, sizeof nonce));
    if (!apply_cipher(sealing, memory, text_of_bytes(nonce, sizeof nonce), plain, out) ||
        !authenticate(sealing, label, text_skip(buffer_text(out), start), mac))
        return false;
    buffer_append(out, text_of_bytes(mac, sizeof mac));
    return !out->failed;
}

bool sealing_open(const struct sealing *sealing, const struct memory *memory, struct text label,
                  struct text box, struct buffer *out) {
    if (box.length < SEALING_OVERHEAD)
        return false;
    char mac[SHA256_SIZE];
    struct text body = text_head(box, box.length - sizeof mac);
    return authenticate(sealing, label, body, mac) &&
           text_equal_secret(text_skip(box, body.length), text_of_bytes(mac, sizeof mac)) &&
           apply_cipher(sealing, memory, text_head(body, NONCE_SIZE), text_skip(body, NONCE_SIZE),
                        out);
}
