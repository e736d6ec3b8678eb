/* The learnt sessions. Only a keyed hash of each ID is kept. */
#include "modules/sticky/sticky.h"

struct learnt {
    struct link recency;
    uint64_t key;
    uint64_t route_id;
    uint64_t expires_at;
    bool is_used;
};

static struct text bytes_of(const uint64_t *key) {
    return text_of_bytes(key, sizeof *key);
}

static struct learnt *oldest(const struct sticky_sessions *sessions, bool is_used) {
    const struct link *list = &sessions->by_recency[is_used];
    return list_is_empty(list) ? NULL : CONTAINER_OF(list->next, struct learnt, recency);
}

static void forget(struct sticky_sessions *sessions, struct learnt *session) {
    sessions->unused_count -= !session->is_used;
    table_remove(&sessions->by_key, bytes_of(&session->key));
    link_remove(&session->recency);
    memory_free(sessions->context->memory, session);
}

/* A client that keeps opening sessions pushes out its own, and not those that people are using. */
static void evict(struct sticky_sessions *sessions, uint64_t now) {
    struct learnt *used = oldest(sessions, true);
    struct learnt *unused = oldest(sessions, false);
    bool spares_used =
        !used || (used->expires_at > now && sessions->unused_count > sessions->capacity / 4);
    forget(sessions, spares_used ? unused : used);
}

bool sticky_sessions_start(void *server, const struct module_context *context) {
    struct sticky_sessions *sessions = server;
    if (!mutex_init(&sessions->lock))
        return false;
    sessions->context = context;
    table_init(&sessions->by_key, context->memory, 0);
    list_init(&sessions->by_recency[false]);
    list_init(&sessions->by_recency[true]);
    return true;
}

void sticky_sessions_resize(struct sticky_sessions *sessions, size_t capacity) {
    mutex_lock(&sessions->lock);
    sessions->capacity = capacity;
    while (sessions->by_key.count > capacity)
        evict(sessions, 0);
    mutex_unlock(&sessions->lock);
}

void sticky_sessions_stop(void *server) {
    struct sticky_sessions *sessions = server;
    if (!sessions->context)
        return;
    sticky_sessions_resize(sessions, 0);
    table_release(&sessions->by_key);
    mutex_destroy(&sessions->lock);
}

uint64_t sticky_session_key(const struct sticky_sessions *sessions, struct text zone,
                            struct text id) {
    return keyed_hash(id, keyed_hash(zone, sessions->context->seed));
}

static void renew(struct sticky_sessions *sessions, struct learnt *session, uint64_t expires_at) {
    session->expires_at = expires_at;
    link_remove(&session->recency);
    list_append(&sessions->by_recency[session->is_used], &session->recency);
}

uint64_t sticky_session_find(struct sticky_sessions *sessions, uint64_t key, uint64_t now,
                             uint64_t expires_at) {
    mutex_lock(&sessions->lock);
    struct learnt *session = table_find(&sessions->by_key, bytes_of(&key));
    uint64_t route_id = session && session->expires_at > now ? session->route_id : 0;
    if (route_id) {
        sessions->unused_count -= !session->is_used;
        session->is_used = true;
        renew(sessions, session, expires_at);
    }
    mutex_unlock(&sessions->lock);
    return route_id;
}

static struct learnt *add(struct sticky_sessions *sessions, uint64_t key, uint64_t now) {
    if (sessions->by_key.count && sessions->by_key.count >= sessions->capacity)
        evict(sessions, now);
    struct learnt *session = memory_zalloc(sessions->context->memory, sizeof *session);
    if (!session)
        return NULL;
    session->key = key;
    if (!table_put(&sessions->by_key, bytes_of(&session->key), session)) {
        memory_free(sessions->context->memory, session);
        return NULL;
    }
    sessions->unused_count++;
    return session;
}

void sticky_session_bind(struct sticky_sessions *sessions, uint64_t key, uint64_t route_id,
                         uint64_t now, uint64_t expires_at) {
    mutex_lock(&sessions->lock);
    struct learnt *session = table_find(&sessions->by_key, bytes_of(&key));
    session = session ? session : add(sessions, key, now);
    if (session) {
        session->route_id = route_id;
        renew(sessions, session, expires_at);
    }
    mutex_unlock(&sessions->lock);
}
