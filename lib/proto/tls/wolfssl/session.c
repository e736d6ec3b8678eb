/* Starts wolfSSL's side of a session in either role, and reads out what it has negotiated. */
#include "proto/tls/resumption/resumption.h"
#include "proto/tls/wolfssl/private.h"

enum {
    /* No ticket of ours is longer, and wolfSSL takes any ticket up to this length. */
    LONGEST_OWN_TICKET = 288
};

struct tls_session *provider_session_new(const struct memory *memory) {
    struct wolf_session *wolf = memory_zalloc(memory, sizeof *wolf);
    return wolf ? &wolf->common : NULL;
}

void provider_session_free(struct tls_session *session) {
    struct wolf_session *wolf = wolf_of(session);
    wolfSSL_free(wolf->library);
    memory_free(session->memory, wolf->chain);
    memory_free(session->memory, wolf);
}

bool provider_random(struct tls_session *session, void *bytes, size_t count) {
    WC_RNG *random = wolfSSL_GetRNG(library_of(session));
    return random && wc_RNG_GenerateBlock(random, bytes, (word32)count) == 0;
}

struct text provider_session_id(const struct tls_session *session) {
    unsigned length = 0;
    WOLFSSL_SESSION *own = wolfSSL_get_session(library_of(session));
    const unsigned char *id = own ? wolfSSL_SESSION_get_id(own, &length) : NULL;
    return text_of_bytes(id, id ? length : 0);
}

static bool open_library(struct tls_session *session, struct provider_context *provided) {
    WOLFSSL *library = wolf_of(session)->library = wolfSSL_new((WOLFSSL_CTX *)provided);
    if (!library)
        return false;
    /* This call fails only for a version that it doesn't apply to. */
    (void)wolfSSL_SetMinVersion(library, WOLFSSL_TLSV1_2);
    wolfSSL_SetIOReadCtx(library, session);
    wolfSSL_SetIOWriteCtx(library, session);
    return true;
}

/* `protocols` are joined by commas. An empty text sets nothing. */
static bool set_names(WOLFSSL *library, struct text server_name, struct text protocols) {
    if (server_name.length && wolfSSL_UseSNI(library, WOLFSSL_SNI_HOST_NAME, server_name.data,
                                             (unsigned short)server_name.length) != WOLFSSL_SUCCESS)
        return false;
    return !protocols.length ||
           wolfSSL_UseALPN(library, (char *)protocols.data, (unsigned)protocols.length,
                           WOLFSSL_ALPN_FAILED_ON_MISMATCH) == WOLFSSL_SUCCESS;
}

/*
 * A TLS 1.2 ticket that is longer than its own is fatal to wolfSSL, unless its context has no use
 * for tickets. Another server made such a ticket, so that client gets a context to itself.
 */
static bool open_profile(struct tls_session *session, const struct profile *profile,
                         const struct hello *hello) {
    if (hello->ticket.length <= LONGEST_OWN_TICKET || session->context->trust)
        return open_library(session, profile->provided);
    struct problem problem;
    struct provider_context *ticketless =
        provider_context_new(session->context, profile->credential, &problem);
    bool is_open =
        ticketless &&
        wolfSSL_CTX_set_TicketEncCb((WOLFSSL_CTX *)ticketless, NULL) == WOLFSSL_SUCCESS &&
        open_library(session, ticketless);
    provider_context_free(ticketless);
    return is_open;
}

/* wolfSSL is told our choices as if they were all that it could choose, and confirms them. */
bool provider_accept(struct tls_session *session, const struct profile *profile,
                     const struct hello *hello, struct text protocol) {
    if (!open_profile(session, profile, hello))
        return false;
    WOLFSSL *library = library_of(session);
    /* Each of these calls applies to one version, and fails harmlessly for the other. */
    if (!resumption_has_tickets(session))
        (void)wolfSSL_NoTicketTLSv12(library);
    if (!resumption_has_tickets(session) && !resumption_has_cache(session))
        (void)wolfSSL_no_ticket_TLSv13(library);
    return set_names(library, hello->server_name, protocol);
}

bool provider_offer_protocols(struct tls_session *session, struct text protocols) {
    return set_names(library_of(session), TEXT(""), protocols);
}

bool provider_connect(struct tls_session *session, struct text server_name) {
    char storage[32];
    struct buffer protocols = buffer_over(storage, sizeof storage);
    protocols_write(session->context->protocols, &protocols);
    return open_library(session, session->context->profiles[0].provided) &&
           wolfSSL_UseSessionTicket(library_of(session)) == WOLFSSL_SUCCESS &&
           set_names(library_of(session), server_name, buffer_text(&protocols));
}

/* wolfSSL forgets what it has negotiated once both sides have closed, so that is copied out. */
void provider_finish_handshake(struct tls_session *session) {
    struct wolf_session *wolf = wolf_of(session);
    WOLFSSL *library = wolf->library;
    session->resumed = wolfSSL_session_reused(library);
    if (!session_peer_is_proven(session, wolf->chain != NULL))
        session_fail(session, FAILURE_NO_CERTIFICATE);
    memory_free(session->memory, wolf->chain);
    wolf->chain = NULL;
    if (session->status == TLS_FAILED)
        return;
    session->established = true;
    session->version = wolfSSL_get_version(library);

    bool modern = wolfSSL_version(library) == TLS1_3_VERSION;
    session->cipher = modern ? wolfSSL_get_cipher(library) : wolfSSL_get_cipher_name(library);
    session->group = modern || !session->resumed ? wolfSSL_get_curve_name(library) : NULL;
    schemes_note(session);

    char *name = NULL;
    unsigned short length = 0;
    if (wolfSSL_ALPN_GetProtocol(library, &name, &length) == WOLFSSL_SUCCESS)
        session->protocol = protocol_named((struct text){name, length});
}
