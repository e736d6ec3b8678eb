/*
 * Seals and opens session tickets. Each ticket has a key of its own, derived from the ticket key,
 * a random salt, the server name and the protocol. So a ticket opens only for the name that it was
 * issued under, and a shared key can seal any number of them without repeating a nonce.
 */
#include "proto/tls/resumption/resumption.h"
#include "proto/tls/wolfssl/private.h"

_Static_assert(sizeof((struct ticket_key *)0)->name == WOLFSSL_TICKET_NAME_SZ, "names must fit");

static const byte nonce[CHACHA20_POLY1305_AEAD_IV_SIZE];

struct sealed_ticket {
    uint8_t *key_name;
    uint8_t *salt;
    uint8_t *tag;
    uint8_t *body; /* Encrypted and decrypted in place. */
    word32 length; /* This includes the last byte, which counts the chain's tickets. */
};

/* What a call must wipe when it is done. */
struct secrets {
    struct ticket_key key;
    byte derived[CHACHA20_POLY1305_AEAD_KEYSIZE];
};

static bool derive(const struct tls_session *session, const uint8_t *salt,
                   struct secrets *secrets) {
    char storage[1 + SERVER_NAME_LIMIT];
    struct buffer binding = buffer_over(storage, sizeof storage);
    buffer_append_byte(&binding, (char)session->protocol);
    buffer_append(&binding, text_of(session->name));
    return !binding.failed &&
           wc_HKDF(WC_SHA256, secrets->key.secret, sizeof secrets->key.secret, salt,
                   WOLFSSL_TICKET_IV_SZ, (const byte *)binding.data, (word32)binding.length,
                   secrets->derived, sizeof secrets->derived) == 0;
}

static bool seal_ticket(struct tls_session *session, const struct sealed_ticket *ticket,
                        struct secrets *secrets) {
    if (!resumption_sealing_key(session, &secrets->key) ||
        !provider_random(session, ticket->salt, WOLFSSL_TICKET_IV_SZ) ||
        !derive(session, ticket->salt, secrets))
        return false;
    memcpy(ticket->key_name, secrets->key.name, sizeof secrets->key.name);
    ticket->body[ticket->length - 1] = ++session->resumptions;
    session->ticket_was_sealed = true;
    memset(ticket->tag, 0, WOLFSSL_TICKET_MAC_SZ);
    return wc_ChaCha20Poly1305_Encrypt(secrets->derived, nonce, NULL, 0, ticket->body,
                                       ticket->length, ticket->body, ticket->tag) == 0;
}

static bool open_ticket(struct tls_session *session, const struct sealed_ticket *ticket,
                        struct secrets *secrets) {
    if (!resumption_opening_key(session, ticket->key_name, &secrets->key) ||
        !derive(session, ticket->salt, secrets) ||
        wc_ChaCha20Poly1305_Decrypt(secrets->derived, nonce, NULL, 0, ticket->body, ticket->length,
                                    ticket->tag, ticket->body) != 0)
        return false;
    return resumption_continue_chain(session, ticket->body[ticket->length - 1]);
}

int tickets_process(WOLFSSL *library, unsigned char key_name[WOLFSSL_TICKET_NAME_SZ],
                    unsigned char salt[WOLFSSL_TICKET_IV_SZ],
                    unsigned char tag[WOLFSSL_TICKET_MAC_SZ], int sealing, unsigned char *body,
                    int length, int *new_length, void *unused) {
    (void)unused;
    struct tls_session *session = session_of_library(library);
    /* On the way in, `new_length` is the room that there is. */
    int sealed_length = sealing ? length + 1 : length;
    if (length <= 0 || sealed_length > *new_length)
        return WOLFSSL_TICKET_RET_REJECT;
    struct sealed_ticket ticket = {key_name, salt, tag, body, (word32)sealed_length};
    struct secrets secrets;
    bool done =
        resumption_has_tickets(session) && (sealing ? seal_ticket(session, &ticket, &secrets)
                                                    : open_ticket(session, &ticket, &secrets));
    memory_wipe(&secrets, sizeof secrets);
    *new_length = sealing ? sealed_length : length - 1;
    return done ? WOLFSSL_TICKET_RET_OK : WOLFSSL_TICKET_RET_REJECT;
}
