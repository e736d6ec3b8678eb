/* Session affinity, and the table of the sessions that have been learnt. */
#pragma once

#include "base/list.h"
#include "base/table.h"
#include "config/draft.h"
#include "io/thread.h"

extern const struct schema sticky_schema;

/* The module's state for a server. All workers share it, and it outlives reloads. */
struct sticky_sessions {
    const struct module_context *context;
    struct mutex lock;
    struct table by_key;
    struct link by_recency[2]; /* By whether a request has come back with the session. */
    size_t unused_count;
    size_t capacity;
};

MUST_USE bool sticky_sessions_start(void *server, const struct module_context *context);
void sticky_sessions_stop(void *server);
void sticky_sessions_resize(struct sticky_sessions *sessions, size_t capacity);

uint64_t sticky_session_key(const struct sticky_sessions *sessions, struct text zone,
                            struct text id);
/* The session's route, or zero. A session that is found lasts until `expires_at`. */
uint64_t sticky_session_find(struct sticky_sessions *sessions, uint64_t key, uint64_t now,
                             uint64_t expires_at);
/* If memory is out, the session is balanced again at its next request. */
void sticky_session_bind(struct sticky_sessions *sessions, uint64_t key, uint64_t route_id,
                         uint64_t now, uint64_t expires_at);
