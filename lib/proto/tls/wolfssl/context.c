/* Sets a wolfSSL context up as one of our contexts says. */
#include "proto/tls/wolfssl/private.h"

#include "proto/tls/wolfssl/ipsec_mb.h"

static WOLFSSL_METHOD *method_of(const struct tls_context *context) {
    bool is_server = context->is_server;
    if (context->versions == TLS_VERSION_1_2)
        return is_server ? wolfTLSv1_2_server_method() : wolfTLSv1_2_client_method();
    if (context->versions == TLS_VERSION_1_3)
        return is_server ? wolfTLSv1_3_server_method() : wolfTLSv1_3_client_method();
    return is_server ? wolfTLS_server_method() : wolfTLS_client_method();
}

/* The calls whose results are dropped fail only for a version that they don't apply to. */
static void set_what_both_roles_share(WOLFSSL_CTX *library) {
    wolfSSL_CTX_SetIORecv(library, records_pull);
    wolfSSL_CTX_SetIOSend(library, records_push);
    wolfSSL_CTX_set_verify(library, WOLFSSL_VERIFY_NONE, NULL);
    peer_certificates_intercept(library);
    /* QUIC can't start from a context that allows less, so sessions on TCP lower it themselves. */
    (void)wolfSSL_CTX_SetMinVersion(library, WOLFSSL_TLSV1_3);
    (void)wolfSSL_CTX_only_dhe_psk(library);
    /* How strong a key must be is decided with the rest of its certificate. */
    (void)wolfSSL_CTX_SetMinRsaKey_Sz(library, SMALLEST_RSA_BITS);
}

static void set_resumption(const struct tls_context *context, WOLFSSL_CTX *library) {
    /* wolfSSL's own cache serves the whole process, and would let sites share sessions. */
    wolfSSL_CTX_set_session_cache_mode(
        library, context->cache_bytes ? WOLFSSL_SESS_CACHE_NO_INTERNAL : WOLFSSL_SESS_CACHE_OFF);
    if (!context->is_server)
        return;
    unsigned seconds = (unsigned)(context->session_lifetime / SECOND);
    (void)wolfSSL_CTX_set_timeout(library, seconds);
    (void)wolfSSL_CTX_set_TicketHint(library, (int)seconds);
    /* Without this callback wolfSSL sends no TLS 1.3 ticket, not even one that names an entry. */
    bool resumes = context->session_tickets || context->cache_bytes;
    (void)wolfSSL_CTX_set_TicketEncCb(library, resumes ? tickets_process : NULL);
    if (context->cache_bytes)
        cached_sessions_attach(library);
    if (context->cache_bytes && !context->session_tickets)
        wolfSSL_CTX_set_options(library, WOLFSSL_OP_NO_TICKET);
}

static bool set_credential(const struct credential *credential, WOLFSSL_CTX *library,
                           struct problem *problem) {
    int result =
        credential ? credential_give(credential->chain, credential->key, library) : WOLFSSL_SUCCESS;
    if (result == MEMORY_E)
        return problem_out_of_memory(problem);
    return result == WOLFSSL_SUCCESS ||
           problem_set(problem, "the TLS library can't use a certificate: %s",
                       wolfSSL_ERR_reason_error_string((unsigned long)result));
}

/* wolfSSL's callback, for each hello. */
static int load_from_slot(WOLFSSL *library, void *unused) {
    (void)unused;
    struct credential *credential =
        slot_take_credential(session_of_library(library)->context->slot);
    bool loaded =
        credential &&
        wolfSSL_use_certificate_chain_buffer_format(library, BYTES(credential->chain),
                                                    WOLFSSL_FILETYPE_ASN1) == WOLFSSL_SUCCESS &&
        wolfSSL_use_PrivateKey_buffer(library, BYTES(credential->key), WOLFSSL_FILETYPE_ASN1) ==
            WOLFSSL_SUCCESS;
    credential_release(credential);
    return loaded;
}

/*
 * Setting the ciphers also stops wolfSSL from making its own list later, unlocked, in a shared
 * context. The groups are set by name, since wolfSSL_CTX_set_groups does not restrict TLS 1.2.
 */
static bool set_algorithms(const struct tls_context *context, WOLFSSL_CTX *library) {
    char storage[1024];
    struct buffer names = buffer_over(storage, sizeof storage);
    ciphers_write(&context->ciphers, context->versions, &names);
    if (!buffer_string(&names) || wolfSSL_CTX_set_cipher_list(library, storage) != WOLFSSL_SUCCESS)
        return false;
    buffer_clear(&names);
    groups_write(&context->groups, &names);
    return buffer_string(&names) &&
           wolfSSL_CTX_set1_groups_list(library, storage) == WOLFSSL_SUCCESS;
}

static bool set_verifying(const struct tls_context *context, WOLFSSL_CTX *library) {
    if (context->trust && context->is_server)
        return certificate_request_attach(context, library);
    if (context->trust)
        wolfSSL_CTX_set_verify(library, WOLFSSL_VERIFY_PEER, NULL);
    return true;
}

static bool configure(const struct tls_context *context, const struct credential *credential,
                      WOLFSSL_CTX *library, struct problem *problem) {
    set_what_both_roles_share(library);
    set_resumption(context, library);
    /* This call fails only for a NULL context. */
    if (context->client_cipher_order)
        (void)wolfSSL_CTX_UseClientSuites(library);
    if (context->is_server && !credential)
        wolfSSL_CTX_set_cert_cb(library, load_from_slot, NULL);
    if (!set_credential(credential, library, problem))
        return false;
#ifdef EDGE_WOLFSSL_IPSEC_MB
    if (ipsec_mb_start())
        (void)wolfSSL_CTX_SetDevId(library, IPSEC_MB_DEVICE);
#endif
    if (!set_algorithms(context, library))
        return problem_set(problem, "the TLS library lacks one of the ciphers or groups");
    return set_verifying(context, library) || problem_out_of_memory(problem);
}

struct provider_context *provider_context_new(const struct tls_context *context,
                                              const struct credential *credential,
                                              struct problem *problem) {
    WOLFSSL_CTX *library = wolfSSL_CTX_new(method_of(context));
    if (library ? configure(context, credential, library, problem) : problem_out_of_memory(problem))
        return (struct provider_context *)library;
    wolfSSL_CTX_free(library);
    return NULL;
}

void provider_context_free(struct provider_context *provided) {
    wolfSSL_CTX_free((WOLFSSL_CTX *)provided);
}
