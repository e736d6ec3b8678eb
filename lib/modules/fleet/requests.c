/* The calls with which another background thread waits for the fleet's. */
#include "modules/fleet/fleet.h"

#include "io/system.h"

/* This is longer than the store waits for an instance that has died. */
#define LONGEST_WAIT (8 * SECOND)
/* A silent store is given up on before this. */
#define LONGEST_CONFIRMATION (3 * SECOND)
#define WAIT_STEP (20 * MILLISECOND)

static void free_request(const struct fleet *fleet, struct fleet_request *request) {
    if (!request)
        return;
    arena_release(&request->arena);
    memory_free(fleet->context->memory, request);
}

static struct fleet_request *new_request(const struct fleet_caller *caller, struct text data) {
    const struct memory *memory = caller->fleet->context->memory;
    struct fleet_request *request = memory_zalloc(memory, sizeof *request);
    if (!request)
        return NULL;
    arena_init(&request->arena, memory, SIZE_MAX);
    request->answer = FLEET_UNREACHABLE;
    request->name = arena_copy(&request->arena, text_head(caller->name, LONGEST_LEASE_NAME));
    request->data = arena_copy(&request->arena, data.length ? data : TEXT(""));
    if (request->name.data && request->data.data &&
        arena_wipe_on_release(&request->arena, request->data.data, request->data.length))
        return request;
    free_request(caller->fleet, request);
    return NULL;
}

static bool may_wait(const struct fleet_caller *caller, uint64_t since) {
    return !atomic_load(caller->interrupted) && !caller->fleet->has_finished &&
           system_now(NULL) - since < LONGEST_WAIT;
}

/* Returns the request if it was answered. Otherwise it is freed, here or by the fleet's thread. */
static struct fleet_request *await(const struct fleet_caller *caller,
                                   struct fleet_request *request) {
    struct fleet *fleet = caller->fleet;
    uint64_t since = system_now(NULL);
    mutex_lock(&fleet->lock);
    fleet->request = request;
    fleet_wake(fleet);
    while (!request->is_answered && may_wait(caller, since))
        condition_wait_for(&fleet->answered, &fleet->lock, WAIT_STEP);
    bool is_answered = request->is_answered, is_untaken = fleet->request != NULL;
    request->is_abandoned = !is_answered;
    fleet->request = NULL;
    mutex_unlock(&fleet->lock);
    if (is_untaken)
        free_request(fleet, request);
    return is_answered ? request : NULL;
}

bool fleet_confirm_sharing(const struct snapshot *snapshot, bool may_block) {
    struct fleet *fleet = fleet_of(snapshot);
    if (!fleet || !may_block)
        return !fleet || !fleet->is_cut_off;
    uint64_t wanted = fleet->changes_queued, since = system_now(NULL);
    fleet->confirmers++;
    fleet_wake(fleet);
    mutex_lock(&fleet->lock);
    while (fleet->changes_stored < wanted && system_now(NULL) - since < LONGEST_CONFIRMATION &&
           !fleet->is_cut_off)
        condition_wait_for(&fleet->answered, &fleet->lock, WAIT_STEP);
    mutex_unlock(&fleet->lock);
    fleet->confirmers--;
    return fleet->changes_stored >= wanted;
}

struct fleet_request *requests_take(struct fleet *fleet, uint64_t *rest) {
    mutex_lock(&fleet->lock);
    struct fleet_request *request = fleet->request;
    fleet->request = NULL;
    if (fleet->must_end_lease)
        *rest = fleet->lease_rest;
    fleet->must_end_lease = false;
    mutex_unlock(&fleet->lock);
    return request;
}

void requests_finish(struct fleet *fleet, struct fleet_request *request) {
    mutex_lock(&fleet->lock);
    bool is_abandoned = request->is_abandoned;
    request->is_answered = true;
    condition_wake_all(&fleet->answered);
    mutex_unlock(&fleet->lock);
    if (is_abandoned)
        free_request(fleet, request);
}

enum fleet_answer fleet_take_lease(const struct fleet_caller *caller) {
    struct fleet_request *request = new_request(caller, TEXT_NONE);
    if (!request)
        return FLEET_UNREACHABLE;
    request->kind = REQUEST_LEASE;
    if (!(request = await(caller, request))) {
        /* It may yet be granted. */
        fleet_end_lease(caller, 0);
        return FLEET_UNREACHABLE;
    }
    enum fleet_answer answer = request->answer;
    free_request(caller->fleet, request);
    return answer;
}

void fleet_post_notice(const struct fleet_caller *caller, struct text notice) {
    struct fleet *fleet = caller->fleet;
    struct fleet_request *request = new_request(caller, notice);
    if (!request)
        return;
    request->kind = REQUEST_NOTICE;
    request = await(caller, request);
    uint64_t since = system_now(NULL);
    while (request && request->answer == FLEET_GRANTED && fleet->all_current_at <= request->time &&
           may_wait(caller, since))
        thread_sleep(WAIT_STEP);
    free_request(fleet, request);
}

void fleet_end_lease(const struct fleet_caller *caller, uint64_t rest) {
    struct fleet *fleet = caller->fleet;
    mutex_lock(&fleet->lock);
    fleet->lease_rest = fleet->must_end_lease ? MAX(fleet->lease_rest, rest) : rest;
    fleet->must_end_lease = true;
    mutex_unlock(&fleet->lock);
    fleet_wake(fleet);
}

struct text fleet_swap_secret(const struct fleet_caller *caller, struct text own, uint64_t expiry,
                              struct arena *arena) {
    struct fleet_request *request = new_request(caller, own);
    if (!request)
        return TEXT_NONE;
    request->kind = REQUEST_SECRET;
    request->time = expiry;
    request = await(caller, request);
    struct text copy =
        request && request->result.length ? arena_copy(arena, request->result) : TEXT_NONE;
    free_request(caller->fleet, request);
    return copy.data && arena_wipe_on_release(arena, copy.data, copy.length) ? copy : TEXT_NONE;
}

void fleet_listen(struct fleet *fleet, struct fleet_listener *listener) {
    mutex_lock(&fleet->listener_lock);
    fleet->listener = listener;
    mutex_unlock(&fleet->listener_lock);
    fleet->must_tell_notices = true;
}
