/* The module's life cycle, and the thread that runs its rounds. */
#include "modules/fleet/fleet.h"

#include "io/backends.h"
#include "io/system.h"

/* What workers and the host may queue while the thread waits for the store. */
#define MOST_NEW_PURGE_BYTES (4 * MIB)
#define MOST_NEW_DRAIN_BYTES (256 * KIB)

struct fleet *fleet_of(const struct snapshot *snapshot) {
    return fleet_plan_of(snapshot)->fleet;
}

bool fleet_add_zone(struct snapshot *snapshot, struct fleet_zone zone) {
    return VECTOR_PUSH(&snapshot->arena, &fleet_plan_of(snapshot)->zones, zone);
}

void fleet_follow_purges(struct snapshot *snapshot, const struct purge_follower *follower) {
    fleet_plan_of(snapshot)->follower = follower;
}

void fleet_wake(struct fleet *fleet) {
    fleet->loop.io->backend->wake(fleet->loop.io);
}

static bool init_locks(struct fleet *fleet) {
    if (!mutex_init(&fleet->lock))
        return false;
    if (mutex_init(&fleet->listener_lock)) {
        if (condition_init(&fleet->answered))
            return true;
        mutex_destroy(&fleet->listener_lock);
    }
    mutex_destroy(&fleet->lock);
    return false;
}

static bool start(void *state, const struct module_context *context) {
    struct fleet *fleet = state;
    if (!init_locks(fleet))
        return false;
    fleet->context = context;
    fleet->stop_by = NEVER;
    fleet->new_purges = buffer_growing(NULL, 0, context->memory, MOST_NEW_PURGE_BYTES);
    fleet->new_drains = buffer_growing(NULL, 0, context->memory, MOST_NEW_DRAIN_BYTES);
    fleet->scratch = buffer_growing(NULL, 0, context->memory, LARGEST_STORE_MESSAGE);
    fleet->client = (struct store_client){.loop = &fleet->loop, .stop_by = &fleet->stop_by};
    return true;
}

/* A connection stays if the new configuration would have made the same one. */
static void take_snapshot(struct fleet *fleet, struct snapshot *snapshot) {
    const struct fleet_plan *old = fleet->client.plan, *plan = fleet_plan_of(snapshot);
    const char *name = plan->options ? plan->options->name : "";
    bool is_same_fleet = strcmp(name, fleet->state.name) == 0;
    if (old && !is_same_fleet) {
        (void)fleet_run_round(fleet, true);
        fleet_state_release(fleet);
    }
    if (old && (!is_same_fleet || old->route_digest != plan->route_digest)) {
        store_client_close(&fleet->client);
        fleet->client.failures = 0;
    }
    if (plan->options && !is_same_fleet)
        fleet_state_init(fleet, name);
    snapshot_release(fleet->snapshot);
    fleet->snapshot = snapshot;
    fleet->client.plan = plan->options ? plan : NULL;
    fleet->state.next_poll = fleet->state.next_exchange = fleet->state.next_tickets = 0;
    fleet->must_apply_drains = true;
}

static void take_committed(struct fleet *fleet) {
    mutex_lock(&fleet->lock);
    struct snapshot *snapshot = fleet->committed;
    fleet->committed = NULL;
    fleet->resumption = fleet->committed_resumption;
    mutex_unlock(&fleet->lock);
    if (snapshot)
        take_snapshot(fleet, snapshot);
}

static void run(void *user) {
    struct fleet *fleet = user;
    for (bool is_last = false; !is_last;) {
        is_last = fleet->stop_by != NEVER;
        take_committed(fleet);
        uint64_t next = fleet->client.plan ? fleet_run_round(fleet, is_last) : NEVER;
        /* A wait for the store may have used up the wake that was meant for one of these. */
        mutex_lock(&fleet->lock);
        bool is_wanted = fleet->committed ||
                         (fleet->client.plan &&
                          (fleet->request ||
                           (fleet->confirmers && fleet->changes_taken != fleet->changes_queued)));
        mutex_unlock(&fleet->lock);
        if (!is_wanted && fleet->stop_by == NEVER)
            loop_turn(&fleet->loop, next);
    }
    if (fleet->client.plan)
        fleet_state_release(fleet);
    store_client_close(&fleet->client);
    fleet->has_finished = true;
}

/* This loop always uses the system's backend, since the server's may be the host's own loop. */
static bool open_loop(struct fleet *fleet) {
    if (fleet->has_loop)
        return true;
    struct io *io = system_random(NULL, fleet->client.instance, sizeof fleet->client.instance)
                        ? system_factory.create(system_factory.user, fleet->context->memory)
                        : NULL;
    fleet->has_loop = io && loop_init(&fleet->loop, io, fleet->context->memory);
    return fleet->has_loop;
}

static void read_gauges(void *source, uint64_t *values) {
    struct fleet *fleet = source;
    for (size_t i = 0; i < COUNT_OF(fleet->gauges); i++)
        values[i] = fleet->gauges[i];
}

static bool prepare(void *state, struct snapshot *snapshot, struct report *report) {
    (void)report;
    struct fleet *fleet = state;
    struct fleet_plan *plan = fleet_plan_of(snapshot);
    if (!plan->options)
        return true;
    if (!open_loop(fleet))
        return false;
    plan->fleet = fleet;
    return snapshot_add_series(snapshot, fleet->context->metrics, SERIES_FLEET,
                               text_of(plan->options->name), TEXT_NONE,
                               (struct sampler){read_gauges, fleet});
}

static void start_thread(struct fleet *fleet) {
    int error = thread_start(&fleet->thread, run, fleet);
    fleet->is_started = !error;
    if (error)
        log_write(fleet->context->log, EDGE_LOG_ERROR,
                  "the fleet can't be joined until a reload, for want of a thread: %s",
                  io_error(error).text);
}

static void commit(void *state, struct snapshot *snapshot) {
    struct fleet *fleet = state;
    if (!fleet->has_loop)
        return;
    mutex_lock(&fleet->lock);
    struct snapshot *untaken = fleet->committed;
    fleet->committed = snapshot_retain(snapshot);
    fleet->committed_resumption = *fleet->context->resumption;
    mutex_unlock(&fleet->lock);
    snapshot_release(untaken);
    if (fleet->is_started)
        fleet_wake(fleet);
    else
        start_thread(fleet);
}

/* The successor gets any lease. Purges and counts go on, for the clients that are still here. */
static void give_way(void *state, bool gives_way) {
    struct fleet *fleet = state;
    fleet->is_giving_way = gives_way;
    if (fleet->is_started)
        fleet_wake(fleet);
}

static bool is_finishing(void *state) {
    struct fleet *fleet = state;
    if (fleet->is_started && fleet->stop_by == NEVER) {
        bool has_changes = fleet->changes_stored != fleet->changes_queued;
        fleet->stop_by = system_now(NULL) + (has_changes ? LONG_FAREWELL : FAREWELL);
        fleet_wake(fleet);
    }
    return fleet->is_started && !fleet->has_finished;
}

static void stop(void *state) {
    struct fleet *fleet = state;
    if (!fleet->context)
        return;
    (void)is_finishing(fleet);
    if (fleet->is_started)
        thread_join(&fleet->thread);
    if (fleet->has_loop)
        loop_release(&fleet->loop);
    snapshot_release(fleet->committed);
    snapshot_release(fleet->snapshot);
    buffer_release(&fleet->new_purges);
    buffer_release(&fleet->new_drains);
    buffer_release(&fleet->scratch);
    condition_destroy(&fleet->answered);
    mutex_destroy(&fleet->listener_lock);
    mutex_destroy(&fleet->lock);
}

const struct module fleet_module = {
    .snapshot_size = sizeof(struct fleet_plan),
    .server_size = sizeof(struct fleet),
    .finish = fleet_compile,
    .start = start,
    .prepare = prepare,
    .commit = commit,
    .give_way = give_way,
    .is_finishing = is_finishing,
    .stop = stop,
    .note_server_change = drains_note_change,
    .confirm_sharing = fleet_confirm_sharing,
};
