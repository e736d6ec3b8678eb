/* Looking a request up, and then serving it, waiting for another's response, or fetching one. */
#include "modules/cache/request.h"

#include "exchange/respond.h"
#include "modules/cache/fill.h"
#include "modules/cache/store/disk.h"

/* Each further lookup in a row means that another thread has just changed the entry. */
enum {
    MOST_LOOKUPS = 8
};

/* Beyond this, asking the upstream for the client's range costs less than reading up to it. */
#define LARGEST_SKIPPED_BODY (1 * MIB)
/* A fill that has had no byte for this long, or for the lock's age if that is more, isn't joined.
 */
#define LEAST_PATIENCE SECOND

static enum step look_up(struct cache_request *self);
static enum step consider(struct cache_request *self, struct finding finding);

void lookup_stop_waiting(struct cache_request *self) {
    if (self->has_waiter)
        store_stop_waiting(self->store, &self->waiter);
    if (self->timer.expire)
        timer_cancel(&exchange_loop(self->exchange)->timers, &self->timer);
    self->has_waiter = false;
}

static enum step serve_as(struct cache_request *self, enum cache_status status, bool is_followed) {
    self->report.status = status;
    return serve_object(self, is_followed);
}

/* What a 304 has for this client alone, such as a cookie, is not in the stored response. */
static enum step serve_revalidated(struct cache_request *self) {
    enum step step = serve_as(self, STATUS_REVALIDATED, false);
    const struct fields *own = &self->fill->subrequest.exchange->response.fields;
    VECTOR_FOR_EACH (const struct field, field, own)
        if (text_equal_caseless(field->name, TEXT("Set-Cookie")) &&
            !respond_field(self->exchange, field->id, field->name, field->value))
            return STEP_ABORT;
    return step;
}

static bool is_slice(const struct cache_request *self) {
    return self->slice_range.data != NULL;
}

static bool asks_for_range(const struct cache_request *self) {
    return !is_slice(self) && fields_count(&self->exchange->request.fields, FIELD_RANGE);
}

static enum step pass_after_all(struct cache_request *self) {
    fill_leave(self);
    return cache_pass(self, self->report.status, self->report.forwarded);
}

/* The fill left out the client's conditions and ranges, so they are answered here. */
static enum step relay_unstored(struct cache_request *self) {
    struct exchange *exchange = self->exchange;
    const struct exchange *subrequest = self->fill->subrequest.exchange;
    bool is_redirected = subrequest->upstream && subrequest->upstream->redirect.length;
    if (asks_for_range(self) && subrequest->response.status == 200 && !is_redirected &&
        subrequest->response.body_length > LARGEST_SKIPPED_BODY) {
        exchange->outcome.attempts.count = self->fill->relay.earlier_attempts;
        return pass_after_all(self);
    }
    enum step step = relay_response(&self->fill->relay);
    if (step != STEP_RESPOND)
        return step;
    /* A response that must be revalidated gets 504 when that can't be done (RFC 9111, 5.2.2.2). */
    if (exchange->is_built_in_page && exchange->response.status == 502 && self->object &&
        self->object->record.freshness.forbids_stale && !self->object->record.is_own_page)
        return respond_error(exchange, 504);
    return is_slice(self) || is_redirected ? step : answer_conditions(exchange, NULL);
}

static enum step await_fill(struct cache_request *self) {
    struct fill *fill = self->fill;
    self->report.forwarded_status = fill->status;
    switch (fill->outcome) {
    case FILL_PENDING:
        return STEP_WAIT;
    case FILL_STORED:
        self->report.is_stored = true;
        if (self->object->record.is_own_page)
            return serve_own_page(self);
        return relay_head(&fill->relay) ? serve_content(self) : respond_error(self->exchange, 503);
    case FILL_REFRESHED:
        return serve_revalidated(self);
    case FILL_USE_STALE:
        return serve_as(self, STATUS_STALE, false);
    case FILL_UNSTORED:
        return relay_unstored(self);
    case FILL_DECLINED:
        fill_leave(self);
        return cache_pass(self, STATUS_NONE, NULL);
    case FILL_RETRY:
        self->exchange->outcome.attempts.count = fill->relay.earlier_attempts;
        fill_leave(self);
        return look_up(self);
    default:
        return STEP_ABORT;
    }
}

static void end_wait(struct timer *timer) {
    struct cache_request *self = CONTAINER_OF(timer, struct cache_request, timer);
    loop_schedule(exchange_loop(self->exchange), self->exchange->task);
}

/* A request that is woken by its fill, and finds nothing, is not to wait for the next one. */
static enum step resume_waiting(struct cache_request *self) {
    self->has_waited_in_vain = !store_is_waiting(self->store, &self->waiter);
    self->lookups = 0;
    return look_up(self);
}

static enum step wait_for_fill(struct cache_request *self, uint64_t until) {
    struct loop *loop = exchange_loop(self->exchange);
    if (!self->lock_deadline)
        self->lock_deadline = loop_after_ms(loop, self->caching->options->lock_timeout_ms);
    self->has_waiter = true;
    self->waited_variant = self->query.id.variant;
    self->timer.expire = end_wait;
    timer_set(&loop->timers, &self->timer, MIN(until, self->lock_deadline));
    self->resume = resume_waiting;
    return STEP_WAIT;
}

static struct sharing sharing_for(struct cache_request *self, const struct fill_plan *plan) {
    const edge_caching_options *options = self->caching->options;
    uint64_t now = exchange_loop(self->exchange)->now;
    uint64_t patience = (uint64_t)MAX(options->lock_age_ms, 0) * MILLISECOND;
    bool locks = self->caching->options->lock == EDGE_ON && plan->may_share && plan->may_store;
    bool waits = locks && options->lock_timeout_ms > 0 &&
                 (self->object || !store_was_unstorable(self->store, &self->query));
    return (struct sharing){
        .follower = plan->may_share ? &self->reader.follower : NULL,
        .follows_since = now - MIN(now, MAX(locks ? patience : 0, LEAST_PATIENCE)),
        .waiter = waits ? &self->waiter : NULL,
        .waited_variant = self->waited_variant,
        .has_waited = self->has_waited_in_vain,
        .checks_generation = plan->may_share && self->lookups < MOST_LOOKUPS,
        .yields = plan->may_send_stale,
        .now = now,
        .patience = patience,
    };
}

static enum step serve_stale(struct cache_request *self, enum cache_status status) {
    self->report.forwarded = NULL;
    return serve_as(self, status, false);
}

static enum step start_fill(struct cache_request *self, struct fill *fill) {
    bool is_background = fill->plan.is_background;
    bool has_started = fill_start(fill, self);
    if (is_background)
        return serve_stale(self, STATUS_STALE);
    if (!has_started)
        return pass_after_all(self);
    self->resume = await_fill;
    return await_fill(self);
}

/* A range far ahead of a fill that has run for long would be a long wait, so it goes upstream. */
static enum step join(struct cache_request *self, const struct claiming *claiming) {
    struct content *content = claiming->object->content;
    uint64_t timeout = (uint64_t)MAX(self->caching->options->lock_timeout_ms, 0) * MILLISECOND;
    object_release(self->object);
    self->object = claiming->object;
    if (asks_for_range(self) && exchange_loop(self->exchange)->now > claiming->began_at + timeout &&
        first_range_start(&self->exchange->request.fields) >
            content_length_so_far(content) + LARGEST_SKIPPED_BODY) {
        content_unfollow(content, &self->reader.follower);
        return pass_after_all(self);
    }
    self->report.is_collapsed = true;
    return serve_as(self, STATUS_HIT, true);
}

static enum step claim(struct cache_request *self, const struct fill_plan *plan) {
    struct fill *fill = fill_new(self, plan);
    if (!fill)
        return pass_after_all(self);
    struct sharing sharing = sharing_for(self, plan);
    struct claiming claiming = store_claim(self->store, &self->query, &sharing, &fill->claim);
    if (claiming.kind == CLAIM_MADE)
        return start_fill(self, fill);
    fill_discard(fill);
    if (claiming.kind == CLAIM_WAITING)
        return wait_for_fill(self, claiming.began_at + sharing.patience);
    if (claiming.kind == CLAIM_YIELDED)
        return serve_stale(self, STATUS_UPDATING);
    if (claiming.kind == CLAIM_OUTDATED)
        return look_up(self);
    return join(self, &claiming);
}

static bool is_beyond_range_offset(const struct cache_request *self) {
    int64_t limit = self->caching->options->max_range_offset;
    return limit != INT64_MAX && asks_for_range(self) &&
           first_range_start(&self->exchange->request.fields) >= (uint64_t)MAX(limit, 0);
}

static bool has_conditions(const struct cache_request *self) {
    VECTOR_FOR_EACH (const struct field, field, &self->exchange->request.fields)
        if (field_is_conditional(field->id))
            return true;
    return false;
}

static bool is_worth_storing(struct cache_request *self) {
    int64_t min_uses = self->caching->options->min_uses;
    if (has_conditions(self) && store_was_unstorable(self->store, &self->query))
        return false;
    return min_uses == 1 || self->lock_deadline ||
           store_count_miss(self->store, &self->query) >= min_uses;
}

/* With a stale response to fall back on, even a request that can store nothing uses a fill. */
static enum step fetch(struct cache_request *self, struct fill_plan plan) {
    struct exchange *exchange = self->exchange;
    bool has_timed_out = self->lock_deadline && exchange_loop(exchange)->now >= self->lock_deadline;
    plan.is_head =
        exchange->request.method == METHOD_HEAD && self->caching->options->convert_head != EDGE_ON;
    plan.may_store = !has_timed_out && request_allows_storing(&exchange->request.fields);
    if ((is_beyond_range_offset(self) && !plan.is_background) ||
        (!self->object && (!plan.may_store || plan.is_head || !is_worth_storing(self))))
        return pass_after_all(self);
    if (plan.is_background && !plan.may_store)
        return serve_stale(self, STATUS_STALE);
    return claim(self, &plan);
}

static enum step miss(struct cache_request *self, const struct cache_control *asked,
                      struct fill_plan plan) {
    if (!(asked->flags & CONTROL_ONLY_IF_CACHED))
        return fetch(self, plan);
    self->report.forwarded = NULL;
    return respond_error(self->exchange, 504);
}

static struct cache_control directives_of(const struct cache_request *self) {
    return self->caching->options->request_directives == EDGE_ON
               ? cache_control_read(&self->exchange->request.fields)
               : cache_control_none();
}

static enum step consider_object(struct cache_request *self, bool is_expired) {
    const struct freshness *freshness = &self->object->record.freshness;
    int64_t now = self->query.now;
    bool is_fresh = !is_expired && freshness_left(freshness, now) > 0;
    struct cache_control asked = directives_of(self);
    self->report = (struct cache_report){0};
    if (!is_expired && freshness_satisfies(freshness, &asked, now))
        return serve_as(self, is_fresh ? STATUS_HIT : STATUS_STALE, false);
    self->report =
        (struct cache_report){STATUS_EXPIRED, .forwarded = is_fresh ? "request" : "stale"};
    bool insists = (asked.flags & CONTROL_NO_CACHE) || asked.seconds[MAX_AGE] != SECONDS_ABSENT ||
                   asked.seconds[MIN_FRESH] != SECONDS_ABSENT;
    int64_t use_stale = MAX(self->caching->options->use_stale, 0);
    bool is_in_window = !insists && stale_is_allowed_while_revalidating(freshness, now);
    bool is_allowed = !insists && !freshness->forbids_stale && (use_stale & EDGE_STALE_UPDATING);
    return miss(self, &asked,
                (struct fill_plan){
                    .may_share = !insists,
                    .may_send_stale = is_in_window || is_allowed,
                    .is_background =
                        !fill_needs_connection(self) &&
                        (is_in_window ||
                         (is_allowed && self->caching->options->background_update == EDGE_ON))});
}

static enum step take_file(struct cache_request *self, const struct entry_file *file,
                           struct cache_object *object, int error) {
    struct finding finding = store_finish_reading(
        self->store, file, object, entry_file_is_bad(error), &self->query, &self->waiter);
    object_release(object);
    return consider(self, finding);
}

static enum step resume_reading(struct cache_request *self) {
    struct store_job *job = self->job;
    if (!job->is_done)
        return STEP_WAIT;
    struct store_job done = {.file = job->file, .object = job->object, .error = job->error};
    job->object = NULL;
    job->reads = false;
    store_job_end(self);
    self->query.now = wall_milliseconds(self->exchange);
    return take_file(self, &done.file, done.object, done.error);
}

static enum step read_file(struct cache_request *self, const struct entry_file *file) {
    struct cache_object *object = NULL;
    int error = self->lookups++ < MOST_LOOKUPS ? entry_file_read(self->store, file, true, &object)
                                               : -ECANCELED;
    if (error != IO_AGAIN || !store_job_begin(self, file))
        return take_file(self, file, object, error);
    self->resume = resume_reading;
    return STEP_WAIT;
}

static enum step resume_looking(struct cache_request *self) {
    self->lookups = 0;
    return look_up(self);
}

static enum step consider(struct cache_request *self, struct finding finding) {
    if (finding.kind == FOUND_ON_DISK)
        return read_file(self, &finding.file);
    if (finding.kind == FOUND_NOT_YET) {
        self->has_waiter = true;
        self->resume = resume_looking;
        return STEP_WAIT;
    }
    self->object = finding.object;
    if (self->object && !entry_file_is_intact(self->object) &&
        store_unload(self->store, &self->object->id))
        return look_up(self);
    if (self->object)
        return consider_object(self, finding.is_expired);
    struct cache_control asked = directives_of(self);
    self->report = (struct cache_report){
        STATUS_MISS, .forwarded = finding.has_other_variants ? "vary-miss" : "uri-miss"};
    return miss(self, &asked, (struct fill_plan){.may_share = true});
}

static enum step look_up(struct cache_request *self) {
    lookup_stop_waiting(self);
    object_release(self->object);
    self->object = NULL;
    if (self->lookups++ > 2 * MOST_LOOKUPS)
        return cache_pass(self, STATUS_MISS, "miss");
    self->query.now = wall_milliseconds(self->exchange);
    return consider(self, store_find(self->store, &self->query, &self->waiter));
}

/* Many configurations give one condition for both, and then there is nothing to fill. */
static bool also_forbids_storing(const struct caching *caching, const struct template *bypass) {
    VECTOR_FOR_EACH (const struct template *const, condition, &caching->no_store)
        if (text_equal((*condition)->source, bypass->source))
            return true;
    return false;
}

/* No file may be written in a folder that hasn't been listed. */
static enum step bypass(struct cache_request *self) {
    lookup_stop_waiting(self);
    self->query.now = wall_milliseconds(self->exchange);
    self->has_waiter = !store_is_ready(self->store, &self->query, &self->waiter);
    self->resume = bypass;
    self->report = (struct cache_report){STATUS_BYPASS, .forwarded = "bypass"};
    return self->has_waiter ? STEP_WAIT : fetch(self, (struct fill_plan){0});
}

enum step lookup_begin(struct cache_request *self) {
    const struct template *condition =
        condition_holding(self->exchange, &self->caching->bypass, true);
    if ((condition && also_forbids_storing(self->caching, condition)) || !key_build(self))
        return cache_pass(self, STATUS_BYPASS, "bypass");
    store_hash(self->store, &self->query);
    return condition ? bypass(self) : look_up(self);
}
