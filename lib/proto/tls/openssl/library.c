/*
 * Starts OpenSSL in a library context of our own, so that the providers, properties and random
 * generators of a host's OpenSSL and ours never meet.
 */
#include "proto/tls/openssl/private.h"

#include "edge_features.h"

#include <openssl/core_names.h>
#include <openssl/provider.h>
#include <stdlib.h>

/*
 * These are written once. A context takes milliseconds to fill, and ngtcp2's helper can use only
 * one, so all servers share it for as long as the process lives.
 */
static CRYPTO_ONCE once = CRYPTO_ONCE_STATIC_INIT;
static struct library shared;

static EVP_MAC_CTX *hmac_new(OSSL_LIB_CTX *context) {
    char digest[] = "SHA256";
    OSSL_PARAM parameters[] = {OSSL_PARAM_construct_utf8_string(OSSL_MAC_PARAM_DIGEST, digest, 0),
                               OSSL_PARAM_END};
    EVP_MAC *algorithm = EVP_MAC_fetch(context, "HMAC", NULL);
    EVP_MAC_CTX *hmac = algorithm ? EVP_MAC_CTX_new(algorithm) : NULL;
    EVP_MAC_free(algorithm);
    if (hmac && EVP_MAC_CTX_set_params(hmac, parameters))
        return hmac;
    EVP_MAC_CTX_free(hmac);
    return NULL;
}

static void fill(OSSL_LIB_CTX *context) {
    shared = (struct library){
        .context = context,
        .md5 = EVP_MD_fetch(context, "MD5", NULL),
        .sha1 = EVP_MD_fetch(context, "SHA1", NULL),
        .sha256 = EVP_MD_fetch(context, "SHA256", NULL),
        .hmac = hmac_new(context),
        .block_cipher = EVP_CIPHER_fetch(context, "AES-128-ECB", NULL),
        .ticket_cipher = EVP_CIPHER_fetch(context, "AES-256-CBC", NULL),
        .records = records_method_new(),
    };
#if FEATURE_HTTP3
    quic_helper_start(context);
#endif
}

static void start(void) {
    struct host_errors *errors = errors_set_aside();
    OSSL_LIB_CTX *context = OPENSSL_init_ssl(0, NULL) ? OSSL_LIB_CTX_new() : NULL;
    if (context && OSSL_PROVIDER_load(context, "default"))
        fill(context);
    else
        OSSL_LIB_CTX_free(context);
    errors_restore(errors);
}

const struct library *library_get(void) {
    bool is_ready = CRYPTO_THREAD_run_once(&once, start) && shared.sha256 && shared.hmac &&
                    shared.block_cipher && shared.ticket_cipher && shared.records;
    return is_ready ? &shared : NULL;
}

/* A failure shows when the library is used. */
void provider_start(void) {
    (void)CRYPTO_THREAD_run_once(&once, start);
}

/* OpenSSL tells what it found only as text, such as "OPENSSL_armcap=0xbd". */
static bool has_capability(const char *prefix, unsigned bit) {
    const char *settings = OPENSSL_info(OPENSSL_INFO_CPU_SETTINGS);
    const char *found = settings ? strstr(settings, prefix) : NULL;
    return found && (strtoull(found + strlen(prefix), NULL, 16) >> bit & 1);
}

bool provider_has_fast_aes(void) {
    return has_capability("ia32cap=", 57) || has_capability("armcap=", 2);
}

/* ML-KEM came with OpenSSL 3.5. */
bool provider_has_group(uint16_t code) {
    return code != GROUP_X25519_MLKEM768 || OPENSSL_VERSION_PREREQ(3, 5);
}
