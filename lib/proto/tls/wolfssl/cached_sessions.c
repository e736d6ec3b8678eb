/* Moves a server's sessions between wolfSSL and the session caches. */
#include "proto/tls/resumption/resumption.h"
#include "proto/tls/wolfssl/private.h"

/* The result says whether we keep wolfSSL's object, which we never do. */
static int store(WOLFSSL *library, WOLFSSL_SESSION *made) {
    unsigned char state[LONGEST_CACHED_STATE];
    unsigned char *end = state;
    unsigned id_length = 0;
    const unsigned char *id = wolfSSL_SESSION_get_id(made, &id_length);
    int size = wolfSSL_i2d_SSL_SESSION(made, NULL);
    if (size > 0 && size <= (int)sizeof state && wolfSSL_i2d_SSL_SESSION(made, &end) == size)
        resumption_store(session_of_library(library), text_of_bytes(id, id_length),
                         text_of_bytes(state, (size_t)size));
    memory_wipe(state, sizeof state);
    return 0;
}

static WOLFSSL_SESSION *load(WOLFSSL *library, const unsigned char *id, int id_length,
                             int *is_borrowed) {
    char storage[CACHE_ENTRY_SIZE];
    struct text state =
        resumption_load(session_of_library(library), text_of_bytes(id, (size_t)id_length), storage);
    const unsigned char *next = (const unsigned char *)state.data;
    WOLFSSL_SESSION *found = next ? wolfSSL_d2i_SSL_SESSION(NULL, &next, (long)state.length) : NULL;
    memory_wipe(storage, sizeof storage);
    *is_borrowed = false;
    return found;
}

void cached_sessions_attach(WOLFSSL_CTX *library) {
    wolfSSL_CTX_sess_set_new_cb(library, store);
    wolfSSL_CTX_sess_set_get_cb(library, load);
}
