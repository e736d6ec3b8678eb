/* Judging a response's head, and working out its age. */
#include "modules/cache/rules/freshness.h"

#include "http/message.h"
#include "modules/cache/rules/validation.h"
#include "modules/cache/rules/vary.h"

#include <edge/cache.h>

#define MS INT64_C(1000)
#define NO_LIFETIME INT64_MIN
#define LONGEST_HEURISTIC (MS * 24 * 60 * 60)
/* Workers read the clock at different moments, so only a greater step back is taken for one. */
#define CLOCK_SLACK MS

unsigned ignored_header_bit(struct text name) {
    static const char *const names[] = {
        "Cache-Control",   "Expires",           "Set-Cookie",      "Vary",
        "X-Accel-Expires", "X-Accel-Buffering", "X-Accel-Redirect"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (text_equal_caseless(name, text_of(names[i])))
            return 1U << i;
    return 0;
}

/* A response, with the configuration's eyes. */
struct judging {
    const struct storage_rules *rules;
    const struct received *response;
    struct cache_control control;
    bool is_targeted; /* CDN-Cache-Control has replaced Cache-Control and Expires. */
    int64_t date;
    int64_t initial_age;
};

static struct text heeded(const struct judging *self, struct text name) {
    bool is_ignored = self->rules->ignored & ignored_header_bit(name);
    return is_ignored ? TEXT_NONE : fields_find(self->response->fields, name);
}

static bool says(const struct judging *self, unsigned flags) {
    return self->control.flags & flags;
}

/* RFC 9111, 4.2.3. Date has whole seconds, so the apparent age is counted in those. */
static void work_out_age(struct judging *self) {
    const struct received *response = self->response;
    int64_t received = response->received_at / MS;
    if (!date_read(fields_get(response->fields, FIELD_DATE), &self->date))
        self->date = received;
    int64_t delay = MAX(response->received_at - response->requested_at, 0);
    self->initial_age = MAX((received - self->date) * MS, age_read(response->fields) * MS + delay);
}

/* RFC 9110, 15.1. */
static bool is_cacheable_by_default(int status) {
    static const int statuses[] = {200, 203, 204, 206, 300, 301, 308, 404, 405, 410, 414, 501};
    for (size_t i = 0; i < COUNT_OF(statuses); i++)
        if (status == statuses[i])
            return true;
    return false;
}

/* As in nginx, this and a configured lifetime count from the response's arrival. */
static int64_t accel_lifetime(const struct judging *self) {
    struct text value = heeded(self, TEXT("X-Accel-Expires"));
    bool is_moment = text_starts_with(value, TEXT("@"));
    uint64_t number;
    if (!text_to_number(text_skip(value, is_moment), &number))
        return NO_LIFETIME;
    int64_t time = (int64_t)MIN(number, (uint64_t)(4 * MOST_SECONDS)) * MS;
    time -= is_moment ? self->response->received_at : 0;
    return time > 0 ? time + self->initial_age : 0;
}

/* An Expires that is not valid, or that another contradicts, is in the past (5.3, 4.2.1). */
static int64_t expires_lifetime(const struct judging *self) {
    struct text first = self->is_targeted ? TEXT_NONE : heeded(self, TEXT("Expires"));
    int64_t expires;
    if (!first.data)
        return NO_LIFETIME;
    VECTOR_FOR_EACH (const struct field, field, self->response->fields)
        if (text_equal_caseless(field->name, TEXT("Expires")) && !text_equal(field->value, first))
            return 0;
    return date_read(first, &expires) ? MAX(expires - self->date, 0) * MS : 0;
}

static int64_t stated_lifetime(const struct judging *self) {
    const int64_t *seconds = self->control.seconds;
    if (seconds[S_MAXAGE] != SECONDS_ABSENT)
        return seconds[S_MAXAGE] * MS;
    return seconds[MAX_AGE] != SECONDS_ABSENT ? seconds[MAX_AGE] * MS : expires_lifetime(self);
}

static int64_t assumed_lifetime(const struct judging *self) {
    int status = self->response->status;
    VECTOR_FOR_EACH (const struct lifetime_rule, rule, &self->rules->lifetimes)
        if (!rule->status || rule->status == status)
            return rule->lifetime ? rule->lifetime + self->initial_age : NO_LIFETIME;
    if (!is_cacheable_by_default(status) && !says(self, CONTROL_PUBLIC))
        return NO_LIFETIME;
    if (says(self, CONTROL_NO_CACHE))
        return 0;
    int64_t modified;
    if (!self->rules->heuristic_percent ||
        !date_read(fields_get(self->response->fields, FIELD_LAST_MODIFIED), &modified))
        return NO_LIFETIME;
    int64_t unchanged = MAX(self->date - modified, 0) * MS;
    return MIN(unchanged * self->rules->heuristic_percent / 100, LONGEST_HEURISTIC);
}

/* A field that Connection names is dropped on the way, though the cache has gone by it. */
static bool withholds_fields(const struct fields *request) {
    struct fields connection = fields_span(request, FIELD_CONNECTION);
    for (size_t i = 0; connection.count && i < request->count; i++)
        if (!field_is_hop_by_hop(request->items[i].id) &&
            !field_is_end_to_end(&request->items[i], &connection))
            return true;
    return false;
}

bool request_allows_storing(const struct fields *request) {
    return !(cache_control_read(request).flags & CONTROL_NO_STORE) && !withholds_fields(request);
}

static bool is_stream(const struct judging *self) {
    struct text buffering = heeded(self, TEXT("X-Accel-Buffering"));
    struct text type = fields_get(self->response->fields, FIELD_CONTENT_TYPE);
    return text_equal_caseless(buffering, TEXT("no")) ||
           (self->rules->is_unbuffered && !text_equal_caseless(buffering, TEXT("yes"))) ||
           text_starts_with_caseless(type, TEXT("text/event-stream")) ||
           text_starts_with_caseless(type, TEXT("multipart/x-mixed-replace"));
}

/* RFC 9111, 3.5. */
static bool is_for_anyone(const struct judging *self) {
    return says(self, CONTROL_PUBLIC | CONTROL_MUST_REVALIDATE) ||
           self->control.seconds[S_MAXAGE] != SECONDS_ABSENT || self->rules->keys_by_credentials;
}

/* These statuses answer a request's conditions, which the next request may lack. */
static bool is_whole_answer(const struct received *response) {
    int status = response->status;
    return status >= 200 && status != 304 && status != 412 && status != 416 &&
           (status != 206 || response->is_slice);
}

static const char *find_objection(const struct judging *self) {
    const struct received *response = self->response;
    if (!is_whole_answer(response))
        return "its status is not a whole answer";
    if (says(self, CONTROL_MUST_UNDERSTAND) ? !status_reason(response->status).length
                                            : says(self, CONTROL_NO_STORE))
        return "it says no-store";
    if (says(self, CONTROL_PRIVATE))
        return "it says private";
    if (heeded(self, TEXT("Set-Cookie")).data)
        return "it sets a cookie";
    if (fields_count(response->request, FIELD_AUTHORIZATION) && !is_for_anyone(self))
        return "its request has Authorization, and it doesn't say public";
    if (!(self->rules->ignored & IGNORES_VARY) && !vary_can_match(response->fields))
        return "no request can match its Vary";
    if (heeded(self, TEXT("X-Accel-Redirect")).data)
        return "it has X-Accel-Redirect";
    return is_stream(self) ? "it is a stream" : NULL;
}

static void allow_stale(const struct judging *self, bool needs_validation,
                        struct freshness *freshness) {
    const int64_t *seconds = self->control.seconds;
    bool is_strict =
        needs_validation || says(self, CONTROL_MUST_REVALIDATE | CONTROL_PROXY_REVALIDATE);
    /* s-maxage implies proxy-revalidate, but beside it the two windows can only be meant for us. */
    freshness->forbids_stale = is_strict || seconds[S_MAXAGE] != SECONDS_ABSENT;
    freshness->while_revalidating = is_strict ? 0 : MAX(seconds[STALE_WHILE_REVALIDATE], 0) * MS;
    freshness->if_error = is_strict ? 0 : MAX(seconds[STALE_IF_ERROR], 0) * MS;
}

static bool is_of_use(const struct judging *self, const struct freshness *freshness) {
    int64_t grace = MAX(freshness->while_revalidating, freshness->if_error);
    return freshness->lifetime + grace > freshness->initial_age ||
           (self->rules->revalidates && has_validator(self->response->fields));
}

const char *response_judge(const struct storage_rules *rules, const struct received *response,
                           struct freshness *freshness) {
    struct judging self = {rules, response, .control = cache_control_none()};
    if (!(rules->ignored & IGNORES_CACHE_CONTROL)) {
        self.is_targeted = targeted_control_read(response->fields, &self.control);
        self.control = self.is_targeted ? self.control : cache_control_read(response->fields);
    }
    work_out_age(&self);
    *freshness = (struct freshness){.received_at = response->received_at,
                                    .initial_age = self.initial_age,
                                    .is_for_anyone = is_for_anyone(&self)};
    const char *objection = find_objection(&self);
    int64_t lifetime = accel_lifetime(&self);
    if (objection || lifetime == 0)
        return objection ? objection : "its X-Accel-Expires has passed";
    bool needs_validation = lifetime == NO_LIFETIME && says(&self, CONTROL_NO_CACHE);
    lifetime = lifetime == NO_LIFETIME ? stated_lifetime(&self) : lifetime;
    lifetime = lifetime == NO_LIFETIME ? assumed_lifetime(&self) : lifetime;
    if (lifetime == NO_LIFETIME)
        return "it has no lifetime";
    freshness->lifetime = needs_validation ? 0 : lifetime;
    allow_stale(&self, needs_validation, freshness);
    return is_of_use(&self, freshness) ? NULL : "it is stale already";
}

/* One client's request can make an upstream fail, so a lifetime for any status is not enough. */
bool failure_judge(const struct storage_rules *rules, int status, int64_t now,
                   struct freshness *freshness) {
    VECTOR_FOR_EACH (const struct lifetime_rule, rule, &rules->lifetimes) {
        if (rule->status != status)
            continue;
        *freshness = (struct freshness){
            .received_at = now, .lifetime = rule->lifetime, .forbids_stale = true};
        return (status == 502 || status == 504) && rule->lifetime > 0;
    }
    return false;
}

int64_t freshness_age(const struct freshness *freshness, int64_t now) {
    return freshness->initial_age + MAX(now - freshness->received_at, 0);
}

int64_t freshness_left(const struct freshness *freshness, int64_t now) {
    int64_t left = freshness->lifetime - freshness_age(freshness, now);
    /* Once the clock has been set back, the response's age is unknown. */
    return now + CLOCK_SLACK < freshness->received_at ? MIN(left, 0) : left;
}

bool freshness_satisfies(const struct freshness *freshness, const struct cache_control *request,
                         int64_t now) {
    const int64_t *seconds = request->seconds;
    int64_t left = freshness_left(freshness, now);
    if ((request->flags & CONTROL_NO_CACHE) || seconds[MAX_AGE] == 0 ||
        (seconds[MAX_AGE] > 0 && freshness_age(freshness, now) > seconds[MAX_AGE] * MS))
        return false;
    if (seconds[MIN_FRESH] != SECONDS_ABSENT)
        return left > seconds[MIN_FRESH] * MS;
    return left > 0 || (!freshness->forbids_stale && -left <= seconds[MAX_STALE] * MS);
}

static int64_t stale_bit_of(int status, enum status_source source) {
    static const int statuses[] = {403, 404, 429, 500, 502, 503, 504};
    if (source == FROM_INVALID_HEAD)
        return EDGE_STALE_INVALID_HEAD;
    if (source == FROM_FAILURE)
        return status == 504 ? EDGE_STALE_TIMEOUT : status >= 500 ? EDGE_STALE_ERROR : 0;
    for (size_t i = 0; i < COUNT_OF(statuses); i++)
        if (status == statuses[i])
            return (int64_t)EDGE_STALE_403 << i;
    return 0;
}

static bool is_within(const struct freshness *freshness, int64_t now, int64_t window) {
    return window && -freshness_left(freshness, now) < window;
}

bool stale_is_allowed_on_error(const struct freshness *freshness, int64_t now, int64_t use_stale,
                               int status, enum status_source source) {
    bool is_error = status == 500 || (status >= 502 && status <= 504);
    return (is_error && is_within(freshness, now, freshness->if_error)) ||
           (!freshness->forbids_stale && (use_stale & stale_bit_of(status, source)));
}

bool stale_is_allowed_while_revalidating(const struct freshness *freshness, int64_t now) {
    return is_within(freshness, now, freshness->while_revalidating);
}
