/* The exported calls that give a host random bytes and tokens, and compare secrets. */
#include "io/system.h"

#include <edge/edge.h>

int edge_random_bytes(void *bytes, size_t count) {
    if (!bytes && count)
        return EDGE_ERROR_INVALID;
    return system_random(NULL, bytes, count) ? EDGE_OK : EDGE_ERROR_SYSTEM;
}

int edge_random_token(char *token, size_t size) {
    static const char alphabet[] =
        "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";
    if (!token || size < 2)
        return EDGE_ERROR_INVALID;
    int status = edge_random_bytes(token, size - 1);
    size_t length = status == EDGE_OK ? size - 1 : 0;
    for (size_t i = 0; i < length; i++)
        token[i] = alphabet[(unsigned char)token[i] % (sizeof alphabet - 1)];
    token[length] = '\0';
    return status;
}

int edge_secret_matches(const char *given, const char *secret) {
    return given && secret && secret[0] && text_equal_secret(text_of(given), text_of(secret));
}
