/* A server's side of client certificates: asking for them, revoking them, and keeping them. */
#include "proto/tls/session.h"

#define LIST_START TEXT("-----BEGIN X509 CRL-----")

static struct text find_list(struct text rest) {
    while (rest.length && !text_starts_with(rest, LIST_START))
        rest = text_skip(rest, 1);
    return rest;
}

static bool load_list(WOLFSSL_CTX *library, struct text list, const char *name,
                      struct problem *problem) {
    int result = wolfSSL_CTX_LoadCRLBuffer(library, (const unsigned char *)list.data,
                                           (long)list.length, WOLFSSL_FILETYPE_PEM);
    if (result == MEMORY_E)
        return problem_out_of_memory(problem);
    if (result == CRL_CERT_DATE_ERR)
        return problem_set(problem, "a revocation list in %s is out of date; get a new one", name);
    if (result == ASN_CRL_NO_SIGNER_E)
        return problem_set(problem, "a revocation list in %s is from a CA that the bundle lacks",
                           name);
    return result == WOLFSSL_SUCCESS ||
           problem_set(problem, "can't use a revocation list in %s: %s", name,
                       wolfSSL_ERR_reason_error_string((unsigned long)result));
}

/* Given several lists at once, wolfSSL would read only the first. */
static bool load_lists(WOLFSSL_CTX *library, const struct tls_pem *pem, struct problem *problem) {
    const char *name = pem->name ? pem->name : "(in memory)";
    struct text rest = find_list(pem->text);
    if (!rest.length)
        return problem_set(problem, "%s is not PEM: it has no \"BEGIN X509 CRL\" line", name);
    if (wolfSSL_CTX_EnableCRL(library, WOLFSSL_CRL_CHECKALL) != WOLFSSL_SUCCESS)
        return problem_out_of_memory(problem);
    while (rest.length) {
        struct text next = find_list(text_skip(rest, 1));
        if (!load_list(library, text_head(rest, rest.length - next.length), name, problem))
            return false;
        rest = next;
    }
    return true;
}

bool client_certificates_configure(struct tls_context *context,
                                   const struct tls_server_options *options,
                                   struct problem *problem) {
    if (!options->client_authorities.text.data)
        return true;
    if (!credentials_require_peer(context->library, &options->client_authorities, problem) ||
        (options->revocations.text.data &&
         !load_lists(context->library, &options->revocations, problem)))
        return false;
    if (options->client_certificate_is_optional)
        wolfSSL_CTX_set_verify(context->library, WOLFSSL_VERIFY_PEER, NULL);
    context->asks_for_certificate = true;
    struct text policy[] = {options->client_authorities.text, options->revocations.text,
                            text_head(TEXT("?"), options->client_certificate_is_optional)};
    return digest_keyed(TEXT("client certificate policy"), policy, COUNT_OF(policy),
                        context->policy) ||
           problem_out_of_memory(problem);
}

bool client_certificates_keep(struct tls_session *session) {
    if (!session->context->asks_for_certificate)
        return true;
    WOLFSSL_X509 *leaf = wolfSSL_get_peer_certificate(session->library);
    int length = 0;
    const unsigned char *der = leaf ? wolfSSL_X509_get_der(leaf, &length) : NULL;
    char *copy = der && length > 0 ? memory_alloc(session->memory, (size_t)length) : NULL;
    if (copy)
        session->certificate = (struct text){memcpy(copy, der, (size_t)length), (size_t)length};
    bool kept = copy || !leaf;
    wolfSSL_X509_free(leaf);
    return kept;
}

struct text tls_client_certificate(const struct tls_session *session) {
    return session->certificate;
}

bool tls_met_client_policy(const struct tls_session *session, const struct tls_context *context) {
    return context && context->asks_for_certificate && session->established &&
           memcmp(session->context->policy, context->policy, sizeof context->policy) == 0;
}
