/*
 * Which upstream servers are drained. The store has the latest change of each, and every instance
 * has a copy of them all. A record is a byte that is 1 if it is new, a byte that is 1 if the server
 * is drained, a time, and the server: its address, a space and its upstream's identity.
 */
#include "modules/fleet/fleet.h"

#include "io/system.h"
#include "upstream/overrides.h"

enum {
    LENGTH_SIZE = 2,
    LONGEST_SERVER = 1024
};

struct drain {
    uint64_t is_new, is_drained, time;
    struct text server;
};

static void write_drain(const struct drain *drain, struct buffer *out) {
    buffer_append_integer(out, 1, drain->is_new);
    buffer_append_integer(out, 1, drain->is_drained);
    buffer_append_integer(out, sizeof drain->time, drain->time);
    fleet_append_vector(out, LENGTH_SIZE, drain->server);
}

static bool take_drain(struct cursor *cursor, struct drain *drain) {
    return cursor_integer(cursor, 1, &drain->is_new) &&
           cursor_integer(cursor, 1, &drain->is_drained) &&
           cursor_integer(cursor, sizeof drain->time, &drain->time) &&
           cursor_vector(cursor, LENGTH_SIZE, &drain->server);
}

static bool queue_drain(struct fleet *fleet, const struct drain *drain) {
    struct buffer *queue = &fleet->new_drains;
    mutex_lock(&fleet->lock);
    size_t length = queue->length;
    write_drain(drain, queue);
    bool is_queued = !queue->failed;
    queue->length = is_queued ? queue->length : length;
    queue->failed = false;
    fleet->changes_queued++;
    mutex_unlock(&fleet->lock);
    return is_queued;
}

/* A server that joins may be one that the fleet has drained. */
void drains_note_change(const struct snapshot *snapshot, const struct upstream *upstream,
                        const struct address *address, enum server_change change) {
    struct fleet *fleet = fleet_of(snapshot);
    if (!fleet)
        return;
    char storage[LONGEST_SERVER];
    struct buffer server = buffer_over(storage, sizeof storage);
    endpoint_write(&(struct endpoint){*address, NULL}, &server);
    buffer_append_byte(&server, ' ');
    buffer_append(&server, upstream->identity);
    struct drain drain = {true, change == SERVER_CHANGE_DRAIN, system_now(NULL),
                          buffer_text(&server)};
    if (change != SERVER_CHANGE_JOIN && (server.failed || !queue_drain(fleet, &drain)))
        log_write(fleet->context->log, EDGE_LOG_ERROR,
                  "there is no room to tell the fleet of a change to the upstream \"%.*s\"",
                  TEXT_ARGUMENTS(upstream->name));
    fleet->must_apply_drains = true;
    fleet_wake(fleet);
}

void drains_take_new(struct fleet *fleet) {
    struct buffer *unsent = &fleet->state.unsent_drains;
    mutex_lock(&fleet->lock);
    buffer_append(unsent, buffer_text(&fleet->new_drains));
    if (!unsent->failed)
        buffer_clear(&fleet->new_drains);
    mutex_unlock(&fleet->lock);
    unsent->failed = false;
}

size_t drains_log_unsent(const struct fleet *fleet) {
    struct cursor cursor = cursor_of(buffer_text(&fleet->state.unsent_drains));
    size_t count = 0;
    for (struct drain drain; take_drain(&cursor, &drain);)
        if (++count <= MOST_LOGGED_CHANGES)
            log_write(fleet->context->log, EDGE_LOG_ERROR,
                      "the fleet \"%s\" did not get the %s of the server %.*s", fleet->state.name,
                      drain.is_drained ? "drain" : "enabling", TEXT_ARGUMENTS(drain.server));
    return count;
}

bool drains_exchange(struct fleet *fleet) {
    struct fleet_state *state = &fleet->state;
    struct buffer *input = fleet_new_input(fleet);
    struct cursor cursor = cursor_of(buffer_text(&state->unsent_drains));
    uint64_t now = system_now(NULL);
    /* Only a store that may have lost them is sent the old records. */
    if (state->known_drains == NEVER || state->stored_drains < state->known_drains)
        buffer_append(input, buffer_text(&state->drains));
    for (struct drain drain; take_drain(&cursor, &drain);) {
        drain.time = (now - MIN(now, drain.time)) / MICROSECOND;
        write_drain(&drain, input);
    }
    struct script_call call = {SCRIPT_DRAINS, {{.kind = "log"}, {.kind = "drains"}}, input};
    uint64_t version;
    if (!store_client_run(&fleet->client, &call, &cursor))
        return false;
    if (!cursor_integer(&cursor, sizeof version, &version))
        return store_client_refuse_reply(&fleet->client);
    if (!fleet_keep(fleet, &state->drains, cursor.rest))
        return false;
    state->known_drains = state->stored_drains = version;
    buffer_clear(&state->unsent_drains);
    fleet->must_apply_drains = true;
    return true;
}

static void apply(const struct fleet *fleet, const struct drain *drain) {
    struct text identity = drain->server;
    struct text written = text_split(&identity, ' ');
    struct address address;
    if (!address_parse(written, &address))
        return;
    VECTOR_FOR_EACH (struct upstream *const, upstream, &fleet->snapshot->upstreams)
        if ((*upstream)->source && text_equal((*upstream)->identity, identity) &&
            server_overrides_set_drained(fleet->context->overrides, *upstream, &address,
                                         drain->is_drained))
            log_write(fleet->context->log, EDGE_LOG_INFO,
                      "the fleet has %s the server %.*s of the upstream \"%.*s\"",
                      drain->is_drained ? "drained" : "enabled", TEXT_ARGUMENTS(written),
                      TEXT_ARGUMENTS((*upstream)->name));
}

/* While a change of ours is on its way to the store, the store's records would undo it. */
void drains_apply(struct fleet *fleet) {
    if (!fleet->must_apply_drains)
        return;
    drains_take_new(fleet);
    if (fleet->state.unsent_drains.length)
        return;
    fleet->must_apply_drains = false;
    struct cursor cursor = cursor_of(buffer_text(&fleet->state.drains));
    for (struct drain drain; take_drain(&cursor, &drain);)
        apply(fleet, &drain);
}
