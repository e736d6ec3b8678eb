/* Starts a client's handshake: whom to expect, what to offer, and which session to resume. */
#include "base/address.h"
#include "proto/tls/provider.h"

struct tls_ticket {
    const struct memory *memory;
    struct provider_ticket *provided;
    /* Resuming skips verification, so a ticket is only for the context that obtained it. */
    struct tls_context *context;
    int64_t valid_until; /* When the verified chain expires. */
    char name[];
};

static bool is_usable_name(const struct tls_context *context, struct text name) {
    if (name.length == 0)
        return !context->trust;
    return name.length <= SERVER_NAME_LIMIT && !text_contains(name, '\0') && name.data[0] != '.';
}

struct tls_session *tls_connect(const struct memory *memory, const struct tls_context *context,
                                struct text name, uint64_t wall_time) {
    /* Neither SNI nor a certificate has the dot that ends an absolute name. */
    if (name.length > 1 && text_ends_with(name, TEXT(".")))
        name.length--;

    /* SNI is for host names only (RFC 6066, 3). */
    struct address address;
    bool is_usable = is_usable_name(context, name);
    bool is_sent = is_usable && name.length && !context->omits_name;
    struct text sni = is_sent && !address_parse_ip(name, &address) ? name : TEXT_NONE;

    struct tls_session *session = session_new(memory, context, wall_time);
    if (!session || !session_set_name(session, name) || !provider_connect(session, sni)) {
        tls_session_free(session);
        return NULL;
    }
    session->is_started = true;
    if (!is_usable)
        session_fail(session, "the server's name must be a host name or an IP address");
    return session;
}

struct tls_ticket *tls_copy_ticket(const struct tls_session *session) {
    if (!session->established || session->status == TLS_FAILED || session->acceptor)
        return NULL;
    struct text name = text_of(session->name ? session->name : "");
    struct tls_ticket *ticket = memory_zalloc(session->memory, sizeof *ticket + name.length + 1);
    if (!ticket)
        return NULL;
    ticket->memory = session->memory;
    ticket->context = tls_context_share(session->context);
    ticket->valid_until = session->valid_until;
    memcpy(ticket->name, name.data, name.length);
    ticket->provided = provider_copy_ticket(session);
    if (!ticket->provided) {
        tls_ticket_free(ticket);
        return NULL;
    }
    return ticket;
}

bool tls_offer_protocols(struct tls_session *session, unsigned protocols) {
    char storage[32];
    struct buffer names = buffer_over(storage, sizeof storage);
    protocols_write(protocols, &names);
    return provider_offer_protocols(session, buffer_text(&names));
}

void tls_offer_ticket(struct tls_session *session, const struct tls_ticket *ticket) {
    if (!ticket || ticket->context != session->context ||
        session->wall_seconds >= ticket->valid_until ||
        !text_equal(text_of(ticket->name), text_of(session->name)))
        return;
    session->valid_until = ticket->valid_until;
    provider_offer_ticket(session, ticket->provided);
}

void tls_ticket_free(struct tls_ticket *ticket) {
    if (!ticket)
        return;
    provider_ticket_free(ticket->provided);
    tls_context_free(ticket->context);
    memory_free(ticket->memory, ticket);
}
