/* The store's side of leases, their notices, and secrets. */
#include "modules/fleet/fleet.h"

#define LEASE_SPAN (10 * SECOND)
#define RENEWAL_INTERVAL SECOND
/*
 * A store that is younger than this grants no new lease. It may have just lost its data, and every
 * instance needs the time to reconnect, and to put back its leases and secrets.
 */
#define SETTLING_TIME (2 * SECOND)

enum {
    NAME_LENGTH_SIZE = 2,
    NOTICE_LENGTH_SIZE = 4,
    LONGEST_LABEL = 2 * FINGERPRINT_SIZE + LONGEST_LEASE_NAME + 16,
    /* A notice's first byte. */
    NOTICE_IS_PLAIN = 0,
    NOTICE_IS_SEALED = 1
};

static bool take_notice(struct cursor *cursor, struct text *name, struct text *notice) {
    return cursor_vector(cursor, NAME_LENGTH_SIZE, name) &&
           cursor_vector(cursor, NOTICE_LENGTH_SIZE, notice);
}

struct text fleet_find_notice(struct text notices, struct text name) {
    struct cursor cursor = cursor_of(notices);
    for (struct text each, notice; take_notice(&cursor, &each, &notice);)
        if (text_equal(each, text_head(name, LONGEST_LEASE_NAME)))
            return notice;
    return TEXT("");
}

static struct text notice_label(struct text name, char storage[LONGEST_LABEL]) {
    struct buffer label = buffer_over(storage, LONGEST_LABEL);
    buffer_append(&label, TEXT("notice:"));
    buffer_append(&label, text_head(name, LONGEST_LEASE_NAME));
    return buffer_text(&label);
}

/* With a secret, only notices under it count, so whoever can write to the store can't post one. */
static void open_notice(const struct fleet *fleet, struct text name, struct text stored,
                        struct buffer *out) {
    const struct sealing *sealing = fleet->client.plan->sealing;
    struct cursor cursor = cursor_of(stored);
    size_t start = out->length, overhead = sealing ? SEALING_OVERHEAD : 0;
    char storage[LONGEST_LABEL];
    if (!cursor_accept(&cursor, sealing ? NOTICE_IS_SEALED : NOTICE_IS_PLAIN) ||
        cursor.rest.length < overhead)
        return;
    fleet_append_vector(out, NAME_LENGTH_SIZE, name);
    buffer_append_integer(out, NOTICE_LENGTH_SIZE, cursor.rest.length - overhead);
    if (!sealing)
        buffer_append(out, cursor.rest);
    else if (!sealing_open(sealing, fleet->context->memory, notice_label(name, storage),
                           cursor.rest, out))
        out->length = start;
}

static void tell_notices(struct fleet *fleet) {
    if (!atomic_exchange(&fleet->must_tell_notices, false))
        return;
    struct buffer *opened = fleet_new_input(fleet);
    struct cursor cursor = cursor_of(buffer_text(&fleet->state.notices));
    for (struct text name, stored; take_notice(&cursor, &name, &stored);)
        open_notice(fleet, name, stored, opened);
    mutex_lock(&fleet->listener_lock);
    if (opened->failed)
        fleet->must_tell_notices = true;
    else if (fleet->listener)
        fleet->listener->take_notices(fleet->listener, buffer_text(opened));
    mutex_unlock(&fleet->listener_lock);
}

struct lease_call {
    struct text name; /* Empty if only the notices are wanted. */
    uint64_t span;
    struct text notice;

    uint64_t time, is_granted;
};

static bool call_leases(struct fleet *fleet, struct lease_call *lease) {
    struct fleet_state *state = &fleet->state;
    struct buffer *input = fleet_new_input(fleet);
    fleet_append_vector(input, NAME_LENGTH_SIZE, lease->name);
    buffer_append_integer(input, sizeof lease->span, lease->span / MICROSECOND);
    fleet_append_vector(input, NOTICE_LENGTH_SIZE, lease->notice);
    struct script_call call = {SCRIPT_LEASES, {{.kind = "log"}, {.kind = "leases"}}, input};
    struct cursor reply;
    uint64_t version;
    if (!store_client_run(&fleet->client, &call, &reply))
        return false;
    if (!cursor_integer(&reply, sizeof lease->time, &lease->time) ||
        !cursor_integer(&reply, sizeof version, &version) ||
        !cursor_integer(&reply, sizeof lease->is_granted, &lease->is_granted))
        return store_client_refuse_reply(&fleet->client);
    if (!text_equal(reply.rest, buffer_text(&state->notices)))
        fleet->must_tell_notices = true;
    if (!fleet_keep(fleet, &state->notices, reply.rest))
        return false;
    state->known_notices = state->stored_notices = version;
    return true;
}

static struct text name_of(const struct held_lease *lease) {
    return (struct text){lease->name, lease->name_length};
}

static bool renew(struct fleet *fleet, struct lease_call *call) {
    struct held_lease *lease = &fleet->state.lease;
    *call = (struct lease_call){
        .name = name_of(lease), .span = LEASE_SPAN, .notice = buffer_text(&lease->notice)};
    lease->renew_at = fleet->loop.now + RENEWAL_INTERVAL;
    return call_leases(fleet, call);
}

/* If the store can't be told, the lease runs out by itself. */
static bool end_lease(struct fleet *fleet, uint64_t rest) {
    struct held_lease *lease = &fleet->state.lease;
    struct lease_call call = {.name = name_of(lease), .span = rest};
    lease->name_length = 0;
    buffer_clear(&lease->notice);
    return !call.name.length || !fleet->state.is_connected || call_leases(fleet, &call);
}

static bool answer_lease(struct fleet *fleet, struct fleet_request *request) {
    struct fleet_state *state = &fleet->state;
    struct held_lease *lease = &state->lease;
    struct lease_call call;
    if (fleet->is_giving_way ||
        state->store_time - state->purges.born < SETTLING_TIME / MICROSECOND) {
        request->answer = FLEET_REFUSED;
        return true;
    }
    memcpy(lease->name, request->name.data, request->name.length);
    lease->name_length = request->name.length;
    bool succeeded = renew(fleet, &call);
    if (succeeded)
        request->answer = call.is_granted ? FLEET_GRANTED : FLEET_REFUSED;
    if (request->answer != FLEET_GRANTED)
        lease->name_length = 0;
    return succeeded;
}

/* Without a connection the notice is kept, and goes with the next renewal. */
static bool answer_notice(struct fleet *fleet, struct fleet_request *request) {
    const struct sealing *sealing = fleet->client.plan->sealing;
    struct held_lease *lease = &fleet->state.lease;
    struct lease_call call;
    char storage[LONGEST_LABEL];
    if (!text_equal(name_of(lease), request->name))
        return true;
    buffer_clear(&lease->notice);
    buffer_append_byte(&lease->notice, sealing ? NOTICE_IS_SEALED : NOTICE_IS_PLAIN);
    if (!sealing)
        buffer_append(&lease->notice, request->data);
    if (lease->notice.failed || (sealing && !sealing_seal(sealing, fleet->context->memory,
                                                          notice_label(request->name, storage),
                                                          request->data, &lease->notice))) {
        buffer_clear(&lease->notice);
        return true;
    }
    if (!fleet->state.is_connected)
        return true;
    if (!renew(fleet, &call))
        return false;
    request->answer = call.is_granted ? FLEET_GRANTED : FLEET_REFUSED;
    request->time = call.time;
    return true;
}

static void open_secret(const struct fleet *fleet, struct text label, struct text box,
                        struct fleet_request *request) {
    char *room = box.length && box.length <= LARGEST_FLEET_SECRET
                     ? arena_alloc(&request->arena, box.length)
                     : NULL;
    struct buffer plain = buffer_over(room, box.length);
    if (room && arena_wipe_on_release(&request->arena, room, box.length) &&
        sealing_open(fleet->client.plan->sealing, fleet->context->memory, label, box, &plain))
        request->result = buffer_text(&plain);
}

/* The key has the secret's fingerprint, so instances with different secrets don't compete. */
static bool answer_secret(struct fleet *fleet, struct fleet_request *request) {
    const struct sealing *sealing = fleet->client.plan->sealing;
    if (!sealing)
        return true;
    char storage[LONGEST_LABEL];
    struct buffer label = buffer_over(storage, sizeof storage);
    buffer_append(&label, TEXT("secret:"));
    buffer_append_hex(&label, text_of_bytes(sealing->fingerprint, FINGERPRINT_SIZE));
    buffer_append_byte(&label, ':');
    buffer_append(&label, request->name);
    struct buffer *input = fleet_new_input(fleet);
    if (request->data.length) {
        buffer_append_integer(input, sizeof request->time, request->time);
        if (!sealing_seal(sealing, fleet->context->memory, buffer_text(&label), request->data,
                          input))
            input->failed = true;
    }
    struct script_call call = {SCRIPT_SECRET, {{"", buffer_text(&label)}}, input};
    struct cursor reply;
    if (!store_client_run(&fleet->client, &call, &reply))
        return false;
    open_secret(fleet, buffer_text(&label), text_skip(reply.rest, sizeof request->time), request);
    return true;
}

static bool answer(struct fleet *fleet, struct fleet_request *request) {
    if (request->kind == REQUEST_NOTICE)
        return answer_notice(fleet, request);
    if (!fleet->state.is_connected)
        return true;
    return request->kind == REQUEST_LEASE ? answer_lease(fleet, request)
                                          : answer_secret(fleet, request);
}

static bool refresh(struct fleet *fleet) {
    const struct fleet_state *state = &fleet->state;
    struct lease_call call = {0};
    if (!state->is_connected)
        return true;
    if (state->lease.name_length && fleet->loop.now >= state->lease.renew_at)
        return renew(fleet, &call);
    return state->known_notices == state->stored_notices || call_leases(fleet, &call);
}

bool leases_tend(struct fleet *fleet) {
    uint64_t rest = fleet->is_giving_way || fleet->stop_by != NEVER ? 0 : NEVER;
    struct fleet_request *request = requests_take(fleet, &rest);
    bool succeeded = (rest == NEVER || end_lease(fleet, rest)) &&
                     (!request || answer(fleet, request)) && refresh(fleet);
    if (request)
        requests_finish(fleet, request);
    tell_notices(fleet);
    return succeeded;
}
