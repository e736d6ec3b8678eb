/* Choosing a server, recording how each attempt went, and trying again when that is safe. */
#include "gateway/private.h"

#include "exchange/balancing.h"
#include "exchange/respond.h"
#include "exchange/variables.h"
#include "gateway/settings.h"

static uint64_t now_of(const struct gateway *gateway) {
    return exchange_loop(gateway->exchange)->now;
}

static bool retries_on(const struct gateway *gateway, int64_t causes) {
    return gateway->settings->retry_on != EDGE_OFF && (gateway->settings->retry_on & causes);
}

bool gateway_may_repeat(const struct gateway *gateway) {
    return request_is_idempotent(&gateway->transaction.request) ||
           retries_on(gateway, EDGE_RETRY_NON_IDEMPOTENT);
}

static bool can_send_again(const struct gateway *gateway) {
    const struct transaction *transaction = &gateway->transaction;
    return !transaction->head_is_sent ||
           ((transaction->is_unprocessed || gateway_may_repeat(gateway)) && !gateway->body_is_lost);
}

static void record_connection(struct gateway *gateway) {
    struct attempt *record = gateway->record;
    if (record && record->connected_at == NEVER && gateway->transaction.is_connected)
        record->connected_at = now_of(gateway);
}

void gateway_note_failure(struct transaction *transaction, const char *what, const char *detail) {
    struct gateway *gateway = CONTAINER_OF(transaction, struct gateway, transaction);
    enum failure failure = transaction->failure;
    gateway->failure_status = failure == FAILURE_TIMEOUT    ? 504
                              : failure == FAILURE_SHORTAGE ? 503
                                                            : 502;
    gateway->exchange->outcome.had_invalid_head = failure == FAILURE_INVALID;
    if (gateway->record && !gateway->record->status)
        gateway->record->status = gateway->failure_status;
    bool is_harmless = failure == FAILURE_STALE && can_send_again(gateway);
    exchange_log(gateway->exchange, is_harmless ? EDGE_LOG_DEBUG : EDGE_LOG_ERROR,
                 "upstream %s: %s%s%s", transaction->destination.member->name.data, what,
                 detail ? ": " : "", detail ? detail : "");
}

static bool choose_server(struct gateway *gateway) {
    struct selection *selection = &gateway->selection;
    const struct address *chosen = gateway->exchange->chosen_upstream;
    struct member *tied = chosen || selection->count ? NULL : gateway_tied_server(gateway);
    struct member *member = chosen ? selection_only(selection, chosen)
                            : tied ? selection_start_with(selection, tied)
                                   : selection_next(selection);
    if (!member)
        return false;
    struct destination *destination = &gateway->transaction.destination;
    const struct template *tls_name = destination->tls ? destination->tls->name : NULL;
    struct text name =
        tls_name ? template_expand(gateway->exchange, tls_name, CONTEXT_PLAIN) : TEXT_NONE;
    destination->member = member;
    if (!uri_parse_host(name, &destination->tls_name))
        destination->tls_name = member->server->host;
    return true;
}

static void begin_record(struct gateway *gateway) {
    struct exchange *exchange = gateway->exchange;
    struct outcome *outcome = &exchange->outcome;
    /* A try on a pooled connection that had been closed doesn't count as an attempt. */
    if (gateway->transaction.failure == FAILURE_STALE && gateway->record)
        outcome->attempts.count--;
    gateway->record = exchange_add_attempt(exchange, gateway->transaction.destination.member->name);
}

static void begin_attempt(struct gateway *gateway) {
    gateway_rewind_body(gateway);
    gateway->attempt_began_at = now_of(gateway);
    if (gateway->exchange->session.lease->snapshot->tells_of_attempts)
        begin_record(gateway);
    transaction_open(&gateway->transaction);
}

static void record_answer(struct gateway *gateway) {
    struct series_shard *shard =
        lease_shard(gateway->exchange->session.lease, gateway->selection.group->upstream->metered);
    if (shard)
        shard_observe(shard, UPSTREAM_DURATION, now_of(gateway) - gateway->attempt_began_at);
    if (!gateway->record)
        return;
    gateway->record->status = gateway->transaction.response.status;
    gateway->record->answered_at = now_of(gateway);
}

/* The EDGE_RETRY_* value for how the attempt ended; zero if that is no reason to try another. */
static int64_t cause_of(const struct transaction *transaction) {
    static const struct {
        enum failure failure;
        int status;
        int64_t cause;
    } causes[] = {
        {FAILURE_ERROR, 0, EDGE_RETRY_ERROR},          {FAILURE_TIMEOUT, 0, EDGE_RETRY_TIMEOUT},
        {FAILURE_INVALID, 0, EDGE_RETRY_INVALID_HEAD}, {FAILURE_NONE, 403, EDGE_RETRY_403},
        {FAILURE_NONE, 404, EDGE_RETRY_404},           {FAILURE_NONE, 429, EDGE_RETRY_429},
        {FAILURE_NONE, 500, EDGE_RETRY_500},           {FAILURE_NONE, 502, EDGE_RETRY_502},
        {FAILURE_NONE, 503, EDGE_RETRY_503},           {FAILURE_NONE, 504, EDGE_RETRY_504},
    };
    int status = transaction->failure ? 0 : transaction->response.status;
    for (size_t i = 0; (!status || status >= 400) && i < COUNT_OF(causes); i++)
        if (causes[i].failure == transaction->failure && causes[i].status == status)
            return causes[i].cause;
    return 0;
}

/* A request that has outlived its client isn't passed to another server. */
static bool choose_another(struct gateway *gateway, int64_t cause) {
    const edge_proxy_options *settings = gateway->settings;
    uint64_t spent = now_of(gateway) - gateway->began_at;
    return retries_on(gateway, cause) && can_send_again(gateway) &&
           gateway->exchange->presence != PRESENCE_ENDED &&
           (settings->retry_tries == EDGE_OFF ||
            gateway->selection.count < (size_t)settings->retry_tries) &&
           (settings->retry_timeout_ms == EDGE_OFF ||
            spent < (uint64_t)settings->retry_timeout_ms * MILLISECOND) &&
           choose_server(gateway);
}

/* Updates the server's health, and returns whether there will be another attempt. */
static bool end_attempt(struct gateway *gateway, int64_t cause) {
    const struct transaction *transaction = &gateway->transaction;
    struct member *member = transaction->destination.member;
    if (transaction->failure == FAILURE_STALE)
        return can_send_again(gateway);
    if (!transaction->failure)
        record_answer(gateway);
    if (transaction->failure ? cause != 0
                             : retries_on(gateway, cause & ~(EDGE_RETRY_403 | EDGE_RETRY_404)))
        member_note_failure(member);
    else if (!transaction->failure)
        member_note_success(member);
    return choose_another(gateway, cause);
}

/* Returns whether the attempt has an outcome: a final head, or a failure. */
static bool advance_attempt(struct gateway *gateway) {
    struct transaction *transaction = &gateway->transaction;
    const struct exchange *exchange = gateway->exchange;
    /* To a CONNECT, any success would tell the client that it has its tunnel. */
    if (transaction_advance(transaction) && transaction->response.status / 100 == 2 &&
        exchange->request.method == METHOD_CONNECT && !exchange->webtransport)
        transaction_fail(transaction, FAILURE_ABANDONED, "didn't switch protocols", NULL);
    record_connection(gateway);
    if (transaction->failure)
        gateway_disconnect(gateway, false);
    return transaction->failure || transaction->is_answered;
}

/* Nothing is retried, or counted against a server, for a client that may have gone. */
static bool must_wait_for_client(const struct gateway *gateway, int64_t cause) {
    const struct exchange *exchange = gateway->exchange;
    return (exchange->parent ? exchange->parent : exchange)->presence == PRESENCE_IN_DOUBT &&
           (gateway->transaction.failure || retries_on(gateway, cause));
}

static enum step conclude(struct gateway *gateway, bool is_answered, int status) {
    struct exchange *exchange = gateway->exchange;
    /* With nobody to answer, the status is only logged. */
    if (exchange->presence == PRESENCE_ENDED) {
        exchange->outcome.unsent_status = status;
        return STEP_ABORT;
    }
    exchange->outlives_client = exchange->outlives_client && is_answered;
    return is_answered ? STEP_NEXT : respond_error(exchange, status);
}

static enum step make_attempts(struct gateway *gateway) {
    const struct transaction *transaction = &gateway->transaction;
    while (advance_attempt(gateway)) {
        int64_t cause = cause_of(transaction);
        if (must_wait_for_client(gateway, cause))
            break;
        if (!end_attempt(gateway, cause))
            return transaction->failure ? conclude(gateway, false, gateway->failure_status)
                                        : conclude(gateway, true, transaction->response.status);
        gateway_disconnect(gateway, false);
        begin_attempt(gateway);
    }
    return STEP_WAIT;
}

static bool must_wait_for_names(struct gateway *gateway) {
    const struct upstream *upstream = gateway->selection.group->upstream;
    if (!gateway->exchange->chosen_upstream && selection_must_wait(&gateway->selection) &&
        idle_timeout_wait(&gateway->lag, upstream->settings.resolver->timeout_ms))
        return true;
    idle_timeout_end(&gateway->lag);
    return false;
}

/* Returns zero or the status to fail with. */
static int choose_source(struct gateway *gateway) {
    struct exchange *exchange = gateway->exchange;
    const struct template *bind = gateway->target->bind;
    if (!bind && gateway->settings->socket_keepalive != EDGE_ON)
        return 0;
    struct connect_options *options = ARENA_NEW(&exchange->arena, struct connect_options);
    struct text source = bind ? template_expand(exchange, bind, CONTEXT_PLAIN) : TEXT("");
    if (!options || !source.data)
        return 503;
    options->keepalive = gateway->settings->socket_keepalive == EDGE_ON;
    options->is_transparent = source.length && gateway->settings->bind_transparent == EDGE_ON;
    gateway->transaction.destination.connect = options;
    if (gateway_parse_source(source, &options->source))
        return 0;
    exchange_log(exchange, EDGE_LOG_ERROR, "\"%.*s\" is not an IP address to connect from",
                 TEXT_ARGUMENTS(source));
    return 500;
}

enum step gateway_advance(struct gateway *gateway) {
    struct exchange *exchange = gateway->exchange;
    if (gateway->transaction.destination.member)
        return make_attempts(gateway);
    exchange->outlives_client = gateway->settings->ignore_client_abort == EDGE_ON &&
                                !gateway->transaction.request.upgrade.length;
    enum step step = gateway_collect(gateway);
    if (step != STEP_NEXT)
        return step;
    if (must_wait_for_names(gateway))
        return STEP_WAIT;
    int refusal = gateway_settle_body(gateway) ? choose_source(gateway) : 503;
    if (refusal)
        return conclude(gateway, false, refusal);
    if (choose_server(gateway)) {
        begin_attempt(gateway);
        return make_attempts(gateway);
    }
    const struct group *group = gateway->selection.group;
    exchange_log(exchange, EDGE_LOG_ERROR, "upstream %s: %s", group->upstream->name.data,
                 group->member_count ? "no server is in service" : "its name has no address");
    return conclude(gateway, false, 502);
}
