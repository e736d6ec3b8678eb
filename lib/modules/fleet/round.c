/* One round with the store: the poll, what the poll says has changed, and what is due. */
#include "modules/fleet/fleet.h"

/* With the trips to and from the store, a purge still reaches every instance within a second. */
#define POLL_INTERVAL (250 * MILLISECOND)
/* Spacing our purges out keeps the log from turning over between two of another instance's polls.
 */
#define SENDING_INTERVAL (50 * MILLISECOND)
#define FIRST_RETRY (50 * MILLISECOND)
#define LONGEST_RETRY SECOND
#define QUIET_TIME (10 * SECOND) /* Between two log lines about failures. */

enum {
    MOST_DOUBLINGS = 8
};

struct buffer *fleet_new_input(struct fleet *fleet) {
    buffer_clear(&fleet->scratch);
    return &fleet->scratch;
}

bool fleet_keep(struct fleet *fleet, struct buffer *buffer, struct text bytes) {
    size_t length = buffer->length;
    buffer_clear(buffer);
    buffer_append(buffer, bytes);
    if (!buffer->failed)
        return true;
    /* A write that doesn't fit changes nothing, so the old contents are still there. */
    buffer->length = length;
    buffer->failed = false;
    return problem_out_of_memory(&fleet->client.problem);
}

#define BUFFERS_OF(state)                                                                \
    {                                                                                    \
        &(state)->drains, &(state)->unsent_drains, &(state)->notices, &(state)->tickets, \
            &(state)->lease.notice                                                       \
    }

void fleet_state_init(struct fleet *fleet, const char *name) {
    struct fleet_state *state = &fleet->state;
    struct buffer *const buffers[] = BUFFERS_OF(state);
    loop_update_time(&fleet->loop);
    *state = (struct fleet_state){.joined_at = fleet->loop.now};
    memcpy(state->name, name, strlen(name) + 1);
    for (size_t i = 0; i < COUNT_OF(buffers); i++)
        *buffers[i] = buffer_growing(NULL, 0, fleet->context->memory, LARGEST_STORE_MESSAGE / 4);
    purges_init(fleet);
}

void fleet_state_release(struct fleet *fleet) {
    struct fleet_state *state = &fleet->state;
    struct buffer *const buffers[] = BUFFERS_OF(state);
    purges_release(fleet);
    for (size_t i = 0; i < COUNT_OF(buffers); i++)
        buffer_release(buffers[i]);
    *state = (struct fleet_state){0};
    fleet->is_cut_off = false;
    fleet->gauges[FLEET_CONNECTED] = fleet->gauges[FLEET_INSTANCES] = 0;
}

/* The store may have lost anything, so all that we have is offered to it again. */
static void begin_restoring(struct fleet *fleet) {
    struct fleet_state *state = &fleet->state;
    state->known_drains = state->known_notices = NEVER;
    state->next_tickets = state->lease.renew_at = 0;
    mutex_lock(&fleet->listener_lock);
    if (fleet->listener)
        fleet->listener->review_secrets(fleet->listener);
    mutex_unlock(&fleet->listener_lock);
}

static bool read_poll(struct fleet *fleet, struct cursor reply) {
    struct fleet_state *state = &fleet->state;
    struct log_report log;
    uint64_t time, instances, all_current_at;
    uint64_t *const fields[] = {
        &time,      &log.born,      &log.follows,          &log.position,
        &log.last,  &log.lost,      &state->stored_drains, &state->stored_notices,
        &instances, &all_current_at};
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        if (!cursor_integer(&reply, sizeof(uint64_t), fields[i]) ||
            *fields[i] > NEVER / MICROSECOND / 2)
            return store_client_refuse_reply(&fleet->client);
    state->store_time = time;
    state->last_poll = fleet->loop.now;
    log.purges = reply;
    if (!purges_read(fleet, &log))
        return false;
    if (!log.follows || !state->is_connected)
        begin_restoring(fleet);
    state->is_connected = true;
    fleet->gauges[FLEET_INSTANCES] = instances;
    fleet->all_current_at = all_current_at;
    return true;
}

/* An instance leaves by saying that it was last current long ago. */
static bool poll_store(struct fleet *fleet, bool is_leaving) {
    struct fleet_state *state = &fleet->state;
    const struct purge_history *purges = &state->purges;
    struct buffer *input = fleet_new_input(fleet);
    const uint64_t head[] = {purges->born, purges->position, purges->stamp,
                             is_leaving ? 1 : state->current_at, purges->forgotten};
    for (size_t i = 0; i < COUNT_OF(head); i++)
        buffer_append_integer(input, sizeof *head, head[i]);
    purges_write_missing(fleet, input);
    struct script_call call = {SCRIPT_POLL, {{.kind = "log"}, {.kind = "instances"}}, input};
    struct cursor reply;
    state->next_poll = fleet->loop.now + POLL_INTERVAL;
    return store_client_run(&fleet->client, &call, &reply) && read_poll(fleet, reply);
}

/* Purges that a caller waits for aren't spaced out, since each such caller sends one at a time. */
static uint64_t poll_time(const struct fleet *fleet) {
    const struct fleet_state *state = &fleet->state;
    if (!state->is_connected)
        return state->next_poll;
    if (!state->purges.is_caught_up || (state->purges.missing && fleet->confirmers))
        return 0;
    return state->purges.missing ? state->last_poll + SENDING_INTERVAL : state->next_poll;
}

static void note_failure(struct fleet *fleet) {
    struct fleet_state *state = &fleet->state;
    store_client_fail(&fleet->client);
    loop_update_time(&fleet->loop);
    /* Every URL is tried before the wait grows. */
    size_t doublings = MIN(state->failures / fleet->client.plan->urls.count, MOST_DOUBLINGS);
    state->failures++;
    state->next_poll = fleet->loop.now + MIN(FIRST_RETRY << doublings, LONGEST_RETRY);
    state->is_connected = false;
    state->current_at = 0;
    fleet->is_cut_off = true;
    fleet->gauges[FLEET_CONNECTED] = fleet->gauges[FLEET_INSTANCES] = 0;
    fleet->gauges[FLEET_FAILURES]++;
    if (fleet->loop.now < state->quiet_until || fleet->stop_by != NEVER)
        return;
    /* A long outage is logged less and less often. */
    state->quiet_until = fleet->loop.now + MAX(QUIET_TIME, state->failures * LONGEST_RETRY);
    state->has_logged_state = false;
    log_write(fleet->context->log, EDGE_LOG_ERROR,
              "the fleet \"%s\" can't use its store, so this server goes on alone: %s", state->name,
              fleet->client.problem.message);
}

static void note_success(struct fleet *fleet) {
    struct fleet_state *state = &fleet->state;
    state->failures = 0;
    state->quiet_until = MIN(state->quiet_until, fleet->loop.now + QUIET_TIME);
    fleet->is_cut_off = false;
    if (!fleet->gauges[FLEET_CONNECTED])
        purges_resume_saved(fleet);
    fleet->gauges[FLEET_CONNECTED] = 1;
    if (!state->has_logged_state)
        log_write(fleet->context->log, EDGE_LOG_INFO, "joined the fleet \"%s\" at %s, port %u",
                  state->name, fleet->client.host, fleet->client.port);
    state->has_logged_state = true;
}

static bool exchange_zones_if_due(struct fleet *fleet) {
    if (fleet->loop.now < fleet->state.next_exchange)
        return true;
    const struct fleet_plan *plan = fleet->client.plan;
    fleet->state.next_exchange =
        plan->zones.count ? loop_after_ms(&fleet->loop, plan->options->interval_ms) : NEVER;
    return zones_exchange(fleet);
}

static bool exchange_all(struct fleet *fleet) {
    struct fleet_state *state = &fleet->state;
    if ((fleet->loop.now >= poll_time(fleet) && !poll_store(fleet, false)) || !leases_tend(fleet))
        return false;
    if (!state->is_connected)
        return exchange_zones_if_due(fleet);
    state->current_at = state->store_time;
    bool has_drains = state->unsent_drains.length || state->known_drains != state->stored_drains;
    return (!has_drains || drains_exchange(fleet)) &&
           (fleet->loop.now < state->next_tickets || tickets_exchange(fleet)) &&
           exchange_zones_if_due(fleet);
}

static bool has_unsent_changes(const struct fleet_state *state) {
    return state->purges.missing || state->purges.has_dropped || state->unsent_drains.length;
}

static void confirm_changes(struct fleet *fleet) {
    if (fleet->changes_stored == fleet->changes_taken || has_unsent_changes(&fleet->state))
        return;
    mutex_lock(&fleet->lock);
    fleet->changes_stored = fleet->changes_taken;
    condition_wake_all(&fleet->answered);
    mutex_unlock(&fleet->lock);
}

static bool send_the_rest(struct fleet *fleet) {
    struct fleet_state *state = &fleet->state;
    bool goes_on = state->is_connected || has_unsent_changes(state);
    for (int polls = 0; goes_on && polls < 64 && (!polls || state->purges.missing); polls++)
        goes_on = poll_store(fleet, true);
    return goes_on && (!state->unsent_drains.length || drains_exchange(fleet));
}

/* Tries each of the store's URLs in turn, for as long as the server's stop allows. */
static bool keep_sending(struct fleet *fleet) {
    struct loop *loop = &fleet->loop;
    uint64_t deadline = MIN(atomic_load(&fleet->stop_by), loop->now + LONG_FAREWELL);
    log_write(fleet->context->log, EDGE_LOG_WARNING,
              "waiting for the fleet's store, to send it the last purges and drains");
    do {
        store_client_fail(&fleet->client);
        loop_turn(loop, MIN(loop->now + FIRST_RETRY, deadline));
        if (send_the_rest(fleet))
            return true;
        loop_update_time(loop);
    } while (loop->now < deadline);
    return false;
}

static void leave(struct fleet *fleet) {
    struct fleet_state *state = &fleet->state;
    bool has_store = send_the_rest(fleet) || (has_unsent_changes(state) && keep_sending(fleet));
    if (has_store && leases_tend(fleet))
        (void)!zones_exchange(fleet);
    /* A server that goes on has left this fleet, so no later run of it would send them here. */
    size_t saved = fleet->stop_by != NEVER ? purges_save_unsent(fleet) : 0;
    if (saved)
        log_write(fleet->context->log, EDGE_LOG_WARNING,
                  "the fleet \"%s\" gets %zu of this server's purges only when it runs again",
                  state->name, saved);
    size_t lost = saved ? 0 : purges_log_unsent(fleet);
    lost += drains_log_unsent(fleet);
    if (lost)
        log_write(fleet->context->log, EDGE_LOG_ERROR,
                  "this server leaves the fleet \"%s\" with %zu of its purges and drains not "
                  "confirmed; repeat them on another server",
                  state->name, lost);
    else if (state->purges.missing && !saved)
        log_write(fleet->context->log, EDGE_LOG_ERROR,
                  "this server leaves the fleet \"%s\" before putting back %zu purges that the "
                  "store has lost",
                  state->name, state->purges.missing);
}

uint64_t fleet_run_round(struct fleet *fleet, bool is_last) {
    struct fleet_state *state = &fleet->state;
    loop_update_time(&fleet->loop);
    fleet->changes_taken = fleet->changes_queued;
    purges_take_new(fleet);
    drains_take_new(fleet);
    if (is_last)
        leave(fleet);
    else if (!exchange_all(fleet))
        note_failure(fleet);
    else if (state->is_connected)
        note_success(fleet);
    confirm_changes(fleet);
    if (is_last)
        return NEVER;
    drains_apply(fleet);
    return MIN(poll_time(fleet), state->next_exchange);
}
