/* OpenSSL's portable lock. */
#include "proto/tls/openssl/private.h"

struct provider_lock *provider_lock_new(const struct memory *memory) {
    (void)memory;
    return CRYPTO_THREAD_lock_new();
}

void provider_lock_free(struct provider_lock *lock, const struct memory *memory) {
    (void)memory;
    CRYPTO_THREAD_lock_free(lock);
}

bool provider_lock(struct provider_lock *lock) {
    return CRYPTO_THREAD_write_lock(lock);
}

void provider_unlock(struct provider_lock *lock) {
    CRYPTO_THREAD_unlock(lock);
}
