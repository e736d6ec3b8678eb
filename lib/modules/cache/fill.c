/* A fill's life: starting its subrequest, taking in the body, and ending. */
#include "modules/cache/fill.h"

#include "exchange/respond.h"
#include "modules/cache/rules/validation.h"
#include "modules/request_body/exported.h"
#include "pipeline/phases.h"

#include <stdatomic.h>

enum {
    PULLS_PER_TURN = 8
};

static struct fill *fill_of(struct detached_subrequest *subrequest) {
    return CONTAINER_OF(subrequest, struct fill, subrequest);
}

void fill_discard(struct fill *fill) {
    const struct memory *memory = fill->services->loop->memory;
    object_release(fill->object);
    object_release(fill->claim.stale);
    block_release(&fill->lease->block);
    memory_free(memory, fill);
}

void fill_settle(struct fill *fill) {
    if (fill->stage != FILL_IS_OVER)
        return;
    if (fill->client)
        detached_subrequest_reattach(&fill->subrequest);
    else
        detached_subrequest_end(&fill->subrequest);
    if (fill->file.is_busy)
        return;
    store_withdraw(fill->store, &fill->claim, fill->services->loop);
    if (!fill->client)
        fill_discard(fill);
}

/* The subrequest itself stays while the client's response points into it. */
static void end(struct fill *fill) {
    struct exchange *subrequest = fill->subrequest.exchange;
    struct producer *producer = subrequest ? subrequest->producer : NULL;
    if (producer && producer->cancel && !subrequest->outcome.is_complete) {
        exchange_drain_response(subrequest);
        subrequest->producer = NULL;
        producer->cancel(producer);
    }
    if (fill->client && fill->tells_of_attempts && subrequest)
        relay_attempts(&fill->relay);
    waiter_release(&fill->waiter);
    fill->stage = FILL_IS_OVER;
    fill_settle(fill);
}

void fill_stop_storing(struct fill *fill) {
    store_charge(fill->store, fill->object->content);
    store_withdraw(fill->store, &fill->claim, fill->services->loop);
    fill->stage = FILL_FEEDS_READERS;
    fill->file.must_discard = true;
    fill_file_advance(fill);
}

static void end_body(struct fill *fill, bool is_whole) {
    struct content *content = fill->object->content;
    bool has_disk = store_has_disk(fill->store);
    content_end(content, is_whole, fill->services->loop);
    bool is_stored = fill->stage == FILL_STORES && content->state == CONTENT_WHOLE;
    if (is_stored && (!has_disk || content->length <= LARGEST_RESIDENT_BODY))
        atomic_store(&content->is_settled, true);
    store_charge(fill->store, content);
    fill->claim.now = wall_milliseconds(fill->subrequest.exchange);
    if (is_stored && store_publish(fill->store, &fill->claim))
        fill->file.must_finish = has_disk;
    else
        fill_stop_storing(fill);
    fill_file_advance(fill);
    end(fill);
}

static bool append(struct fill *fill, struct text bytes) {
    struct content *content = fill->object->content;
    uint64_t length = content->length + bytes.length;
    atomic_store(&fill->claim.advanced_at, fill->services->loop->now);
    if (fill->stage == FILL_STORES && length > fill->reserved_body) {
        fill->reserved_body = length;
        if (!store_reserve(fill->store, &fill->claim, object_overhead(fill->object), length))
            fill_stop_storing(fill);
    }
    return content_append(content, bytes, fill->services->loop);
}

/* The task is scheduled again when the file or a reader has taken some. */
static bool has_room(struct fill *fill) {
    struct content *content = fill->object->content;
    if (fill->stage == FILL_FEEDS_READERS)
        content_drop_passed(content, !fill->file.is_busy, fill->services->loop);
    else
        fill_file_advance(fill);
    return content_bytes_in_memory(content) < FILL_WINDOW ||
           (fill->stage == FILL_STORES && !store_has_disk(fill->store));
}

static void take_body(struct fill *fill) {
    struct exchange *subrequest = fill->subrequest.exchange;
    enum body_status status = BODY_MORE;
    advance_producer(subrequest);
    for (int pulls = 0; status == BODY_MORE; pulls++) {
        if (fill->stage == FILL_FEEDS_READERS && !content_has_followers(fill->object->content))
            status = BODY_FAILED;
        else if (pulls == PULLS_PER_TURN)
            loop_defer(fill->services->loop, &fill->subrequest.task);
        if (status == BODY_FAILED || pulls == PULLS_PER_TURN || !has_room(fill))
            break;
        struct slice slice;
        status = subrequest_pull(subrequest, (struct demand){.limit = PAGE_BYTES}, &slice);
        if (slice.length && !append(fill, slice_text(&slice)))
            status = BODY_FAILED;
        slice_release(&slice);
    }
    if (status == BODY_LAST || status == BODY_FAILED)
        end_body(fill, status == BODY_LAST);
    else if (fill->client && fill->tells_of_attempts)
        relay_attempts(&fill->relay);
}

/* The handler is called directly, since a new location that it chose would meet no guards here. */
static enum step run_handler(struct exchange *subrequest) {
    const struct scope *scope = subrequest->scope;
    const struct action *action = &(scope->handler ? scope->handler : scope->fallback)->action;
    return action->run(subrequest, action->data);
}

static void await_head(struct fill *fill) {
    struct exchange *subrequest = fill->subrequest.exchange;
    enum step step = run_handler(subrequest);
    bool is_declined = fill->serves_files && !subrequest->kept_body;
    if (fill->client)
        relay_attempts(&fill->relay);
    if (step == STEP_WAIT)
        return;
    subrequest->phase = PHASE_RESPONDING;
    atomic_store(&fill->claim.advanced_at, fill->services->loop->now);
    if (step == STEP_RESPOND && !is_declined)
        fill_take_head(fill);
    else
        fill->outcome = step == STEP_ABORT ? FILL_ABORTED : FILL_DECLINED;
    if (fill->client) {
        fill->client->exchange->outcome.unsent_status = subrequest->outcome.unsent_status;
        loop_schedule(fill->services->loop, fill->client->exchange->task);
    }
    if (fill->outcome == FILL_STORED) {
        fill->stage = FILL_STORES;
        content_set_filler(fill->object->content, &fill->waiter);
        take_body(fill);
        return;
    }
    store_withdraw(fill->store, &fill->claim, fill->services->loop);
    if (fill->outcome != FILL_UNSTORED || !fill->client) {
        end(fill);
        return;
    }
    fill->stage = FILL_IS_HANDED_OVER;
    detached_subrequest_reattach(&fill->subrequest);
}

static void run(struct detached_subrequest *subrequest) {
    struct fill *fill = fill_of(subrequest);
    if (fill->stage == FILL_AWAITS_HEAD)
        await_head(fill);
    else if (fill->stage == FILL_IS_HANDED_OVER)
        loop_schedule(fill->services->loop, fill->client->exchange->task);
    else if (fill->stage != FILL_IS_OVER)
        take_body(fill);
}

/* A client that is still there is a subrequest of another that is being cancelled. */
static void cancel(struct detached_subrequest *subrequest) {
    struct fill *fill = fill_of(subrequest);
    if (fill->client)
        fill->client->fill = NULL;
    fill->client = NULL;
    if (fill->stage == FILL_STORES || fill->stage == FILL_FEEDS_READERS)
        end_body(fill, false);
    else
        end(fill);
}

static bool is_awaited(struct detached_subrequest *subrequest) {
    const struct fill *fill = fill_of(subrequest);
    return (fill->stage == FILL_STORES || fill->stage == FILL_FEEDS_READERS) &&
           content_has_followers(fill->object->content);
}

static void inform_client(struct exchange *subrequest, const struct response *interim) {
    const struct fill *fill =
        fill_of(CONTAINER_OF(subrequest->task, struct detached_subrequest, task));
    struct exchange *client = fill->client ? fill->client->exchange : NULL;
    if (client && client->inform)
        client->inform(client, interim);
}

struct fill *fill_new(struct cache_request *request, const struct fill_plan *plan) {
    const struct session *session = &request->exchange->session;
    struct fill *fill = memory_zalloc(session->services->loop->memory, sizeof *fill);
    if (!fill)
        return NULL;
    fill->subrequest = (struct detached_subrequest){run, cancel, is_awaited, .exchange = NULL};
    fill->services = session->services;
    fill->lease = session->lease;
    block_retain(&fill->lease->block);
    fill->store = request->store;
    fill->caching = request->caching;
    fill->plan = *plan;
    fill->serves_files = request->location->serves_files;
    fill->is_slice = request->slice_range.data != NULL;
    fill->needs_connection = fill_needs_connection(request);
    fill->file.draft.file = IO_NO_DESCRIPTOR;
    fill->claim.stale = request->object ? object_retain(request->object) : NULL;
    /* A response to credentials is seldom for anyone else, so nobody is kept waiting for one. */
    fill->claim.is_shared = plan->may_share && plan->may_store && !plan->is_head &&
                            (!request->query.has_credentials || request->object ||
                             request->caching->rules.keys_by_credentials);
    waiter_init(&fill->waiter, session->services->loop, &fill->subrequest.task);
    return fill;
}

static bool copy_texts(struct fill *fill, const struct cache_request *request) {
    struct exchange *subrequest = fill->subrequest.exchange;
    struct arena *arena = &subrequest->arena;
    if (!query_copy(&fill->query, &request->query, arena))
        return false;
    fill->query.request = &subrequest->request.fields;
    fill->url = arena_copy(arena, request->url);
    if (request->posted.data) {
        struct text posted = arena_copy(arena, request->posted);
        if (!posted.data || !(subrequest->request_body = text_body_new(arena, posted, NULL)))
            return false;
#if HAS_MODULE_REQUEST_BODY
        if (!request_body_set(subrequest, posted))
            return false;
#endif
    }
    if (fill->is_slice) {
        struct cache_request *state = cache_request_new(subrequest);
        if (!state || !(state->slice_range = arena_copy(arena, request->slice_range)).data)
            return false;
    }
    return fill->url.data != NULL;
}

static bool begin_subrequest(struct fill *fill, struct cache_request *request) {
    struct field added[3];
    struct fields fields = {added, 0, COUNT_OF(added)};
    if (request->object && fill->caching->rules.revalidates && !fill->plan.is_head &&
        !request->posted.data && request->object->record.status / 100 == 2)
        fields.count = validation_conditions(&request->object->record.fields, added);
    fill->is_conditional = fields.count > 0;
    if (fill->is_slice)
        added[fields.count++] = (struct field){TEXT("Range"), request->slice_range, FIELD_RANGE};
    struct subrequest_options options = {
        .method = request->posted.data ? TEXT("POST")
                  : fill->plan.is_head ? TEXT("HEAD")
                                       : TEXT("GET"),
        .fields = &fields,
        .body = request->posted.data ? request->exchange->request_body : NULL,
        .body_length = request->posted.length,
    };
    return detached_subrequest_begin(&fill->subrequest, request->exchange, &options) &&
           copy_texts(fill, request);
}

bool fill_start(struct fill *fill, struct cache_request *request) {
    if (!begin_subrequest(fill, request)) {
        end(fill);
        return false;
    }
    struct exchange *subrequest = fill->subrequest.exchange;
    subrequest->phase = PHASE_HANDLER;
    subrequest->inform = inform_client;
    fill->requested_at = wall_milliseconds(subrequest);
    if (!fill->plan.is_background) {
        request->fill = fill;
        fill->client = request;
        fill->tells_of_attempts = true;
        relay_init(&fill->relay, request->exchange, subrequest);
    }
    run(&fill->subrequest);
    return true;
}

/* Before its head has come, a fill goes on only if it may store something. */
void fill_leave(struct cache_request *request) {
    struct fill *fill = request->fill;
    if (!fill)
        return;
    request->fill = NULL;
    fill->client = NULL;
    bool is_useless = fill->stage == FILL_AWAITS_HEAD &&
                      (!fill->plan.may_store || store_was_unstorable(fill->store, &fill->query));
    if (is_useless || fill->stage == FILL_IS_HANDED_OVER)
        end(fill);
    else
        fill_settle(fill);
}
