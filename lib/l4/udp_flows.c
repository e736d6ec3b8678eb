/* Finding, opening and expiring flows. */
#include "l4/udp_flows.h"

#include "worker/eviction.h"

#include <assert.h>
#include <stdatomic.h>

static_assert(sizeof(struct flow_key) == 2 * sizeof(struct address) + sizeof(void *), "no padding");

/* Flows that came in a flood all expire together, and other work must get its turn. */
#define CLOSES_PER_TURN 256

static void note_use(struct flow *flow) {
    flow->used_at = flow->relay->loop->now & (UINT64_MAX >> 4);
    link_remove(&flow->recency);
    list_append(&flow->relay->by_recency[flow->is_established], &flow->recency);
}

void flow_note_request(struct flow *flow) {
    flow->is_established = flow->is_answered;
    note_use(flow);
}

void flow_note_reply(struct flow *flow) {
    flow->is_answered = true;
    note_use(flow);
}

static struct flow *first_of(const struct link *list) {
    return list_is_empty(list) ? NULL : CONTAINER_OF(list->next, struct flow, recency);
}

struct flow *flows_oldest(const struct udp_relay *relay) {
    struct flow *young = first_of(&relay->by_recency[false]);
    struct flow *established = first_of(&relay->by_recency[true]);
    return !young || (established && established->used_at < young->used_at) ? established : young;
}

void flow_detach(struct flow *flow) {
    if (!flow->is_detached)
        table_remove(&flow->relay->flows, flow_key_bytes(&flow->key));
    flow->is_detached = true;
}

void flow_close(struct flow *flow, int status) {
    struct udp_relay *relay = flow->relay;
    struct io *io = relay->loop->io;
    io_watch(io, &flow->watch, 0);
    io->backend->close(io, flow->watch.descriptor, false);
    flow_detach(flow);
    if (flow->has_session)
        udp_session_end(*flow->session, status);
    link_remove(&flow->recency);
    link_remove(&flow->readable);
    member_end_use(flow->member);
    socket_budget_refund(&relay->listener->worker->pools.budget, relay->holder);
    atomic_fetch_sub(&relay->listener->shared->flows, 1);
    memory_free(relay->loop->memory, flow);
}

static void expire(struct flow *flow) {
    bool has_failed = flow->has_session && udp_session_lacks_replies(*flow->session);
    if (has_failed)
        member_note_failure(flow->member);
    flow_close(flow, has_failed ? 502 : 200);
}

void flows_sweep(struct timer *timer) {
    struct udp_relay *relay = CONTAINER_OF(timer, struct udp_relay, sweeper);
    struct flow *oldest;
    for (int closed = 0; (oldest = flows_oldest(relay)); closed++) {
        uint64_t expiry = (uint64_t)oldest->used_at + flow_idle_time(relay);
        if (expiry > relay->loop->now || closed == CLOSES_PER_TURN) {
            timer_set(&relay->loop->timers, timer, MAX(expiry, relay->loop->now + 1));
            return;
        }
        expire(oldest);
    }
}

static void on_reply(struct io_watch *watch, unsigned events) {
    (void)events;
    struct flow *flow = CONTAINER_OF(watch, struct flow, watch);
    if (!link_is_listed(&flow->readable))
        list_append(&flow->relay->readable, &flow->readable);
    loop_schedule(flow->relay->loop, &flow->relay->replying);
}

static struct flow *refuse_flow(struct udp_relay *relay, const char *why) {
    if (worker_may_complain(relay->listener->worker))
        log_write(&relay->loop->log, EDGE_LOG_WARNING, "%s is ignoring new clients: %s",
                  relay->listener->binding->name.data, why);
    return NULL;
}

static struct flow *connect_flow(struct udp_relay *relay, const struct flow_key *key,
                                 struct member *member, const struct connect_options *options,
                                 struct udp_session *session) {
    struct io *io = relay->loop->io;
    int socket =
        io->backend->connect_datagrams(io, &member->endpoint.address, FRAGMENTS_ALLOWED, options);
    if (socket < 0) {
        if (!error_is_shortage(socket) && options->source.family == ADDRESS_NONE)
            member_note_failure(member);
        return refuse_flow(relay, io_error(socket).text);
    }
    struct flow *flow = memory_alloc(relay->loop->memory,
                                     sizeof *flow + (session ? sizeof(struct udp_session *) : 0));
    if (flow)
        *flow = (struct flow){.key = *key,
                              .watch = {.ready = on_reply, .descriptor = socket},
                              .relay = relay,
                              .member = member,
                              .has_session = session != NULL};
    if (!flow || !table_put(&relay->flows, flow_key_bytes(&flow->key), flow)) {
        memory_free(relay->loop->memory, flow);
        io->backend->close(io, socket, false);
        return refuse_flow(relay, "out of memory");
    }
    if (session)
        *flow->session = session;
    member_begin_use(member);
    pools_charge(&relay->listener->worker->pools, relay->holder);
    io_watch(io, &flow->watch, IO_READABLE);
    if (!flows_oldest(relay))
        timer_set(&relay->loop->timers, &relay->sweeper, relay->loop->now + flow_idle_time(relay));
    note_use(flow);
    return flow;
}

/* New flows may all be forged, so they evict each other before any flow that is in use. */
static void evict_flow(struct udp_relay *relay) {
    struct flow *oldest = flows_oldest(relay);
    struct flow *young = first_of(&relay->by_recency[false]);
    if (!oldest)
        return;
    bool is_in_use = relay->loop->now - oldest->used_at < LONGEST_PAUSE;
    eviction_report(relay->listener->worker, COUNTER_EVICTED_UDP);
    flow_close(young && is_in_use ? young : oldest, 200);
}

struct flow *flow_open(struct udp_relay *relay, const struct flow_key *key, struct member *member,
                       const struct connect_options *options, struct udp_session *session) {
    if (!member)
        return refuse_flow(relay, "no server is in service");
    _Atomic size_t *count = &relay->listener->shared->flows;
    const struct socket_budget *budget = &relay->listener->worker->pools.budget;
    if (atomic_load(count) >= relay->most_flows || !socket_budget_allows(budget, relay->holder))
        evict_flow(relay);
    struct flow *flow = atomic_fetch_add(count, 1) >= relay->most_flows ||
                                !socket_budget_allows(budget, relay->holder)
                            ? refuse_flow(relay, "it has as many flows as it may")
                            : connect_flow(relay, key, member, options, session);
    if (!flow)
        atomic_fetch_sub(count, 1);
    return flow;
}

static bool has_id(const struct member *member, const uint8_t *id) {
    return memcmp(member->quic_id, id, member->quic_id_length) == 0 && member->quic_id_length;
}

/*
 * The server that the connection ID names, even if it is down, since no other server has the
 * connection. `likely` is tried first, and may be NULL.
 */
static struct member *named_member(const struct udp_relay *relay, const struct datagram *datagram,
                                   struct member *likely) {
    const struct relay *settings = relay->listener->binding->relay;
    struct text id;
    uint8_t block[QUIC_LB_LONGEST_BLOCK];
    if (!settings->quic_routing ||
        !quic_lb_find_id((struct text){datagram->bytes, datagram->length}, &id) ||
        !quic_lb_decode(&relay->routing, id, block))
        return NULL;
    if (likely && has_id(likely, block))
        return likely;
    const struct group *group = &relay->listener->lease->groups->items[settings->upstream->index];
    for (size_t i = 0; i < group->member_count; i++)
        if (has_id(group->members[i], block))
            return group->members[i];
    return NULL;
}

struct flow *flow_find(const struct udp_relay *relay, const struct datagram *datagram,
                       struct flow_key *key, struct member **named) {
    *key = (struct flow_key){datagram->peer, datagram->local, NULL};
    struct flow *flow = table_find(&relay->flows, flow_key_bytes(key));
    *named = named_member(relay, datagram, flow ? flow->member : NULL);
    /* A server's health record is its identity, which stays the same across snapshots. */
    if (flow && *named && (*named)->health != flow->member->health) {
        key->named = (*named)->health;
        flow = table_find(&relay->flows, flow_key_bytes(key));
    }
    return flow;
}
