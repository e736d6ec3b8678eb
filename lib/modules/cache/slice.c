/* A response that is put together from ranges, each fetched by a subrequest and stored by itself.
 */
#include "modules/cache/request.h"

#include "exchange/respond.h"
#include "pipeline/phases.h"
#include "pipeline/pipeline.h"
#include "pipeline/subrequest.h"

#include <inttypes.h>

enum {
    PULLS_PER_TURN = 8
};

struct slicer {
    struct seekable source;
    struct producer producer;
    struct cache_request *request;
    struct relay_to_client relay; /* From the first slice, whose head is the response's. */
    struct fields head;           /* Its fields. */
    uint32_t action; /* Where among the actions before the handler each piece starts. */
    uint64_t slice_bytes;
    uint64_t size;
    uint64_t position; /* Of the next byte that is wanted. */

    struct exchange *piece;   /* The subrequest for the current slice, or NULL. */
    struct byte_range unread; /* What is left of it. */
    bool is_checked;
};

static void close_piece(struct slicer *self) {
    if (self->piece != self->relay.subrequest)
        subrequest_free(self->piece);
    else if (self->piece && self->piece->producer && self->piece->producer->cancel &&
             !self->piece->outcome.is_complete)
        self->relay.producer.cancel(&self->relay.producer);
    self->piece = NULL;
}

void slice_end(struct cache_request *request) {
    struct slicer *self = request->slicer;
    if (!self)
        return;
    if (self->piece != self->relay.subrequest)
        subrequest_free(self->piece);
    subrequest_free(self->relay.subrequest);
    request->slicer = NULL;
}

static bool open_piece(struct slicer *self) {
    struct exchange *exchange = self->request->exchange;
    uint64_t start = self->position - self->position % self->slice_bytes;
    self->unread = (struct byte_range){start, start + self->slice_bytes};
    self->is_checked = false;
    self->piece = subrequest_new(
        exchange, &(struct subrequest_options){.method = exchange->request.method_name});
    struct cache_request *state = self->piece ? cache_request_new(self->piece) : NULL;
    if (!state)
        return false;
    self->piece->phase = PHASE_BEFORE_HANDLER;
    self->piece->next_action = self->action;
    char storage[sizeof "bytes=-" + 2 * (size_t)LONGEST_NUMBER];
    struct buffer range = buffer_over(storage, sizeof storage);
    buffer_format(&range, "bytes=%" PRIu64 "-%" PRIu64, start, self->unread.end - 1);
    state->slice_range = arena_copy(&self->piece->arena, buffer_text(&range));
    return state->slice_range.data &&
           fields_add(&self->piece->request.fields, &self->piece->arena,
                      (struct field){TEXT("Range"), state->slice_range, FIELD_RANGE});
}

/* Returns the whole size, or zero unless the piece is the slice that was asked for. */
static uint64_t size_by_piece(const struct slicer *self) {
    const struct response *response = &self->piece->response;
    struct byte_range range;
    uint64_t size;
    bool is_right =
        response->status == 206 &&
        content_range_read(fields_get(&response->fields, FIELD_CONTENT_RANGE), &range, &size) &&
        range.start == self->unread.start && range.end == MIN(self->unread.end, size);
    return is_right ? size : 0;
}

/* Slices of two versions must never be joined (RFC 9111, 3.4). */
static bool is_same_version(const struct slicer *self) {
    const struct fields *own = &self->piece->response.fields;
    static const enum field_id ids[] = {FIELD_ETAG, FIELD_LAST_MODIFIED, FIELD_CONTENT_ENCODING};
    for (size_t i = 0; i < COUNT_OF(ids); i++)
        if (!text_equal(fields_get(&self->head, ids[i]), fields_get(own, ids[i])))
            return false;
    return size_by_piece(self) == self->size;
}

/* The stored slices are purged, so that the client's next attempt gets one version throughout. */
static bool check_piece(struct slicer *self) {
    struct cache_request *request = self->request;
    int status = self->piece->response.status;
    self->is_checked = is_same_version(self);
    if (self->is_checked) {
        self->unread.end = MIN(self->unread.end, self->size);
        return true;
    }
    exchange_log(request->exchange, EDGE_LOG_ERROR, "the slice at %" PRIu64 " %s (status %d)",
                 self->unread.start, status < 500 ? "is of another version" : "has failed", status);
    if (status < 500 && request->store && key_build(request))
        store_purge(request->store, &(struct purge){PURGE_URL, request->url, false});
    return false;
}

static enum body_status await_piece(struct slicer *self) {
    if (self->piece && (self->position < self->unread.start || self->position >= self->unread.end))
        close_piece(self);
    if (!self->piece && !open_piece(self))
        return BODY_FAILED;
    enum pipeline_status status = pipeline_advance(self->piece);
    if (status != PIPELINE_RESPONDING)
        return status == PIPELINE_WAITING ? BODY_WAIT : BODY_FAILED;
    return self->is_checked || check_piece(self) ? BODY_MORE : BODY_FAILED;
}

/* Takes bytes from the piece. They are either all before the position, or all wanted. */
static enum body_status pull_piece(struct slicer *self, struct demand demand, struct slice *slice) {
    uint64_t skipped = self->position - self->unread.start;
    if (skipped)
        demand = (struct demand){.limit = (size_t)MIN(skipped, PAGE_BYTES)};
    struct slice pulled;
    enum body_status status = subrequest_pull(self->piece, demand, &pulled);
    self->unread.start += pulled.length;
    if (self->unread.start > self->unread.end ||
        (status == BODY_LAST && self->unread.start < self->unread.end))
        status = BODY_FAILED;
    /* The piece may end before borrowed bytes have been sent. */
    if (status != BODY_FAILED && !skipped && pulled.length &&
        !slice_keep(slice, exchange_loop(self->piece)->memory, &pulled))
        status = BODY_FAILED;
    slice_release(&pulled);
    self->position += slice->length;
    if (self->piece == self->relay.subrequest)
        relay_attempts(&self->relay);
    return status == BODY_LAST ? BODY_MORE : status;
}

static enum body_status pull(struct body *body, struct demand demand, struct slice *slice) {
    struct slicer *self = CONTAINER_OF(body, struct slicer, source.body);
    for (int pulls = 0; pulls < PULLS_PER_TURN; pulls++) {
        enum body_status status = await_piece(self);
        if (status == BODY_MORE)
            status = pull_piece(self, demand, slice);
        if (status != BODY_MORE || slice->length)
            return status == BODY_MORE && self->position == self->size ? BODY_LAST : status;
    }
    loop_defer(exchange_loop(self->request->exchange), self->request->exchange->task);
    return BODY_WAIT;
}

static void seek(struct seekable *source, uint64_t position) {
    CONTAINER_OF(source, struct slicer, source)->position = position;
}

static void advance(struct producer *producer) {
    const struct slicer *self = CONTAINER_OF(producer, struct slicer, producer);
    if (self->piece && self->is_checked)
        advance_producer(self->piece);
}

static void cancel(struct producer *producer) {
    close_piece(CONTAINER_OF(producer, struct slicer, producer));
}

static enum step respond_whole(struct slicer *self) {
    struct exchange *exchange = self->request->exchange;
    self->head = self->piece->response.fields;
    self->is_checked = true;
    self->unread.end = MIN(self->unread.end, self->size);
    self->position = 0;
    if (!relay_head(&self->relay))
        return respond_error(exchange, 503);
    struct response *response = &exchange->response;
    *response = (struct response){200, .fields = response->fields, .body_length = self->size};
    fields_remove(&response->fields, FIELD_CONTENT_RANGE);
    fields_remove(&response->fields, FIELD_ACCEPT_RANGES);
    exchange->response_body = &self->source.body;
    exchange->producer = &self->producer;
    return respond_field(exchange, FIELD_ACCEPT_RANGES, TEXT("Accept-Ranges"), TEXT("bytes"))
               ? answer_conditions(exchange, &self->source)
               : respond_error(exchange, 503);
}

static enum step await_first(struct cache_request *request) {
    struct slicer *self = request->slicer;
    struct exchange *exchange = request->exchange;
    enum pipeline_status status = pipeline_advance(self->piece);
    relay_attempts(&self->relay);
    if (status != PIPELINE_RESPONDING)
        return status == PIPELINE_WAITING ? STEP_WAIT : STEP_ABORT;
    request->report = ((struct cache_request *)exchange_state(self->piece, MODULE_CACHE))->report;
    self->size = size_by_piece(self);
    if (self->size)
        return respond_whole(self);
    int answer = self->piece->response.status;
    if (answer == 206) {
        exchange_log(exchange, EDGE_LOG_ERROR, "the upstream sent another range than the slice");
        return respond_error(exchange, 502);
    }
    /* An empty body has no first slice. */
    if (answer == 416 && !self->unread.start) {
        close_piece(self);
        return cache_pass(request, request->report.status, request->report.forwarded);
    }
    enum step step = relay_response(&self->relay);
    bool is_redirected = exchange->is_upstreams && exchange->upstream->redirect.length;
    return step == STEP_RESPOND && !is_redirected ? answer_conditions(exchange, NULL) : step;
}

enum step slice_begin(struct cache_request *request) {
    struct exchange *exchange = request->exchange;
    const struct fields *fields = &exchange->request.fields;
    struct slicer *self = request->slicer = ARENA_NEW(&exchange->arena, struct slicer);
    if (!self)
        return respond_error(exchange, 503);
    self->source = (struct seekable){{.pull = pull}, seek, false};
    self->producer = (struct producer){advance, cancel};
    self->request = request;
    self->action = exchange->next_action;
    self->slice_bytes = (uint64_t)request->caching->options->slice_bytes;
    uint64_t start = first_range_start(fields);
    bool is_sure = start <= INT64_MAX && !fields_count(fields, FIELD_IF_RANGE) &&
                   !text_contains(fields_get(fields, FIELD_RANGE), ',') &&
                   exchange->request.method == METHOD_GET;
    self->position = is_sure ? start : 0;
    if (!open_piece(self))
        return respond_error(exchange, 503);
    relay_init(&self->relay, exchange, self->piece);
    request->resume = await_first;
    return await_first(request);
}
