/* The digests that are made from a provider's own. */
#include "proto/tls/digest.h"

bool digest_keyed(struct text key, const struct text *parts, size_t count,
                  char digest[SHA256_SIZE]) {
    struct text framed[2 * MOST_KEYED_PARTS];
    if (count > MOST_KEYED_PARTS)
        return false;
    for (size_t i = 0; i < count; i++) {
        framed[2 * i] = (struct text){(const char *)&parts[i].length, sizeof parts[i].length};
        framed[2 * i + 1] = parts[i];
    }
    return digest_hmac(key, framed, 2 * count, digest);
}
