/* The guards that count a request in zones, and delay or refuse it. */
#include "modules/limits/limits.h"

#include "exchange/variables.h"
#include "pipeline/guards.h"

/* A zone that has counted the request. */
struct charge {
    const struct limit *limit;
    uint64_t key;
    struct charge *earlier;
};

/* The module's state for a request. A zone counts it once, however many locations it passes. */
struct limiter {
    struct exchange *exchange;
    struct charge *charges;
    struct timer delay;
    bool is_delayed;
    const char *rate_status; /* For the variables. Each is NULL until a limit has applied. */
    const char *concurrency_status;
};

static void release_limiter(void *state) {
    struct limiter *limiter = state;
    if (limiter->delay.expire)
        timer_cancel(&exchange_loop(limiter->exchange)->timers, &limiter->delay);
    for (const struct charge *charge = limiter->charges; charge; charge = charge->earlier)
        if (!charge->limit->zone->interval)
            limit_table_release(charge->limit->zone->table, charge->key);
}

/* Returns the request's limiter, which is made on first use, or NULL when memory is out. */
static struct limiter *limiter_of(struct exchange *exchange) {
    struct limiter *limiter = exchange_state(exchange, MODULE_LIMITS);
    if (!limiter)
        limiter = exchange_new_state(exchange, MODULE_LIMITS, sizeof *limiter, release_limiter);
    if (limiter)
        limiter->exchange = exchange;
    return limiter;
}

static const struct limit_settings *settings_of(const struct exchange *exchange) {
    return exchange_module_settings(exchange, MODULE_LIMITS);
}

static struct pace pace_of(const struct limit *limit) {
    return (struct pace){limit->zone->interval, limit->most};
}

static bool is_charged(const struct limiter *limiter, const struct zone *zone) {
    for (const struct charge *charge = limiter->charges; charge; charge = charge->earlier)
        if (charge->limit->zone == zone)
            return true;
    return false;
}

/* Leaves `*charge` NULL if the limit doesn't apply. False when memory is out. */
static bool prepare_charge(struct limiter *limiter, const struct limit *limit,
                           struct charge **charge) {
    struct exchange *exchange = limiter->exchange;
    const struct zone *zone = limit->zone;
    *charge = NULL;
    if (is_charged(limiter, zone))
        return true;
    struct text key = zone->key ? template_expand(exchange, zone->key, CONTEXT_PLAIN)
                                : address_ip_bytes(&exchange->session.client);
    if (!key.data || (zone->key && !key.length))
        return key.data != NULL;
    *charge = arena_alloc(&exchange->arena, sizeof **charge);
    if (*charge)
        **charge = (struct charge){limit, limit_table_key(zone->table, key), limiter->charges};
    return *charge != NULL;
}

static void log_refusal(struct limiter *limiter, const struct limit *limit, int64_t level,
                        bool dry_run) {
    bool is_rate = limit->zone->interval != 0;
    *(is_rate ? &limiter->rate_status : &limiter->concurrency_status) =
        dry_run ? "REJECTED_DRY_RUN" : "REJECTED";
    counter_add(&exchange_loop(limiter->exchange)->counters,
                is_rate ? COUNTER_REFUSED_RATE : COUNTER_REFUSED_CONCURRENCY, 1);
    exchange_log(limiter->exchange, (int)level, "over the %s limit of the zone \"%s\"%s",
                 is_rate ? "rate" : "concurrency", limit->zone->name.data,
                 dry_run ? ", in a dry run" : "");
}

/* A request that one limit refuses costs nothing under the others. */
static int refuse_rate(struct limiter *limiter, const struct limit *limit, uint64_t wait,
                       const struct charge *kept) {
    for (; limiter->charges != kept; limiter->charges = limiter->charges->earlier) {
        const struct charge *charge = limiter->charges;
        limit_table_return_turn(charge->limit->zone->table, charge->key, pace_of(charge->limit));
    }
    const edge_access_options *settings = exchange_settings(limiter->exchange)->access;
    log_refusal(limiter, limit, settings->rate_log_level, settings->rate_dry_run == EDGE_ON);
    if (settings->rate_dry_run == EDGE_ON)
        return GUARD_NO_OBJECTION;
    wait -= MIN(wait, limit->most * limit->zone->interval);
    return guard_refuse_for_now(limiter->exchange, (int)settings->rate_status, wait);
}

static void end_delay(struct timer *timer) {
    struct exchange *exchange = CONTAINER_OF(timer, struct limiter, delay)->exchange;
    loop_schedule(exchange_loop(exchange), exchange->task);
}

static int delay_by(struct limiter *limiter, uint64_t delay) {
    struct loop *loop = exchange_loop(limiter->exchange);
    bool dry_run = exchange_settings(limiter->exchange)->access->rate_dry_run == EDGE_ON;
    if (delay)
        limiter->rate_status = dry_run ? "DELAYED_DRY_RUN" : "DELAYED";
    if (!delay || dry_run)
        return GUARD_NO_OBJECTION;
    limiter->is_delayed = true;
    limiter->delay.expire = end_delay;
    timer_set(&loop->timers, &limiter->delay, loop->now + delay);
    return GUARD_WAITS;
}

static int check_rate(struct exchange *exchange) {
    struct limiter *limiter = limiter_of(exchange);
    if (!limiter)
        return 503;
    uint64_t now = exchange_loop(limiter->exchange)->now;
    if (limiter->is_delayed) {
        limiter->is_delayed = now < limiter->delay.deadline;
        return limiter->is_delayed ? GUARD_WAITS : GUARD_NO_OBJECTION;
    }
    const struct charge *kept = limiter->charges;
    uint64_t delay = 0;
    VECTOR_FOR_EACH (const struct limit, limit, &settings_of(exchange)->rate) {
        struct charge *charge;
        uint64_t wait;
        if (!prepare_charge(limiter, limit, &charge))
            return 500;
        if (!charge)
            continue;
        if (!limit_table_take_turn(limit->zone->table, charge->key, pace_of(limit), now, &wait))
            return refuse_rate(limiter, limit, wait, kept);
        limiter->charges = charge;
        limiter->rate_status = limiter->rate_status ? limiter->rate_status : "PASSED";
        wait -= MIN(wait, limit->undelayed * limit->zone->interval);
        delay = MAX(delay, wait);
    }
    return delay_by(limiter, delay);
}

static int check_concurrency(struct exchange *exchange) {
    struct limiter *limiter = limiter_of(exchange);
    if (!limiter)
        return 503;
    const edge_access_options *settings = exchange_settings(exchange)->access;
    VECTOR_FOR_EACH (const struct limit, limit, &settings_of(exchange)->concurrency) {
        struct charge *charge;
        if (!prepare_charge(limiter, limit, &charge))
            return 500;
        if (!charge)
            continue;
        if (limit_table_hold(limit->zone->table, charge->key, limit->most) != LIMIT_TABLE_HELD) {
            bool dry_run = settings->concurrency_dry_run == EDGE_ON;
            log_refusal(limiter, limit, settings->concurrency_log_level, dry_run);
            return dry_run ? GUARD_NO_OBJECTION : (int)settings->concurrency_status;
        }
        limiter->charges = charge;
        limiter->concurrency_status = "PASSED";
    }
    return GUARD_NO_OBJECTION;
}

static void write_rate_status(const struct exchange *exchange, struct buffer *out) {
    const struct limiter *limiter = exchange_state(exchange, MODULE_LIMITS);
    buffer_append(out, text_of(limiter ? limiter->rate_status : NULL));
}

static void write_concurrency_status(const struct exchange *exchange, struct buffer *out) {
    const struct limiter *limiter = exchange_state(exchange, MODULE_LIMITS);
    buffer_append(out, text_of(limiter ? limiter->concurrency_status : NULL));
}

const struct variable limit_variables[] = {
    {"limit_conn_status", .write = write_concurrency_status, .flags = VARIABLE_IS_NOT_RESERVED},
    {"limit_req_status", .write = write_rate_status, .flags = VARIABLE_IS_NOT_RESERVED},
    {0},
};

static void explain_each(const struct exchange *exchange, const struct schema *schema,
                         const char *what) {
    for (const struct call *call = call_find_inherited(exchange->scope->source, schema); call;
         call = call_find(call->next, schema))
        EXPLAIN(exchange, EDGE_STEP_GUARD, options_origin(call->options), "%s", what);
}

static void explain_rate(struct exchange *exchange) {
    explain_each(exchange, &rate_limit_schema, "a rate limit");
}

static void explain_concurrency(struct exchange *exchange) {
    explain_each(exchange, &concurrency_limit_schema, "a concurrency limit");
}

const struct guard rate_guard = {check_rate, explain_rate, .is_anonymous = true};
const struct guard concurrency_guard = {check_concurrency, explain_concurrency,
                                        .is_anonymous = true};

/* A tunnel's place under one concurrency limit. */
struct tunnel_slot {
    struct tunnel_watcher watcher;
    struct lease *lease; /* Keeps the table alive. */
    struct limit_table *table;
    uint64_t key;
};

static void free_slot(struct tunnel_watcher *watcher, struct services *services,
                      uint64_t bytes_sent, bool is_clean) {
    (void)bytes_sent, (void)is_clean;
    struct tunnel_slot *slot = CONTAINER_OF(watcher, struct tunnel_slot, watcher);
    limit_table_release(slot->table, slot->key);
    block_release(&slot->lease->block);
    memory_free(services->loop->memory, slot);
}

bool limits_watch_tunnel(struct exchange *exchange, struct tunnel_watcher **watchers) {
    struct limiter *limiter = exchange_state(exchange, MODULE_LIMITS);
    for (; limiter && limiter->charges; limiter->charges = limiter->charges->earlier) {
        const struct zone *zone = limiter->charges->limit->zone;
        if (zone->interval)
            continue;
        struct tunnel_slot *slot = memory_alloc(exchange_loop(exchange)->memory, sizeof *slot);
        if (!slot)
            return false;
        *slot = (struct tunnel_slot){
            {free_slot, *watchers}, exchange->session.lease, zone->table, limiter->charges->key};
        block_retain(&slot->lease->block);
        *watchers = &slot->watcher;
    }
    return true;
}
