/* A gateway's lifetime, and which upstream it uses. */
#include "gateway/private.h"

#include "config/place.h"
#include "edge_features.h"
#include "exchange/balancing.h"
#include "exchange/respond.h"
#include "exchange/variables.h"

/* A response's head may have the least whatever is configured, and never more than the most. */
#define LEAST_HEAD_BYTES (64 * KIB)
#define MOST_HEAD_BYTES (1 * MIB)
enum {
    LEAST_HEAD_FIELDS = 256,
    MOST_HEAD_FIELDS = 4096,
    BYTES_PER_FIELD = 32,
    /* The arena has room for usual heads. A larger head is copied as it grows and is edited. */
    HEAD_COPIES = 6
};

/* What is allowed from clients is allowed from one's own servers too. */
static struct head_limits head_limits_of(const struct gateway *gateway) {
    const edge_limits_options *limits = exchange_settings(gateway->exchange)->limits;
    size_t chosen = (size_t)MIN((uint64_t)gateway->settings->response_head_bytes, MOST_HEAD_BYTES);
    size_t bytes = MAX(MAX(chosen, LEAST_HEAD_BYTES), (size_t)limits->head_bytes);
    size_t fields =
        MAX(MAX(chosen / BYTES_PER_FIELD, LEAST_HEAD_FIELDS), (size_t)limits->head_fields);
    return (struct head_limits){bytes, bytes, MIN(fields, MOST_HEAD_FIELDS)};
}

void gateway_disconnect(struct gateway *gateway, bool may_reuse) {
    struct transaction *transaction = &gateway->transaction;
    /* Without this limit, requests could leave idle connections to any number of addresses. */
    if (gateway->is_dynamic && transaction->options.pools->by_server.count > MOST_DYNAMIC_UPSTREAMS)
        may_reuse = false;
    transaction_close(transaction, may_reuse);
    /* What was read ahead may still have to be moved to disk. */
    if (!gateway->download)
        gateway->producer.advance = NULL;
    struct attempt *record = gateway->record;
    if (record) {
        record->ended_at = MIN(record->ended_at, exchange_loop(gateway->exchange)->now);
        record->bytes_sent = transaction->bytes_sent;
        record->bytes_received = transaction->bytes_received;
    }
    idle_timeout_end(&gateway->lag);
}

enum step gateway_refuse(struct gateway *gateway, int status) {
    gateway_disconnect(gateway, false);
    return respond_error(gateway->exchange, status);
}

static void end(void *object) {
    struct gateway *gateway = object;
    gateway->exchange->outlives_client = false;
    gateway_end_download(gateway);
    gateway_disconnect(gateway, false);
    transaction_release(&gateway->transaction);
    selection_end(&gateway->selection);
    if (gateway->is_dynamic)
        dynamic_upstream_release(gateway->selection.group);
    gateway->is_dynamic = false;
}

static void cancel(struct producer *producer) {
    end(CONTAINER_OF(producer, struct gateway, producer));
}

/* Drops the response and the upstream, for an internal redirect. */
static void let_go(struct kept_body *kept, bool is_body_wanted) {
    struct gateway *gateway = CONTAINER_OF(kept, struct gateway, kept_body);
    exchange_drain_response(gateway->exchange);
    end(gateway);
    if (is_body_wanted)
        gateway_hand_over_body(gateway);
    else
        gateway_forget_body(gateway);
}

bool gateway_init(struct gateway *gateway, struct exchange *exchange,
                  const struct gateway_target *target, const edge_proxy_options *settings) {
    struct pools *pools = exchange->session.services->pools;
    gateway->producer.cancel = cancel;
    gateway->kept_body.release = let_go;
    exchange->kept_body = &gateway->kept_body;
    struct transaction *transaction = &gateway->transaction;
    gateway->exchange = exchange;
    gateway->target = target;
    gateway->settings = settings;
    gateway->began_at = pools->loop->now;
    gateway->selection.group = &exchange->session.lease->groups->items[target->upstream->index];
    transaction->destination.tls = target->tls;
    transaction->destination.client_number = exchange->session.connection_number;
    transaction->destination.client = &exchange->session.client;
    transaction->options = (struct transaction_options){
        .protocol = target->protocol,
        .pools = pools,
        .task = exchange->task,
        .arena = &exchange->arena,
        .settings = exchange_settings(exchange),
        .holder =
            socket_budget_holder(&pools->budget, address_subscriber(&exchange->session.client)),
        .head_limits = head_limits_of(gateway),
        .connect_timeout_ms = settings->connect_timeout_ms,
        .send_timeout_ms = settings->send_timeout_ms,
        .read_timeout_ms = settings->read_timeout_ms,
        .on_failure = gateway_note_failure,
        .on_interim = gateway_relay_interim,
    };
    transaction_init(transaction);
    gateway_attach_request_body(gateway);
    idle_timeout_init(&gateway->lag, pools->loop, exchange->task);
    if (settings->response_head_bytes)
        exchange->arena.limit += HEAD_COPIES * transaction->options.head_limits.bytes;
    return arena_on_release(&exchange->arena, end, gateway);
}

static struct group *find_group(struct gateway *gateway, const struct place *place) {
    struct groups *groups = gateway->exchange->session.lease->groups;
    struct text host = arena_copy_lower(&gateway->exchange->arena, place->host);
    if (!host.data)
        return NULL;
    struct group *group = place->has_port ? NULL : table_find(&groups->by_identity, host);
    if (group && group->upstream->source)
        return group;
    group = dynamic_upstream_acquire(groups, gateway->target->upstream, host, place->port);
    gateway->is_dynamic = group != NULL;
    return group;
}

static const struct upstream_tls *tls_for(const struct gateway_target *target,
                                          const struct upstream *upstream) {
    VECTOR_FOR_EACH (const struct tls_choice, choice, &target->tls_choices)
        if (choice->upstream == upstream)
            return choice->tls;
    return target->tls;
}

int gateway_choose_host(struct gateway *gateway, const struct place *place, bool secure) {
    struct group *group = find_group(gateway, place);
    if (group) {
        gateway->selection.group = group;
        gateway->transaction.destination.tls =
            secure ? tls_for(gateway->target, group->upstream) : NULL;
        return 0;
    }
    struct address address;
    bool is_reachable = FEATURE_DNS || address_parse_ip(place->host, &address);
    exchange_log(
        gateway->exchange, EDGE_LOG_ERROR, "upstream %.*s: %s", TEXT_ARGUMENTS(place->host),
        is_reachable ? "no room for another host" : "this libedge is built without a resolver");
    return is_reachable ? 503 : 502;
}

void gateway_begin(struct gateway *gateway) {
    struct exchange *exchange = gateway->exchange;
    struct group *group = gateway->selection.group;
    const edge_pool_options *pool = group->upstream->settings.pool;
    exchange_begin_selection(exchange, &gateway->selection, group);
    gateway->transaction.options.pool = pool;
    gateway->transaction.closes = pool->idle_connections == EDGE_OFF;
}

struct member *gateway_tied_server(const struct gateway *gateway) {
    struct pools *pools = gateway->transaction.options.pools;
    uint64_t client = gateway->transaction.destination.client_number;
    const struct group *group = gateway->selection.group;
    if (!pool_is_tied_to(pools, client, NULL))
        return NULL;
    for (size_t i = 0; i < group->member_count; i++)
        if (member_is_in_service(group->members[i]) &&
            pool_is_tied_to(pools, client, group->members[i]))
            return group->members[i];
    return NULL;
}

struct spool_options gateway_spool_options(const struct exchange *exchange, enum spool_mode mode) {
    const struct services *services = exchange->session.services;
    /* A trusted proxy that doesn't name its client stands for any number of clients. */
    bool is_many = exchange->sender_is_trusted &&
                   address_equal(&exchange->session.client, session_sender(&exchange->session));
    return (struct spool_options){
        .mode = mode,
        .loop = services->loop,
        .task = exchange->task,
        .threads = services->file_threads,
        .budget = services->spool_budget,
        .client = is_many ? (struct address){.family = ADDRESS_NONE} : exchange->session.client,
    };
}
