/* Seeds wolfSSL's generators from the system's. */
#include <windows.h>

#include <bcrypt.h>

int seed_from_windows(unsigned char *bytes, unsigned count) {
    return BCryptGenRandom(NULL, bytes, count, BCRYPT_USE_SYSTEM_PREFERRED_RNG) < 0 ? -1 : 0;
}
