/*
 * One client's connection or flow through a relay. It is an exchange that has no request, so the
 * variables, rules, guards, hooks and logs that it meets are the very ones that HTTP uses.
 */
#pragma once

#include "base/throttle.h"
#include "l4/relay.h"
#include "proto/preread/preread.h"
#include "upstream/selection.h"

/* What a step gives, unless it gives the status that the session ends with. */
enum {
    RELAY_GOES_ON = 0,
    RELAY_WAITS = 1
};

struct relay_session {
    struct exchange exchange;
    struct preread_facts hello; /* In the arena, and with commas between the protocols. */
    struct selection selection; /* It has no group until the upstream is chosen. */
    bool is_dynamic;
    uint64_t first_try_at;
    struct attempt *attempt; /* The record of the latest try, or NULL. */
    struct connect_options connect;

    uint64_t bytes_received; /* These two count the client's side. */
    uint64_t bytes_sent;
    uint64_t upstream_bytes_sent;
    uint64_t upstream_bytes_received;
    _Alignas(max_align_t) char storage[512];
};

static inline const struct relay *relay_of(const struct relay_session *session) {
    return session->exchange.site->relay;
}

/* The session starts with the listener's default relay. */
void relay_session_begin(struct relay_session *session, const struct session *client,
                         struct task *task);
/* Writes the access logs, and releases all that the session holds. */
void relay_session_end(struct relay_session *session, int status);
/* Whether a log or a limit needs the session for as long as bytes are relayed. */
bool relay_session_must_last(const struct relay_session *session);

/* The steps, in their order. Only those that say so can wait. */

/* Runs the default relay's rules and guards, before anything is read from the client. */
MUST_USE int relay_admit(struct relay_session *session);
/* After a handshake or a preread: moves to the relay of that name, and meets its guards too. */
MUST_USE int relay_follow_name(struct relay_session *session, struct text name);
/* Keeps a copy of the facts, and then follows their name. */
MUST_USE int relay_follow_hello(struct relay_session *session, const struct preread_facts *facts);
/* Runs the host's hooks, and waits for their answers. */
MUST_USE int relay_ask_host(struct relay_session *session);
/* Finds the upstream and the source address, and begins the selection. */
MUST_USE int relay_choose_upstream(struct relay_session *session);
/* The next server to try, or NULL if there is none or the settings allow no more tries. */
MUST_USE struct member *relay_next_server(struct relay_session *session);
/* Ends the selection, once a server has taken the client or none will. */
void relay_end_selection(struct relay_session *session);

/* Records a try at a server, if a template asks about tries. */
void relay_record_attempt(struct relay_session *session, const struct member *member);
/* `rate` may be NULL. A value that is no rate is logged, and sets no limit. */
struct throttle relay_throttle(struct relay_session *session, const struct template *rate);
