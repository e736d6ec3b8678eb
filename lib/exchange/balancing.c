/* An exchange's key for balancing, and its record of attempts. */
#include "exchange/balancing.h"

#include "exchange/variables.h"

static uint64_t hash_of(struct exchange *exchange, const struct upstream *upstream) {
    if (upstream->hash_key)
        return balance_hash(template_expand(exchange, upstream->hash_key, CONTEXT_PLAIN));
    bool by_ip = upstream->settings.balance->method == EDGE_BALANCE_IP_HASH;
    return by_ip ? balance_hash_ip(&exchange->session.client) : 0;
}

void exchange_begin_selection(struct exchange *exchange, struct selection *selection,
                              struct group *group) {
    selection_begin(selection, group, hash_of(exchange, group->upstream), exchange->task);
    if (group->upstream->affinity)
        group->upstream->affinity->bind(group->upstream->affinity, exchange, selection);
}

struct attempt *exchange_add_attempt(struct exchange *exchange, struct text server) {
    struct outcome *outcome = &exchange->outcome;
    struct attempt attempt = {
        .address = arena_copy(&exchange->arena, server),
        .began_at = exchange_loop(exchange)->now,
        .connected_at = NEVER,
        .answered_at = NEVER,
        .ended_at = NEVER,
    };
    bool kept = attempt.address.data && VECTOR_PUSH(&exchange->arena, &outcome->attempts, attempt);
    return kept ? &outcome->attempts.items[outcome->attempts.count - 1] : NULL;
}
