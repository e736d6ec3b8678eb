/* The hashes of passwords: the system's crypt(3), and what nginx adds to it. */
#include "modules/auth_basic/password_hash.h"

#include "base/buffer.h"
#include "edge_features.h"
#include "proto/tls/digest.h"

#if FEATURE_BCRYPT
#include <crypt.h>
#endif

#define APR1_PREFIX TEXT("$apr1$")

enum {
    APR1_ROUNDS = 1000,
    APR1_LONGEST_SALT = 8,
    APR1_DIGEST_LENGTH = 22,
    /* The longest input has the password twice, a salt or a digest, and a few bytes more. */
    INPUT_ROOM = 2 * LONGEST_CREDENTIALS + 64
};

static bool matches_crypt(struct text hash, struct text password) {
#if FEATURE_BCRYPT
    struct crypt_data scratch = {0};
    const char *made = crypt_rn(password.data, hash.data, &scratch, sizeof scratch);
    bool matched = made && text_equal_secret(text_of(made), hash);
    memory_wipe(&scratch, sizeof scratch);
    return matched;
#else
    (void)hash, (void)password;
    return false;
#endif
}

static bool matches_sha1(struct text hash, struct text password, struct buffer *input) {
    char digest[SHA1_SIZE];
    buffer_append(input, password);
    buffer_append(input, text_skip(hash, SHA1_SIZE));
    return !input->failed && digest_sha1(buffer_text(input), digest) &&
           text_equal_secret((struct text){digest, sizeof digest}, text_head(hash, SHA1_SIZE));
}

/* Digests the input, and empties the buffer for the next round. */
static bool take_md5(struct buffer *input, char digest[MD5_SIZE]) {
    bool made = !input->failed && digest_md5(buffer_text(input), digest);
    buffer_clear(input);
    return made;
}

/* apr1 is md5crypt under another prefix, which libxcrypt lacks. The prefix is hashed too. */
static bool begin_apr1(struct text salt, struct text password, struct buffer *input,
                       char digest[MD5_SIZE]) {
    buffer_append(input, password);
    buffer_append(input, salt);
    buffer_append(input, password);
    if (!take_md5(input, digest))
        return false;
    buffer_append(input, password);
    buffer_append(input, APR1_PREFIX);
    buffer_append(input, salt);
    for (size_t i = 0; i < password.length; i++)
        buffer_append_byte(input, digest[i % MD5_SIZE]);
    for (size_t bits = password.length; bits; bits >>= 1)
        buffer_append(input, bits & 1 ? TEXT("\0") : text_head(password, 1));
    return take_md5(input, digest);
}

static bool stretch_apr1(struct text salt, struct text password, struct buffer *input,
                         char digest[MD5_SIZE]) {
    const struct text last = {digest, MD5_SIZE};
    for (int round = 0; round < APR1_ROUNDS; round++) {
        buffer_append(input, round % 2 ? password : last);
        buffer_append(input, round % 3 ? salt : TEXT(""));
        buffer_append(input, round % 7 ? password : TEXT(""));
        buffer_append(input, round % 2 ? last : password);
        if (!take_md5(input, digest))
            return false;
    }
    return true;
}

/* The bytes are shuffled, and written six bits at a time from the low end. */
static void encode_apr1(const char digest[MD5_SIZE], struct buffer *out) {
    static const char alphabet[] =
        "./0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
    static const uint8_t order[MD5_SIZE] = {12, 6, 0, 13, 7, 1, 14, 8, 2, 15, 9, 3, 5, 10, 4, 11};
    unsigned bits = 0;
    unsigned bit_count = 0;
    for (size_t i = 0; i < MD5_SIZE; i++) {
        bits |= (unsigned)(unsigned char)digest[order[i]] << bit_count;
        for (bit_count += 8; bit_count >= 6; bit_count -= 6, bits >>= 6)
            buffer_append_byte(out, alphabet[bits % 64]);
    }
    buffer_append_byte(out, alphabet[bits]);
}

static bool matches_apr1(struct text hash, struct text password, struct buffer *input) {
    struct text expected = text_skip(hash, APR1_PREFIX.length);
    struct text salt = text_split(&expected, '$');
    char digest[MD5_SIZE];
    if (salt.length > APR1_LONGEST_SALT || !begin_apr1(salt, password, input, digest) ||
        !stretch_apr1(salt, password, input, digest))
        return false;
    char storage[APR1_DIGEST_LENGTH];
    struct buffer made = buffer_over(storage, sizeof storage);
    encode_apr1(digest, &made);
    return text_equal_secret(buffer_text(&made), expected);
}

bool password_matches(enum hash_kind kind, struct text hash, struct text password) {
    if (kind == HASH_PLAIN)
        return text_equal_secret(password, hash);
    if (kind == HASH_CRYPT)
        return matches_crypt(hash, password);
    char storage[INPUT_ROOM];
    struct buffer input = buffer_over(storage, sizeof storage);
    bool matched = kind == HASH_SHA1 ? matches_sha1(hash, password, &input)
                                     : kind == HASH_APR1 && matches_apr1(hash, password, &input);
    memory_wipe(storage, kind == HASH_SHA1 ? input.length : sizeof storage);
    return matched;
}
