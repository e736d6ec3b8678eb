/* What the UDP proxy's files share. A flow is one client's socket to one server. */
#pragma once

#include "l4/session.h"

/* Keys are compared as bytes. */
struct flow_key {
    struct address client;
    struct address local;
    /* NULL for a client's first flow. Further flows go to servers that connection IDs name. */
    const struct health *named;
};

struct udp_session;

struct flow {
    struct flow_key key;
    struct io_watch watch;
    struct link recency;
    struct link readable;
    struct udp_relay *relay;
    struct member *member;
    uint64_t used_at : 60;
    uint64_t has_session : 1;
    uint64_t
        is_detached : 1; /* It only awaits replies; the client's next datagram opens another. */
    uint64_t is_answered : 1;
    uint64_t is_established : 1;   /* The client sent more after a reply, as few forgers do. */
    struct udp_session *session[]; /* Has one item if the flow `has_session`. */
};

/*
 * The clients that this worker has handed off to workers with no socket of their own. Each is
 * remembered, so that its flow stays where it is when the number of workers changes again.
 */
struct referrals {
    struct table by_client;
    struct link by_recency; /* Least recently used first. */
};

struct udp_relay {
    struct worker_listener *listener;
    struct loop *loop;
    struct quic_lb routing;
    struct table flows;
    struct table waiting; /* The sessions that have no flow yet. */
    struct link waiting_in_order;
    struct referrals referrals;
    struct link by_recency[2]; /* By `is_established`; least recently used first. */
    struct link readable;
    struct timer sweeper;
    struct task replying;
    size_t most_flows;
    socket_holder holder; /* All clients share one budget, as addresses may be forged. */
    char *room;           /* The buffer for one read. */
};

static inline struct text flow_key_bytes(const struct flow_key *key) {
    return (struct text){(const char *)key, sizeof *key};
}

static inline uint64_t flow_idle_time(const struct udp_relay *relay) {
    return (uint64_t)relay_idle_ms(relay->listener->binding->relay, true) * MILLISECOND;
}

/*
 * The flow that a client's datagram belongs to, or NULL. In either case it sets the flow's key, and
 * the server that a QUIC connection ID names, if any.
 */
struct flow *flow_find(const struct udp_relay *relay, const struct datagram *datagram,
                       struct flow_key *key, struct member **named);
/* It may evict another flow, and logs a failure. `member` and `session` may be NULL. */
MUST_USE struct flow *flow_open(struct udp_relay *relay, const struct flow_key *key,
                                struct member *member, const struct connect_options *options,
                                struct udp_session *session);
void flow_detach(struct flow *flow);
void flow_note_request(struct flow *flow);
void flow_note_reply(struct flow *flow);
/* The least recently used flow, or NULL. */
struct flow *flows_oldest(const struct udp_relay *relay);
/* `status` is for the access log. */
void flow_close(struct flow *flow, int status);
void flows_sweep(struct timer *timer);

/* Sends one datagram on. With a NULL `flow`, it is treated like one that has just arrived. */
void udp_forward(struct udp_relay *relay, struct flow *flow, const struct datagram *datagram);

/* Takes a datagram that has no flow. It may open one at once, and so evict another. */
void udp_session_take(struct udp_relay *relay, const struct flow_key *key, struct member *named,
                      struct text datagram);
/* False if the datagram is over the rate, and must be dropped. */
MUST_USE bool udp_session_count_request(struct udp_session *udp, size_t length);
void udp_session_count_replies(struct udp_session *udp, const struct datagram *batch);
/* Whether the server has sent fewer datagrams than the settings expect of it. */
bool udp_session_lacks_replies(const struct udp_session *udp);
/* Whether all the datagrams that the settings expect have passed, in both directions. */
bool udp_session_is_complete(const struct udp_session *udp);
void udp_session_end(struct udp_session *udp, int status);
/* Ends the sessions that have no flow yet. */
void udp_sessions_close(struct udp_relay *relay);

void referrals_init(struct referrals *referrals, const struct memory *memory, uint64_t seed);
void referrals_release(struct referrals *referrals);

/* Hands the batch off if another worker has its client, and says whether it did. */
MUST_USE bool udp_refer(struct worker_listener *listener, const struct datagram *batch);
