/* Counting requests and their responses, and running a scope's loggers. */
#include "pipeline/finish.h"

#include "config/draft.h"

/* nginx's number for a client that left before it had an answer. */
enum {
    STATUS_CLIENT_GONE = 499
};

static unsigned protocol_of(const struct exchange *exchange) {
    enum http_version version = exchange->request.version;
    return version == HTTP_3 ? 2 : version == HTTP_2;
}

void request_count_begin(const struct exchange *exchange) {
    struct counters *counters = &exchange_loop(exchange)->counters;
    counter_add(counters, COUNTER_REQUESTS + protocol_of(exchange), 1);
    counter_add(counters, COUNTER_SERVING, 1);
}

static int status_of(const struct exchange *exchange) {
    int meant = exchange->outcome.meant_status;
    return meant ? meant : exchange->response.status;
}

static void count_response(const struct exchange *exchange) {
    struct loop *loop = exchange_loop(exchange);
    int status = status_of(exchange);
    unsigned class = (unsigned)MIN(MAX(status / 100, 1), STATUS_CLASSES) - 1;
    counter_add(&loop->counters, COUNTER_RESPONSES + protocol_of(exchange) * STATUS_CLASSES + class,
                1);
    struct series_shard *shard = lease_shard(exchange->session.lease, exchange->site->metered);
    if (!shard)
        return;
    shard_add(shard, SITE_RESPONSES + class);
    /* How long a tunnel stays open says nothing about the server. */
    if (!exchange->is_tunnel && exchange->request.method != METHOD_CONNECT)
        shard_observe(shard, SITE_DURATION, outcome_duration(&exchange->outcome, loop->now));
}

static void count_end(const struct exchange *exchange, bool answered) {
    struct counters *counters = &exchange_loop(exchange)->counters;
    counter_add(counters, COUNTER_SERVING, -1);
    counter_add(counters, COUNTER_REQUEST_BYTES, (int64_t)exchange->request_bytes);
    counter_add(counters, COUNTER_RESPONSE_BYTES, (int64_t)exchange->outcome.body_bytes_sent);
    if (answered)
        count_response(exchange);
}

static int status_to_log(const struct exchange *exchange, bool answered) {
    if (!answered)
        return exchange->outcome.unsent_status ? exchange->outcome.unsent_status
                                               : STATUS_CLIENT_GONE;
    /* The upstream had begun to answer a streamed body, and was cut off for that body's size. */
    if (exchange->request_failure == 413 && !exchange->outcome.is_complete)
        return 413;
    /* A stream's driver sends a tunnel's 101 as 200. */
    return exchange->is_tunnel && exchange->request.version >= HTTP_2 ? 200 : status_of(exchange);
}

void request_log(struct exchange *exchange, bool answered) {
    exchange->outcome.logged_status = status_to_log(exchange, answered);
    /* A request can't escape the log by using up its arena. The formats bound what is added. */
    exchange->arena.limit = SIZE_MAX;
    VECTOR_FOR_EACH (const struct action, logger, &exchange->scope->actions[LOGGERS])
        (void)logger->run(exchange, logger->data);
}

void request_finish(struct exchange *exchange, bool answered) {
    count_end(exchange, answered);
    if (exchange->scope->actions[LOGGERS].count)
        request_log(exchange, answered);
}

bool request_hand_to_tunnel(struct exchange *exchange, struct tunnel_watcher **watchers) {
    count_end(exchange, true);
    exchange->outcome.logged_status = status_to_log(exchange, true);
    bool can_end = true;
    FOR_EACH_MODULE (module, id, exchange->session.lease->snapshot->draft->modules)
        if (module->watch_tunnel && !module->watch_tunnel(exchange, watchers))
            can_end = false;
    return can_end;
}
