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
    memory_free(keys->memory, keys);
}

static bool rotate(struct ticket_keys *keys, struct tls_session *session) {
    uint64_t now = session->now;
    for (size_t i = 0; i < SLOT_COUNT; i++) {
        if (keys->slots[i].opens_until <= now)
            memory_wipe(&keys->slots[i], sizeof keys->slots[i]);
    }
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
    bool ready = session->now < keys->seals_until || rotate(keys, session);
    if (ready) {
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
