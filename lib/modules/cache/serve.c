/* Answering from a stored response, and the filter that finishes any response of a cached location.
 */
#include "modules/cache/request.h"

#include "exchange/respond.h"
#include "modules/cache/exported.h"
#include "modules/cache/fill.h"

enum {
    LONGEST_REPORT = 100
};

/* The fill goes on, for the cache and for its other readers. */
static void stop_reading(struct producer *producer) {
    struct cache_request *self = CONTAINER_OF(producer, struct cache_request, producer);
    reader_close(&self->reader);
    if (self->fill)
        self->fill->tells_of_attempts = false;
}

/* Trailers aren't stored, so only the fill's own client gets them. */
static void take_trailers(const struct cache_request *self) {
    if (self->gets_trailers && self->fill && !self->exchange->trailers)
        self->exchange->trailers = self->fill->subrequest.exchange->trailers;
}

static void follow_fill(struct producer *producer) {
    struct cache_request *self = CONTAINER_OF(producer, struct cache_request, producer);
    take_trailers(self);
    reader_keep_up(&self->reader, &self->location->backlog);
}

enum step serve_content(struct cache_request *self) {
    struct exchange *exchange = self->exchange;
    const struct content *content = self->object->content;
    exchange->response.body_length =
        self->reader.source.only_forward ? content->expected : content->length;
    exchange->response_body = exchange->response.body_length ? &self->reader.source.body : NULL;
    self->producer.cancel = stop_reading;
    self->producer.advance = self->reader.source.only_forward ? follow_fill : NULL;
    exchange->producer = &self->producer;
    enum step step =
        self->slice_range.data ? STEP_RESPOND : answer_conditions(exchange, &self->reader.source);
    self->gets_trailers = self->report.is_stored &&
                          exchange->response_body == &self->reader.source.body &&
                          exchange->request.method != METHOD_HEAD;
    take_trailers(self);
    return step;
}

static bool add_age(struct cache_request *self) {
    const struct freshness *freshness = &self->object->record.freshness;
    int64_t now = self->query.now;
    if (self->report.forwarded)
        now = wall_milliseconds(self->exchange);
    int64_t age = MIN(freshness_age(freshness, now) / 1000, MOST_SECONDS);
    self->report.has_ttl = true;
    self->report.ttl = freshness->lifetime / 1000 - age;
    char digits[LONGEST_NUMBER];
    struct text value = arena_copy(&self->exchange->arena, number_text(digits, (uint64_t)age));
    return value.data && respond_field(self->exchange, FIELD_OTHER, TEXT("Age"), value);
}

enum step serve_own_page(struct cache_request *self) {
    reader_close(&self->reader);
    return respond_error(self->exchange, self->object->record.status);
}

enum step serve_object(struct cache_request *self, bool is_followed) {
    struct exchange *exchange = self->exchange;
    const struct record *record = &self->object->record;
    struct fields shown = object_shown_fields(self->object);
    reader_open(&self->reader, self->object->content, is_followed);
    if (record->is_own_page)
        return serve_own_page(self);
    struct text charset = exchange->upstream ? exchange->upstream->charset : TEXT_NONE;
    self->stored_upstream = (struct upstream_response){
        .fields = &record->fields,
        .charset = record->charset.length ? record->charset : charset,
        .intercept_errors = record->intercept_errors,
        .has_passed_fields = true,
        .is_stored = true,
    };
    exchange->upstream = &self->stored_upstream;
    exchange->is_upstreams =
        exchange->scope->handler == NULL || exchange->scope->handler->is_gateway;
    if (record->bytes_per_second)
        exchange->bytes_per_second = record->bytes_per_second;
    exchange->response = (struct response){
        .status = record->status, .reason = record->reason.length ? record->reason : TEXT_NONE};
    const struct handler *handler = self->location->handler;
    bool has_head = respond_with_fields(exchange, &shown) &&
                    (!handler->edit_stored || handler->edit_stored(exchange, handler->action.data));
    return has_head && add_age(self) ? serve_content(self) : respond_error(exchange, 503);
}

bool cache_identify_body(const struct exchange *exchange, uint64_t identity[2]) {
    const struct cache_request *self = exchange_state(exchange, MODULE_CACHE);
    if (!self || exchange->response_body != &self->reader.source.body || self->reader.is_following)
        return false;
    const struct entry_id *id = &self->object->id;
    identity[0] = checksum(text_of_bytes(id, sizeof *id), (uintptr_t)self->store);
    identity[1] = self->object->content->checksum;
    return true;
}

static void write_report(const struct cache_report *report, struct buffer *out) {
    buffer_append(out, report->forwarded ? TEXT("edge; fwd=") : TEXT("edge; hit"));
    buffer_append(out, text_of(report->forwarded));
    if (report->forwarded && report->forwarded_status) {
        buffer_append(out, TEXT("; fwd-status="));
        buffer_append_number(out, (uint64_t)report->forwarded_status);
    }
    if (report->has_ttl) {
        buffer_append(out, report->ttl < 0 ? TEXT("; ttl=-") : TEXT("; ttl="));
        buffer_append_number(out, (uint64_t)(report->ttl < 0 ? -report->ttl : report->ttl));
    }
    if (report->is_stored)
        buffer_append(out, TEXT("; stored"));
    if (report->is_collapsed)
        buffer_append(out, TEXT("; collapsed"));
}

/* A page of our own gets none (RFC 9211, 2). */
static bool add_report(const struct cache_request *self) {
    struct exchange *exchange = self->exchange;
    if (self->caching->options->status_header != EDGE_ON || exchange->is_built_in_page ||
        (!self->report.status && !self->report.forwarded))
        return true;
    char *storage = arena_alloc(&exchange->arena, LONGEST_REPORT);
    struct buffer value = buffer_over(storage, storage ? LONGEST_REPORT : 0);
    write_report(&self->report, &value);
    return !value.failed &&
           respond_field(exchange, FIELD_OTHER, TEXT("Cache-Status"), buffer_text(&value));
}

enum step cache_filter(struct exchange *exchange, const void *data) {
    (void)data;
    struct cache_request *self = exchange_state(exchange, MODULE_CACHE);
    if (!self || self->scope != exchange->scope || exchange->is_tunnel)
        return STEP_NEXT;
    /* After an error of our own, such as a timeout, the upstream may have made the change. */
    int status = exchange->response.status;
    if (self->invalidates && (status < 400 || (exchange->is_built_in_page && status >= 500)))
        invalidate(self, status < 400 ? &exchange->response.fields : NULL);
    self->invalidates = false;
    bool forces_ranges =
        self->caching->options->force_ranges == EDGE_ON && !exchange->served.file &&
        (exchange->request.method == METHOD_GET || exchange->request.method == METHOD_HEAD);
    if (forces_ranges && answer_ranges(exchange, NULL) != STEP_RESPOND)
        return STEP_ABORT;
    if (forces_ranges && exchange->is_built_in_page)
        return fields_count(&exchange->response.fields, FIELD_DATE) ||
                       respond_add_server_fields(exchange)
                   ? STEP_NEXT
                   : STEP_ABORT;
    return add_report(self) ? STEP_NEXT : STEP_ABORT;
}
