/* Makes, rotates and erases ticket keys. All workers share them, under a lock that is brief. */
#include "proto/tls/resumption/ticket_keys.h"

#include "base/cursor.h"
#include "proto/tls/provider.h"

/* A stolen key opens only the tickets that were sealed during one period. */
#define ROTATION_PERIOD (SECOND * 3600)

/* Enough that a slot comes round again only when its last ticket has expired. */
#define SLOT_COUNT ((size_t)(TLS_SESSION_LIFETIME_LIMIT / ROTATION_PERIOD) + 2)

struct slot {
    struct ticket_key key;
    uint64_t opens_until;
};

struct ticket_keys {
    const struct memory *memory;
    struct provider_lock *lock;
    size_t current;
    uint64_t seals_until;
    struct slot slots[SLOT_COUNT];
    size_t adopted_count;
    struct adopted_ticket_key
        adopted[SLOT_COUNT + 1]; /* One more, for a key that is yet to seal. */
};

bool ticket_key_import(struct ticket_key *key, struct text bytes) {
    static const uint8_t zero_name[sizeof key->name];
    if (bytes.length != 48 && bytes.length != 80)
        return false;
    *key = (struct ticket_key){0};
    memcpy(key->name, bytes.data, sizeof key->name);
    memcpy(key->secret, bytes.data + sizeof key->name, bytes.length - sizeof key->name);
    /* A provider may take a name of all zeros for an error, and fail every handshake. */
    return memcmp(key->name, zero_name, sizeof zero_name) != 0;
}

struct ticket_keys *ticket_keys_new(const struct memory *memory) {
    struct ticket_keys *keys = memory_zalloc(memory, sizeof *keys);
    if (!keys || !(keys->lock = provider_lock_new(memory))) {
        memory_free(memory, keys);
        return NULL;
    }
    keys->memory = memory;
    return keys;
}

void ticket_keys_free(struct ticket_keys *keys) {
    if (!keys)
        return;
    provider_lock_free(keys->lock, keys->memory);
    memory_wipe(keys->slots, sizeof keys->slots);
    memory_wipe(keys->adopted, sizeof keys->adopted);
    memory_free(keys->memory, keys);
}

static void drop_adopted(struct ticket_keys *keys, size_t index) {
    struct adopted_ticket_key *adopted = keys->adopted;
    size_t count = --keys->adopted_count;
    memmove(&adopted[index], &adopted[index + 1], (count - index) * sizeof *adopted);
    memory_wipe(&adopted[count], sizeof *adopted);
}

static void erase_expired(struct ticket_keys *keys, uint64_t now) {
    for (size_t i = 0; i < SLOT_COUNT; i++) {
        if (keys->slots[i].opens_until <= now && (i != keys->current || keys->seals_until <= now))
            memory_wipe(&keys->slots[i], sizeof keys->slots[i]);
    }
    for (size_t i = keys->adopted_count; i-- > 0;)
        if (keys->adopted[i].opens_until <= now)
            drop_adopted(keys, i);
}

void ticket_keys_adopt(struct ticket_keys *keys, const struct adopted_ticket_key *adopted,
                       uint64_t now) {
    if (!provider_lock(keys->lock))
        return;
    erase_expired(keys, now);
    for (size_t i = keys->adopted_count; i-- > 0;)
        if (memcmp(keys->adopted[i].key.name, adopted->key.name, sizeof adopted->key.name) == 0)
            drop_adopted(keys, i);
    if (keys->adopted_count == COUNT_OF(keys->adopted))
        drop_adopted(keys, 0);
    keys->adopted[keys->adopted_count++] = *adopted;
    provider_unlock(keys->lock);
}

static bool seal_with_adopted(struct ticket_keys *keys, const struct tls_session *session,
                              struct ticket_key *key) {
    for (size_t i = keys->adopted_count; i-- > 0;) {
        struct adopted_ticket_key *adopted = &keys->adopted[i];
        if (session->now < adopted->seals_from || session->now >= adopted->seals_until)
            continue;
        adopted->opens_until =
            MAX(adopted->opens_until, session->now + session->context->session_lifetime);
        *key = adopted->key;
        return true;
    }
    return false;
}

static bool rotate(struct ticket_keys *keys, struct tls_session *session) {
    uint64_t now = session->now;
    erase_expired(keys, now);
    size_t next = (keys->current + 1) % SLOT_COUNT;
    struct ticket_key *key = &keys->slots[next].key;
    if (!provider_random(session, key, sizeof *key))
        return false;
    keys->current = next;
    keys->seals_until = now + ROTATION_PERIOD;
    return true;
}

bool ticket_keys_current(struct ticket_keys *keys, struct tls_session *session,
                         struct ticket_key *key) {
    if (!provider_lock(keys->lock))
        return false;
    bool is_adopted = seal_with_adopted(keys, session, key);
    bool ready = is_adopted || session->now < keys->seals_until || rotate(keys, session);
    if (ready && !is_adopted) {
        struct slot *slot = &keys->slots[keys->current];
        slot->opens_until =
            MAX(slot->opens_until, session->now + session->context->session_lifetime);
        *key = slot->key;
    }
    provider_unlock(keys->lock);
    return ready;
}

bool ticket_keys_find(struct ticket_keys *keys, const uint8_t *name, uint64_t now,
                      struct ticket_key *key) {
    if (!provider_lock(keys->lock))
        return false;
    bool found = false;
    for (size_t i = keys->adopted_count; i-- > 0 && !found;) {
        const struct adopted_ticket_key *adopted = &keys->adopted[i];
        found =
            now < adopted->opens_until && memcmp(adopted->key.name, name, sizeof key->name) == 0;
        if (found)
            *key = adopted->key;
    }
    for (size_t age = 0; age < SLOT_COUNT && !found; age++) {
        const struct slot *slot = &keys->slots[(keys->current + SLOT_COUNT - age) % SLOT_COUNT];
        found = now < slot->opens_until && memcmp(slot->key.name, name, sizeof key->name) == 0;
        if (found)
            *key = slot->key;
    }
    provider_unlock(keys->lock);
    return found;
}

bool ticket_keys_write(struct ticket_keys *keys, uint64_t now, struct buffer *out) {
    if (!provider_lock(keys->lock))
        return false;
    buffer_append_integer(out, sizeof now, keys->seals_until - MIN(keys->seals_until, now));
    /* Adopted keys go first, so that none of them is taken for the one that seals. */
    for (size_t i = 0; i < keys->adopted_count; i++) {
        const struct adopted_ticket_key *adopted = &keys->adopted[i];
        buffer_append_integer(out, sizeof now,
                              adopted->opens_until - MIN(adopted->opens_until, now));
        buffer_append(out, text_of_bytes(&adopted->key, sizeof adopted->key));
    }
    for (size_t i = 1; i <= SLOT_COUNT; i++) {
        const struct slot *slot = &keys->slots[(keys->current + i) % SLOT_COUNT];
        if (slot->opens_until <= now && (i < SLOT_COUNT || keys->seals_until <= now))
            continue;
        buffer_append_integer(out, sizeof now, slot->opens_until - MIN(slot->opens_until, now));
        buffer_append(out, text_of_bytes(&slot->key, sizeof slot->key));
    }
    provider_unlock(keys->lock);
    return !out->failed;
}

void ticket_keys_read(struct ticket_keys *keys, uint64_t now, struct text bytes) {
    struct cursor cursor = cursor_of(bytes);
    uint64_t seals_for, opens_for;
    struct text key;
    if (!cursor_integer(&cursor, sizeof now, &seals_for))
        return;
    while (cursor_integer(&cursor, sizeof now, &opens_for) &&
           cursor_take(&cursor, sizeof(struct ticket_key), &key)) {
        keys->current = (keys->current + 1) % SLOT_COUNT;
        struct slot *slot = &keys->slots[keys->current];
        memcpy(&slot->key, key.data, key.length);
        slot->opens_until = now + MIN(opens_for, TLS_SESSION_LIFETIME_LIMIT);
        keys->seals_until = now + MIN(seals_for, ROTATION_PERIOD);
    }
}
