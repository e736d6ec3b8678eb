/*
 * Joins OpenSSL to our ticket keys and session caches, and keeps a client's tickets. The keys that
 * seal a ticket are derived from the ticket key, the server name and the protocol, so a ticket
 * opens only for the name that it was issued under.
 */
#include "proto/tls/resumption/resumption.h"

#include "proto/tls/openssl/private.h"

#include <openssl/core_names.h>

/* What OpenSSL's ticket callback returns. */
enum {
    TICKET_FAILED = -1,
    TICKET_UNKNOWN,
    TICKET_READY,
    TICKET_READY_TO_RENEW
};

/* What a call must wipe when it is done. */
struct secrets {
    struct ticket_key key;
    char cipher_key[SHA256_SIZE];
    char mac_key[SHA256_SIZE];
};

static bool derive(const struct tls_session *session, const struct ticket_key *key,
                   struct text purpose, char derived[SHA256_SIZE]) {
    char protocol = (char)session->protocol;
    struct text parts[] = {purpose, {&protocol, 1}, text_of(session->name)};
    return digest_hmac(text_of_bytes(key->secret, sizeof key->secret), parts, COUNT_OF(parts),
                       derived);
}

static bool set_keys(const struct tls_session *session, struct secrets *secrets,
                     const unsigned char *iv, EVP_CIPHER_CTX *cipher, EVP_MAC_CTX *mac,
                     int sealing) {
    const struct library *library = library_get();
    char digest[] = "SHA256";
    OSSL_PARAM parameters[] = {
        OSSL_PARAM_construct_utf8_string(OSSL_MAC_PARAM_DIGEST, digest, 0),
        OSSL_PARAM_construct_octet_string(OSSL_MAC_PARAM_KEY, secrets->mac_key, SHA256_SIZE),
        OSSL_PARAM_END};
    return library && derive(session, &secrets->key, TEXT("enc"), secrets->cipher_key) &&
           derive(session, &secrets->key, TEXT("mac"), secrets->mac_key) &&
           EVP_CipherInit_ex2(cipher, library->ticket_cipher, (unsigned char *)secrets->cipher_key,
                              iv, sealing, NULL) &&
           EVP_MAC_CTX_set_params(mac, parameters);
}

static int choose_key(struct tls_session *session, unsigned char *key_name, unsigned char *iv,
                      struct ticket_key *key, bool sealing) {
    /* A client of TLS 1.3 uses each ticket once, so it needs another. */
    int opened =
        SSL_version(ssl_of(session)) == TLS1_3_VERSION ? TICKET_READY_TO_RENEW : TICKET_READY;
    if (!sealing)
        return resumption_opening_key(session, key_name, key) ? opened : TICKET_UNKNOWN;
    if (!resumption_sealing_key(session, key) || !provider_random(session, iv, EVP_MAX_IV_LENGTH))
        return TICKET_FAILED;
    memcpy(key_name, key->name, sizeof key->name);
    session->ticket_was_sealed = true;
    return TICKET_READY;
}

static int on_ticket_key(SSL *ssl, unsigned char *key_name, unsigned char *iv,
                         EVP_CIPHER_CTX *cipher, EVP_MAC_CTX *mac, int sealing) {
    struct tls_session *session = session_of_ssl(ssl);
    struct secrets secrets;
    int result = choose_key(session, key_name, iv, &secrets.key, sealing);
    if (result >= TICKET_READY && !set_keys(session, &secrets, iv, cipher, mac, sealing))
        result = TICKET_FAILED;
    memory_wipe(&secrets, sizeof secrets);
    return result;
}

/* A ticket carries the count of the resumptions that led to it. */
static int on_ticket_made(SSL *ssl, void *unused) {
    (void)unused;
    uint8_t count = session_of_ssl(ssl)->resumptions + 1;
    return SSL_SESSION_set1_ticket_appdata(SSL_get_session(ssl), &count, sizeof count);
}

static SSL_TICKET_RETURN on_ticket_opened(SSL *ssl, SSL_SESSION *opened,
                                          const unsigned char *key_name, size_t key_name_length,
                                          SSL_TICKET_STATUS status, void *unused) {
    (void)key_name, (void)key_name_length, (void)unused;
    void *count = NULL;
    size_t length = 0;
    if ((status != SSL_TICKET_SUCCESS && status != SSL_TICKET_SUCCESS_RENEW) ||
        !SSL_SESSION_get0_ticket_appdata(opened, &count, &length) || length != 1 ||
        !resumption_continue_chain(session_of_ssl(ssl), *(uint8_t *)count))
        return SSL_TICKET_RETURN_IGNORE_RENEW;
    return status == SSL_TICKET_SUCCESS ? SSL_TICKET_RETURN_USE : SSL_TICKET_RETURN_USE_RENEW;
}

/* The result says whether we keep OpenSSL's object, which we never do. */
static int store(SSL *ssl, SSL_SESSION *made) {
    unsigned char state[LONGEST_CACHED_STATE];
    unsigned char *end = state;
    unsigned id_length = 0;
    const unsigned char *id = SSL_SESSION_get_id(made, &id_length);
    int size = i2d_SSL_SESSION(made, NULL);
    if (size > 0 && size <= (int)sizeof state && i2d_SSL_SESSION(made, &end) == size)
        resumption_store(session_of_ssl(ssl), text_of_bytes(id, id_length),
                         text_of_bytes(state, (size_t)size));
    memory_wipe(state, sizeof state);
    return 0;
}

static SSL_SESSION *load(SSL *ssl, const unsigned char *id, int id_length, int *is_borrowed) {
    char storage[CACHE_ENTRY_SIZE];
    struct text state =
        resumption_load(session_of_ssl(ssl), text_of_bytes(id, (size_t)id_length), storage);
    const unsigned char *next = (const unsigned char *)state.data;
    SSL_SESSION *found = next ? d2i_SSL_SESSION(NULL, &next, (long)state.length) : NULL;
    memory_wipe(storage, sizeof storage);
    *is_borrowed = false;
    return found;
}

bool resumption_attach(const struct tls_context *context, SSL_CTX *provided) {
    long outside_only =
        SSL_SESS_CACHE_SERVER | SSL_SESS_CACHE_NO_INTERNAL | SSL_SESS_CACHE_NO_AUTO_CLEAR;
    SSL_CTX_set_session_cache_mode(provided,
                                   context->cache_bytes ? outside_only : SSL_SESS_CACHE_OFF);
    if (!context->is_server)
        return true;
    SSL_CTX_set_timeout(provided, (long)(context->session_lifetime / SECOND));
    if (context->cache_bytes) {
        SSL_CTX_sess_set_new_cb(provided, store);
        SSL_CTX_sess_set_get_cb(provided, load);
    }
    return SSL_CTX_set_tlsext_ticket_key_evp_cb(provided, on_ticket_key) &&
           SSL_CTX_set_session_ticket_cb(provided, on_ticket_made, on_ticket_opened, NULL);
}

struct provider_ticket *provider_copy_ticket(const struct tls_session *session) {
    const SSL_SESSION *current = SSL_get_session(ssl_of(session));
    if (!current || !SSL_SESSION_has_ticket(current) || !SSL_SESSION_is_resumable(current))
        return NULL;
    struct host_errors *errors = errors_set_aside();
    SSL_SESSION *copy = SSL_SESSION_dup(current);
    errors_restore(errors);
    return (struct provider_ticket *)copy;
}

/* OpenSSL writes to the session that it is given, so it gets a copy. */
void provider_offer_ticket(struct tls_session *session, const struct provider_ticket *ticket) {
    struct host_errors *errors = errors_set_aside();
    SSL_SESSION *copy = SSL_SESSION_dup((const SSL_SESSION *)ticket);
    if (copy)
        (void)SSL_set_session(ssl_of(session), copy);
    SSL_SESSION_free(copy);
    errors_restore(errors);
}

void provider_ticket_free(struct provider_ticket *ticket) {
    SSL_SESSION_free((SSL_SESSION *)ticket);
}
