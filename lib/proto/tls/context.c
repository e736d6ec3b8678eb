/* Turns options into contexts. */
#include "proto/tls/context.h"

#include "proto/tls/processor.h"
#include "proto/tls/session.h"
#include "proto/tls/slot.h"

/* As nginx. */
#define DEFAULT_SESSION_LIFETIME (SECOND * 300)

/* Of these, the best that the client sent a share for is used, which saves a round trip. */
static const char server_groups[] = "X25519MLKEM768:X25519:P-256:P-384";
/* A client sends a share for its first group alone, and nearly every server takes this one. */
static const char client_groups[] = "X25519:P-256:P-384:X25519MLKEM768:P-521";

/*
 * wolfSSL starts itself with its first context, and is never shut down: it does that outside its
 * lock, so one server's last context would race with another's first.
 */
static struct tls_context *context_new(const struct memory *memory, struct problem *problem) {
    struct tls_context *context = memory_zalloc(memory, sizeof *context);
    if (!context) {
        problem_out_of_memory(problem);
        return NULL;
    }
    processor_detect();
    context->memory = memory;
    atomic_init(&context->references, 1);
    return context;
}

struct tls_context *context_retain(const struct tls_context *context) {
    struct tls_context *counted = (struct tls_context *)context;
    if (counted)
        atomic_fetch_add_explicit(&counted->references, 1, memory_order_relaxed);
    return counted;
}

void tls_context_free(struct tls_context *context) {
    if (!context || atomic_fetch_sub_explicit(&context->references, 1, memory_order_acq_rel) > 1)
        return;
    tls_slot_free(context->slot);
    wolfSSL_CTX_free(context->library);
    if (context->shared_keys)
        memory_wipe(context->shared_keys, context->shared_key_count * sizeof(struct ticket_key));
    memory_free(context->memory, context->shared_keys);
    memory_free(context->memory, context);
}

static unsigned versions_or_default(unsigned versions) {
    return versions ? versions : TLS_VERSION_1_3;
}

static WOLFSSL_METHOD *server_method(unsigned versions) {
    if (versions == TLS_VERSION_1_2)
        return wolfTLSv1_2_server_method();
    return versions & TLS_VERSION_1_2 ? wolfTLS_server_method() : wolfTLSv1_3_server_method();
}

static WOLFSSL_METHOD *client_method(unsigned versions) {
    if (versions == TLS_VERSION_1_2)
        return wolfTLSv1_2_client_method();
    return versions & TLS_VERSION_1_2 ? wolfTLS_client_method() : wolfTLSv1_3_client_method();
}

/* What both roles share. */
static bool open_library(struct tls_context *context, WOLFSSL_METHOD *method,
                         struct problem *problem) {
    WOLFSSL_CTX *library = context->library = wolfSSL_CTX_new(method);
    if (!library)
        return problem_out_of_memory(problem);

    wolfSSL_CTX_SetIORecv(library, session_pull);
    wolfSSL_CTX_SetIOSend(library, session_push);
    wolfSSL_CTX_set_verify(library, WOLFSSL_VERIFY_NONE, NULL);
    /* QUIC can't start from a context that allows less, so sessions on TCP lower it themselves. */
    (void)wolfSSL_CTX_SetMinVersion(library, WOLFSSL_TLSV1_3);
    /* These fail only for a version that they don't apply to. */
    (void)wolfSSL_CTX_only_dhe_psk(library);
    (void)wolfSSL_CTX_SetMinRsaKey_Sz(library, 2048);
    /* The cache is one for the whole process, behind a lock, and would let sites meet. */
    wolfSSL_CTX_set_session_cache_mode(library, WOLFSSL_SESS_CACHE_OFF);
    return true;
}

static bool copy_shared_keys(struct tls_context *context, const struct tls_server_options *options,
                             struct problem *problem) {
    size_t count = options->shared_ticket_key_count;
    if (count == 0)
        return true;
    context->shared_keys = memory_array(context->memory, count, sizeof(struct ticket_key));
    if (!context->shared_keys)
        return problem_out_of_memory(problem);
    context->shared_key_count = count;

    for (size_t i = 0; i < count; i++) {
        struct text bytes = options->shared_ticket_keys[i];
        if (!ticket_key_import(&context->shared_keys[i], bytes))
            return problem_set(problem,
                               "session ticket key %zu (%zu bytes) must be 48 or 80 random bytes, "
                               "as from \"openssl rand 80\"",
                               i + 1, bytes.length);
    }
    return true;
}

static bool configure_tickets(struct tls_context *context, const struct tls_server_options *options,
                              struct problem *problem) {
    uint64_t lifetime = options->session_lifetime;
    if (lifetime > TLS_SESSION_LIFETIME_LIMIT)
        return problem_set(problem, "a TLS session's lifetime can be at most 7 days");
    context->session_lifetime = lifetime ? MAX(lifetime, SECOND) : DEFAULT_SESSION_LIFETIME;
    /* Resuming would skip the check of the client's certificate. */
    context->session_tickets = options->session_tickets && !options->client_authorities.text.data;

    unsigned seconds = (unsigned)(context->session_lifetime / SECOND);
    (void)wolfSSL_CTX_set_timeout(context->library, seconds);
    (void)wolfSSL_CTX_set_TicketHint(context->library, (int)seconds);
    (void)wolfSSL_CTX_set_TicketEncCb(context->library,
                                      context->session_tickets ? tickets_process : NULL);
    return copy_shared_keys(context, options, problem);
}

static bool configure_server(struct tls_context *context, const struct tls_server_options *options,
                             struct problem *problem) {
    unsigned versions = versions_or_default(options->versions);
    if (!open_library(context, server_method(versions), problem))
        return false;

    WOLFSSL_CTX *library = context->library;
    /* It fails only for a NULL context. */
    if (options->client_cipher_order)
        (void)wolfSSL_CTX_UseClientSuites(library);
    const char *groups = options->groups ? options->groups : server_groups;
    return (options->awaits_slot ||
            credentials_load_identity(library, &options->certificate, &options->key, problem)) &&
           ciphers_configure(library, versions, options->ciphers, problem) &&
           groups_configure(library, versions, groups, problem) &&
           configure_tickets(context, options, problem) &&
           client_certificates_configure(context, options, problem);
}

static bool configure_client(struct tls_context *context, const struct tls_client_options *options,
                             struct problem *problem) {
    unsigned versions = versions_or_default(options->versions);
    if (!open_library(context, client_method(versions), problem))
        return false;
    context->verify = options->verify;
    context->protocols = options->protocols;

    WOLFSSL_CTX *library = context->library;
    bool identified = options->certificate.text.data || options->key.text.data;
    if (identified &&
        !credentials_load_identity(library, &options->certificate, &options->key, problem))
        return false;
    return ciphers_configure(library, versions, NULL, problem) &&
           groups_configure(library, versions, client_groups, problem) &&
           (!options->verify || credentials_require_peer(library, &options->trusted, problem));
}

struct tls_context *tls_server_context_new(const struct memory *memory,
                                           const struct tls_server_options *options,
                                           struct problem *problem) {
    struct tls_context *context = context_new(memory, problem);
    if (context && !options->reject_handshake && !configure_server(context, options, problem)) {
        tls_context_free(context);
        return NULL;
    }
    return context;
}

struct tls_context *tls_client_context_new(const struct memory *memory,
                                           const struct tls_client_options *options,
                                           struct problem *problem) {
    struct tls_context *context = context_new(memory, problem);
    if (context && !configure_client(context, options, problem)) {
        tls_context_free(context);
        return NULL;
    }
    return context;
}
