/* Loads certificates, keys and CAs, and says what is wrong with those that won't load. */
#include "proto/tls/context.h"

/* Far above any real bundle, and within wolfSSL's 32-bit lengths. */
#define PEM_SIZE_LIMIT (16 * MIB)

/* 4096 bits of RSA modulus, and at most this much exponent and DER around them. */
#define PUBLIC_KEY_SIZE_LIMIT (512 + 48)

#define KEY_TYPES "P-256, P-384, P-521, Ed25519, or RSA of 2048 to 4096 bits"

static const char *name_of(const struct tls_pem *pem) {
    return pem->name ? pem->name : "(in memory)";
}

static const unsigned char *bytes_of(const struct tls_pem *pem) {
    return (const unsigned char *)pem->text.data;
}

static bool mentions(const struct tls_pem *pem, struct text words) {
    for (struct text rest = pem->text; rest.length > 0; rest = text_skip(rest, 1)) {
        if (text_starts_with(rest, words))
            return true;
    }
    return false;
}

/* `what` names the file's role, and `label` ends the first line of the block that it must have. */
static bool check_pem(const struct tls_pem *pem, const char *what, const char *label,
                      struct problem *problem) {
    if (!pem->text.data)
        return problem_set(problem, "TLS needs both a certificate and its key; the %s is missing",
                           what);
    if (pem->text.length > PEM_SIZE_LIMIT)
        return problem_set(problem, "the %s %s is larger than 16 MiB", what, name_of(pem));
    if (!mentions(pem, text_of(label)))
        return problem_set(problem, "the %s %s is not PEM: it has no line that ends in \"%s\"",
                           what, name_of(pem), label);
    if (!text_contains(pem->text, '\n'))
        return problem_set(problem, "the %s %s has no line feeds; PEM's lines end in LF or CRLF",
                           what, name_of(pem));
    return true;
}

static bool check_loaded(int result, const struct tls_pem *pem, const char *what,
                         struct problem *problem) {
    if (result == WOLFSSL_SUCCESS)
        return true;
    if (result == MEMORY_E)
        return problem_out_of_memory(problem);
    return problem_set(problem, "can't use the %s %s: %s; keys can be " KEY_TYPES, what,
                       name_of(pem), wolfSSL_ERR_reason_error_string((unsigned long)result));
}

static bool load_chain(WOLFSSL_CTX *library, const struct tls_pem *pem, struct problem *problem) {
    if (!check_pem(pem, "certificate", "BEGIN CERTIFICATE-----", problem))
        return false;
    int result =
        wolfSSL_CTX_use_certificate_chain_buffer(library, bytes_of(pem), (long)pem->text.length);
    return check_loaded(result, pem, "certificate", problem);
}

static bool load_key(WOLFSSL_CTX *library, const struct tls_pem *pem, struct problem *problem) {
    if (!check_pem(pem, "key", "PRIVATE KEY-----", problem))
        return false;
    if (mentions(pem, TEXT("BEGIN ENCRYPTED")) || mentions(pem, TEXT("4,ENCRYPTED")))
        return problem_set(problem, "the key %s has a passphrase; remove it with \"openssl pkey\"",
                           name_of(pem));
    int result = wolfSSL_CTX_use_PrivateKey_buffer(library, bytes_of(pem), (long)pem->text.length,
                                                   WOLFSSL_FILETYPE_PEM);
    return check_loaded(result, pem, "key", problem);
}

/* wolfSSL loads a larger RSA key, and then fails every handshake. */
static bool check_key_size(const struct tls_pem *certificate, struct problem *problem) {
    WOLFSSL_X509 *leaf = wolfSSL_X509_load_certificate_buffer(
        bytes_of(certificate), (int)certificate->text.length, WOLFSSL_FILETYPE_PEM);
    int size = 0;
    bool known = leaf && wolfSSL_X509_get_pubkey_buffer(leaf, NULL, &size) == WOLFSSL_SUCCESS;
    wolfSSL_X509_free(leaf);
    if (!known || size > PUBLIC_KEY_SIZE_LIMIT)
        return problem_set(problem, "can't use the certificate %s: keys can be " KEY_TYPES,
                           name_of(certificate));
    return true;
}

bool credentials_load_identity(WOLFSSL_CTX *library, const struct tls_pem *certificate,
                               const struct tls_pem *key, struct problem *problem) {
    if (!load_chain(library, certificate, problem) || !load_key(library, key, problem) ||
        !check_key_size(certificate, problem))
        return false;
    if (wolfSSL_CTX_check_private_key(library) != WOLFSSL_SUCCESS)
        return problem_set(problem, "the key %s does not belong to the first certificate in %s",
                           name_of(key), name_of(certificate));
    return true;
}

static bool load_authorities(WOLFSSL_CTX *library, const struct tls_pem *pem,
                             struct problem *problem) {
    if (!check_pem(pem, "CA bundle", "BEGIN CERTIFICATE-----", problem))
        return false;
    int result = wolfSSL_CTX_load_verify_buffer(library, bytes_of(pem), (long)pem->text.length,
                                                WOLFSSL_FILETYPE_PEM);
    return check_loaded(result, pem, "CA bundle", problem);
}

bool credentials_require_peer(WOLFSSL_CTX *library, const struct tls_pem *authorities,
                              struct problem *problem) {
    /* First, since wolfSSL checks the dates of the CAs that it loads only if it is to verify. */
    wolfSSL_CTX_set_verify(library, WOLFSSL_VERIFY_PEER | WOLFSSL_VERIFY_FAIL_IF_NO_PEER_CERT,
                           NULL);
    if (authorities->text.data)
        return load_authorities(library, authorities, problem);
    if (wolfSSL_CTX_load_system_CA_certs(library) != WOLFSSL_SUCCESS)
        return problem_set(problem, "the system has no CA certificates; install them, or name a "
                                    "bundle to trust");
    return true;
}
