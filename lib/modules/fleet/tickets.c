/*
 * The fleet's ticket keys. Each is random, and seals for one period of the store's clock. Every
 * instance offers a key for this period and for the next, and all take the ones that the store has.
 */
#include "modules/fleet/fleet.h"

#include "io/system.h"
#include "proto/tls/resumption/resumption.h"
#include "proto/tls/resumption/ticket_keys.h"

#define LONGEST_PAUSE (600 * SECOND)
#define LONGEST_SPAN (2 * TLS_SESSION_LIFETIME_LIMIT)

enum {
    /* A key's label is the secret's fingerprint, and the start and the end of its period. */
    LABEL_SIZE = FINGERPRINT_SIZE + 2 * sizeof(uint64_t),
    LENGTH_SIZE = 2,
    MOST_PAST_PERIODS = 168
};

static uint64_t period_of(const struct fleet_plan *plan) {
    return (uint64_t)plan->options->key_rotation_ms * MILLISECOND;
}

static uint64_t lifetime_of(const struct fleet_plan *plan) {
    return MIN(plan->ticket_lifetime, MOST_PAST_PERIODS * period_of(plan));
}

static void offer_key(const struct fleet *fleet, uint64_t start, struct buffer *out) {
    const struct fleet_plan *plan = fleet->client.plan;
    uint64_t end = start + period_of(plan) / MICROSECOND;
    char storage[LABEL_SIZE];
    struct buffer label = buffer_over(storage, sizeof storage);
    buffer_append(&label, text_of_bytes(plan->sealing->fingerprint, FINGERPRINT_SIZE));
    buffer_append_integer(&label, sizeof start, start);
    buffer_append_integer(&label, sizeof end, end);

    struct ticket_key key;
    buffer_append(out, buffer_text(&label));
    buffer_append_integer(out, LENGTH_SIZE, sizeof end + SEALING_OVERHEAD + sizeof key);
    buffer_append_integer(out, sizeof end, end + lifetime_of(plan) / MICROSECOND);
    if (!system_random(NULL, &key, sizeof key) ||
        !sealing_seal(plan->sealing, fleet->context->memory, buffer_text(&label),
                      text_of_bytes(&key, sizeof key), out))
        out->failed = true;
    memory_wipe(&key, sizeof key);
}

/* From the store's clock to ours. */
static uint64_t local_time(const struct fleet_state *state, uint64_t time) {
    uint64_t distance =
        time > state->store_time ? time - state->store_time : state->store_time - time;
    distance = MIN(distance, LONGEST_SPAN / MICROSECOND) * MICROSECOND;
    return time > state->store_time ? state->last_poll + distance
                                    : state->last_poll - MIN(state->last_poll, distance);
}

/* False if the key is not under our secret. Only the label's times can be trusted. */
static bool adopt(const struct fleet *fleet, struct text label, struct text record) {
    const struct fleet_plan *plan = fleet->client.plan;
    const struct fleet_state *state = &fleet->state;
    struct adopted_ticket_key adopted;
    struct buffer key = buffer_over(&adopted.key, sizeof adopted.key);
    struct cursor times = cursor_of(text_skip(label, FINGERPRINT_SIZE));
    uint64_t start, end;
    bool is_ours = cursor_integer(&times, sizeof start, &start) &&
                   cursor_integer(&times, sizeof end, &end) &&
                   sealing_open(plan->sealing, fleet->context->memory, label,
                                text_skip(record, sizeof end), &key) &&
                   key.length == sizeof adopted.key;
    if (is_ours) {
        adopted.seals_from = local_time(state, start);
        adopted.seals_until = local_time(state, end);
        adopted.opens_until = local_time(state, end + lifetime_of(plan) / MICROSECOND);
    }
#if FEATURE_TLS
    if (is_ours && adopted.opens_until > fleet->loop.now)
        ticket_keys_adopt(fleet->resumption->ticket_keys, &adopted, fleet->loop.now);
#endif
    memory_wipe(&adopted, sizeof adopted);
    return is_ours;
}

static void adopt_all(struct fleet *fleet) {
    struct fleet_state *state = &fleet->state;
    struct cursor cursor = cursor_of(buffer_text(&state->tickets));
    bool has_foreign = false;
    for (struct text label, record;
         cursor_take(&cursor, LABEL_SIZE, &label) && cursor_vector(&cursor, LENGTH_SIZE, &record);)
        has_foreign = !adopt(fleet, label, record) || has_foreign;
    if (has_foreign && !state->has_foreign_tickets)
        log_write(fleet->context->log, EDGE_LOG_WARNING,
                  "the fleet \"%s\" has keys under another secret, which this server can't use",
                  state->name);
    state->has_foreign_tickets = has_foreign;
}

/* The keys that we have are offered first, so a store that has lost them gets the same again. */
bool tickets_exchange(struct fleet *fleet) {
    const struct fleet_plan *plan = fleet->client.plan;
    struct fleet_state *state = &fleet->state;
    if (!plan->ticket_lifetime || !fleet->resumption) {
        state->next_tickets = NEVER;
        return true;
    }
    uint64_t period = period_of(plan) / MICROSECOND;
    uint64_t start = state->store_time - state->store_time % period;
    struct buffer *input = fleet_new_input(fleet);
    buffer_append(input, buffer_text(&state->tickets));
    offer_key(fleet, start, input);
    offer_key(fleet, start + period, input);
    struct script_call call = {SCRIPT_TICKETS, {{.kind = "tickets"}}, input};
    struct cursor reply;
    if (!store_client_run(&fleet->client, &call, &reply) ||
        !fleet_keep(fleet, &state->tickets, reply.rest))
        return false;
    adopt_all(fleet);
    state->next_tickets = fleet->loop.now + MIN(period_of(plan) / 4, LONGEST_PAUSE);
    return true;
}
