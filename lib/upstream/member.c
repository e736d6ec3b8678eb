/* A member's lifetime, and passive tracking of its failures. */
#include "upstream/member.h"

#include "io/system.h"
#include "proto/tls/digest.h"
#include "proto/tls/tls.h"

#include <inttypes.h>
#include <stdatomic.h>

static void destroy(struct block *block) {
    struct member *member = CONTAINER_OF(block, struct member, block);
    if (member->ticket)
        tls_ticket_free(member->ticket);
    shard_close(member->shard);
    if (member->health)
        health_release(member->health);
    memory_free(member->loop->memory, member->added);
    memory_free(member->loop->memory, member);
}

static void read_health(void *source, uint64_t *values) {
    const struct member *member = source;
    const struct health *health = member->health;
    values[SERVER_RESTING] = system_now(NULL) < atomic_load(&health->down_until);
    values[SERVER_IS_DOWN] = member->is_down;
    values[SERVER_FAILS_CHECKS] = member->is_checked && atomic_load(&health->fails_checks);
    values[SERVER_HAS_JOINED] = member->has_joined;
    values[SERVER_HEALTHY] =
        !member->is_down && !values[SERVER_RESTING] && !values[SERVER_FAILS_CHECKS];
}

static bool open_shard(struct member *member, const struct upstream *upstream) {
    struct series *series = series_acquire(member->loop->counters.metrics, SERIES_SERVER,
                                           upstream->identity, member->name);
    if (!series)
        return false;
    member->shard = shard_open(series, (struct sampler){read_health, member});
    series_release(series);
    return member->shard != NULL;
}

/* The default is nginx's, so that its cookies stay good. */
static void name_route(struct member *member) {
    char digest[MD5_SIZE];
    struct buffer digits = buffer_over(member->route_storage, sizeof member->route_storage);
    member->route = text_of(member->server->options.route);
    if (!member->route.data && digest_md5(member->name, digest))
        buffer_append_hex(&digits, (struct text){digest, sizeof digest});
    else if (!member->route.data)
        buffer_append_hex_number(&digits, table_hash(member->name, 0));
    member->route = member->route.data ? member->route : buffer_text(&digits);
    member->route_id = route_id_of(member->route);
}

struct member *member_new(struct loop *loop, struct health_table *health_table,
                          const struct upstream *upstream, const struct upstream_server *server,
                          struct endpoint endpoint) {
    struct member *member = memory_alloc(loop->memory, sizeof *member);
    if (!member)
        return NULL;
    const edge_failover_options *failover = upstream->settings.failover;
    int64_t method = upstream->settings.balance->method;
    *member = (struct member){
        .block = {destroy, 1, BLOCK_IN_MEMORY},
        .loop = loop,
        .server = server,
        .rank = {server->options.weight, server->options.backup == EDGE_ON},
        .counts_active = method == EDGE_BALANCE_LEAST_CONNECTIONS ||
                         method == EDGE_BALANCE_RANDOM_TWO || server->options.max_connections > 0,
        .is_checked = upstream->is_checked,
        .is_down = server->options.down == EDGE_ON,
        .max_fails = server->options.max_fails ? server->options.max_fails : failover->max_fails,
        .counts_in_a_row = failover->in_a_row == EDGE_ON,
        .fail_timeout_ms = server->options.fail_timeout_ms,
        .quic_id_length = server->quic_id_length,
        .endpoint = endpoint,
    };
    memcpy(member->quic_id, server->quic_id, sizeof member->quic_id);
    struct buffer name = buffer_over(member->name_storage, sizeof member->name_storage - 1);
    endpoint_write(&endpoint, &name);
    member->name = buffer_text(&name);
    if (upstream->affinity)
        name_route(member);
    member->health = health_acquire(health_table, upstream->identity, member->name);
    if (member->health && open_shard(member, upstream))
        return member;
    destroy(&member->block);
    return NULL;
}

bool member_is_in_service(const struct member *member) {
    return !member->is_down && member->membership == MEMBERSHIP_ACTIVE &&
           !(member->is_checked && atomic_load(&member->health->fails_checks));
}

bool member_is_marked_down(const struct member *member) {
    return member->loop->now < atomic_load(&member->health->down_until);
}

unsigned member_share(const struct member *member) {
    int64_t span_ms = member->server->options.slow_start_ms;
    uint64_t start = span_ms > 0 ? atomic_load(&member->health->recovers_at) : 0;
    if (!start)
        return FULL_SHARE;
    uint64_t elapsed_ms = (MAX(member->loop->now, start) - start) / MILLISECOND;
    return (unsigned)MIN(1 + elapsed_ms * FULL_SHARE / (uint64_t)span_ms, FULL_SHARE);
}

bool member_is_full(const struct member *member) {
    int64_t most = member->server->options.max_connections;
    return most > 0 && atomic_load(&member->health->active) >= most;
}

bool member_reserve(struct member *member) {
    int64_t most = member->server->options.max_connections;
    if (most <= 0)
        return true;
    unsigned active = atomic_load(&member->health->active);
    while (active < most &&
           !atomic_compare_exchange_weak(&member->health->active, &active, active + 1))
        continue;
    member->reserved += active < most;
    return active < most;
}

void member_cancel_reservation(struct member *member) {
    if (!member->reserved)
        return;
    member->reserved--;
    atomic_fetch_sub(&member->health->active, 1);
}

void member_note_recovery(struct member *member) {
    member_note_success(member);
    atomic_store(&member->health->recovers_at, member->loop->now);
}

void member_note_success(struct member *member) {
    struct health *health = member->health;
    unsigned failures = atomic_load(&health->failures);
    if (failures == 0)
        return;
    /* A server that was marked down and has answered is back, however failures are counted. */
    uint64_t window = (uint64_t)member->fail_timeout_ms * MILLISECOND;
    if (!member->counts_in_a_row && failures < member->max_fails &&
        member->loop->now < atomic_load(&health->failed_at) + window)
        return;
    atomic_store(&health->failures, 0);
    atomic_store(&health->down_until, 0);
    if (atomic_load(&health->recovers_at) > member->loop->now)
        atomic_store(&health->recovers_at, member->loop->now);
}

void member_note_failure(struct member *member) {
    struct health *health = member->health;
    shard_add(member->shard, SERVER_FAILURES);
    atomic_store(&health->failed_at, member->loop->now);
    if (member->max_fails == EDGE_OFF ||
        atomic_fetch_add(&health->failures, 1) + 1 < member->max_fails)
        return;
    if (!member_is_marked_down(member))
        log_write(&member->loop->log, EDGE_LOG_WARNING,
                  "upstream %s is marked down for %" PRId64 " ms, after failing", member->name.data,
                  member->fail_timeout_ms);
    uint64_t until = loop_after_ms(member->loop, member->fail_timeout_ms);
    atomic_store(&health->down_until, until);
    atomic_store(&health->recovers_at, until);
}

void member_begin_use(struct member *member) {
    block_retain(&member->block);
    shard_add(member->shard, SERVER_ACTIVE);
    if (member->reserved)
        member->reserved--;
    else if (member->counts_active)
        atomic_fetch_add(&member->health->active, 1);
}

void member_end_use(struct member *member) {
    cell_add(&member->shard->values[SERVER_ACTIVE], (uint64_t)-1);
    if (member->counts_active)
        atomic_fetch_sub(&member->health->active, 1);
    block_release(&member->block);
}
