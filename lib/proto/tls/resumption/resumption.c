/* Owns a server's ticket keys and session caches, and picks among them for a session. */
#include "proto/tls/resumption/resumption.h"

enum {
    /*
     * Each resumption relies on the last full handshake, so one is forced now and then. It comes
     * before 256, at which wolfSSL would fail the connection.
     */
    LONGEST_CHAIN = 250
};

struct tls_resumption *tls_resumption_new(const struct memory *memory) {
    struct tls_resumption *resumption = memory_zalloc(memory, sizeof *resumption);
    if (!resumption || !session_caches_init(&resumption->caches, memory)) {
        memory_free(memory, resumption);
        return NULL;
    }
    resumption->ticket_keys = ticket_keys_new(memory);
    if (resumption->ticket_keys)
        return resumption;
    tls_resumption_free(resumption);
    return NULL;
}

void tls_resumption_free(struct tls_resumption *resumption) {
    if (!resumption)
        return;
    ticket_keys_free(resumption->ticket_keys);
    session_caches_release(&resumption->caches);
    memory_free(resumption->caches.memory, resumption);
}

bool tls_resumption_export(struct tls_resumption *resumption, uint64_t now, struct buffer *out) {
    return ticket_keys_write(resumption->ticket_keys, now, out);
}

void tls_resumption_import(struct tls_resumption *resumption, uint64_t now, struct text bytes) {
    ticket_keys_read(resumption->ticket_keys, now, bytes);
}

bool resumption_has_tickets(const struct tls_session *session) {
    const struct tls_context *context = session->context;
    return context->session_tickets &&
           (context->shared_key_count > 0 || session->acceptor->resumption);
}

bool resumption_sealing_key(struct tls_session *session, struct ticket_key *key) {
    const struct tls_context *context = session->context;
    if (context->shared_key_count == 0)
        return ticket_keys_current(session->acceptor->resumption->ticket_keys, session, key);
    *key = context->shared_keys[0];
    return true;
}

bool resumption_opening_key(const struct tls_session *session, const uint8_t *name,
                            struct ticket_key *key) {
    const struct tls_context *context = session->context;
    if (context->shared_key_count == 0)
        return ticket_keys_find(session->acceptor->resumption->ticket_keys, name, session->now,
                                key);
    for (size_t i = 0; i < context->shared_key_count; i++) {
        *key = context->shared_keys[i];
        if (memcmp(key->name, name, sizeof key->name) == 0)
            return true;
    }
    return false;
}

bool resumption_continue_chain(struct tls_session *session, uint8_t count) {
    if (count >= LONGEST_CHAIN)
        return false;
    session->resumptions = MAX(session->resumptions, count);
    return true;
}

bool resumption_has_cache(const struct tls_session *session) {
    return session->context->cache_bytes && session->acceptor->resumption;
}

/* Like a ticket, a cached session is found only under the name and protocol that it began with. */
static bool make_cache_key(const struct tls_session *session, struct text id,
                           struct cache_key *key) {
    char protocol = (char)session->protocol;
    struct text parts[] = {id, text_of(session->name), {&protocol, 1}};
    key->cache = session->context->cache_name;
    return resumption_has_cache(session) && id.length &&
           digest_keyed(TEXT("session cache"), parts, COUNT_OF(parts), key->digest);
}

void resumption_store(struct tls_session *session, struct text id, struct text state) {
    struct cache_key key;
    if (session->ticket_was_sealed || !make_cache_key(session, id, &key))
        return;
    char storage[CACHE_ENTRY_SIZE];
    struct buffer entry = buffer_over(storage, sizeof storage);
    buffer_append_byte(&entry, (char)(session->resumptions + 1));
    buffer_append(&entry, state);
    if (!entry.failed)
        session_caches_put(&session->acceptor->resumption->caches, &key, buffer_text(&entry),
                           session->context->cache_bytes, session->now,
                           session->context->session_lifetime);
    memory_wipe(storage, sizeof storage);
}

struct text resumption_load(struct tls_session *session, struct text id,
                            char storage[CACHE_ENTRY_SIZE]) {
    struct buffer entry = buffer_over(storage, CACHE_ENTRY_SIZE);
    struct cache_key key;
    bool is_found =
        make_cache_key(session, id, &key) &&
        session_caches_get(&session->acceptor->resumption->caches, &key, session->now, &entry) &&
        resumption_continue_chain(session, (uint8_t)storage[0]);
    return is_found ? text_skip(buffer_text(&entry), 1) : TEXT_NONE;
}
