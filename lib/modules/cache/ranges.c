/* Making a 304, a 206 or a 416 of a 200. */
#include "modules/cache/ranges.h"

#include "base/cursor.h"
#include "exchange/respond.h"
#include "exchange/variables.h"
#include "modules/cache/rules/validation.h"

enum {
    SKIPS_PER_TURN = 8
};

struct ranges_body {
    struct body body;
    struct exchange *exchange;
    struct body *source;
    struct seekable *seekable;
    uint64_t position;
    struct byte_ranges ranges;
    struct text leads[MOST_RANGES + 1]; /* What goes before each range, and after the last. */
    size_t next;
};

static enum body_status skip_to(struct ranges_body *self, uint64_t start) {
    if (self->seekable && self->position != start)
        self->seekable->seek(self->seekable, self->position = start);
    for (int i = 0; self->position < start; i++) {
        if (i == SKIPS_PER_TURN) {
            loop_defer(exchange_loop(self->exchange), self->exchange->task);
            return BODY_WAIT;
        }
        struct slice slice;
        struct demand demand = {.limit = (size_t)MIN(start - self->position, PAGE_BYTES)};
        enum body_status status = body_pull(self->source, demand, &slice);
        self->position += slice.length;
        slice_release(&slice);
        if (status != BODY_MORE)
            return status == BODY_WAIT ? BODY_WAIT : BODY_FAILED;
    }
    return BODY_MORE;
}

static enum body_status pull_range(struct ranges_body *self, struct byte_range *range,
                                   struct demand demand, struct slice *slice) {
    enum body_status status = skip_to(self, range->start);
    if (status != BODY_MORE)
        return status;
    uint64_t left = range->end - range->start;
    demand = (struct demand){(size_t)MIN(demand.limit, left), demand.files && self->seekable};
    status = body_pull(self->source, demand, slice);
    self->position += slice->length;
    slice->length = (size_t)MIN(slice->length, left);
    range->start += slice->length;
    self->next += range->start == range->end;
    if (status != BODY_LAST)
        return status;
    if (range->start < range->end)
        slice_release(slice);
    return range->start < range->end ? BODY_FAILED : BODY_MORE;
}

static enum body_status pull(struct body *body, struct demand demand, struct slice *slice) {
    struct ranges_body *self = CONTAINER_OF(body, struct ranges_body, body);
    struct text *lead = &self->leads[self->next];
    enum body_status status = BODY_MORE;
    if (lead->length) {
        *slice = slice_borrow(text_head(*lead, demand.limit));
        *lead = text_skip(*lead, slice->length);
    } else {
        status = pull_range(self, &self->ranges.items[self->next], demand, slice);
    }
    bool is_over = self->next == self->ranges.count && !self->leads[self->next].length;
    return status == BODY_MORE && is_over ? BODY_LAST : status;
}

static bool add_content_range(struct exchange *exchange, const struct byte_range *range,
                              uint64_t size) {
    char storage[sizeof "bytes -/" + 3 * (size_t)LONGEST_NUMBER];
    struct buffer written = buffer_over(storage, sizeof storage);
    content_range_write(range, size, &written);
    struct text value = arena_copy(&exchange->arena, buffer_text(&written));
    return value.data && respond_field(exchange, FIELD_CONTENT_RANGE, TEXT("Content-Range"), value);
}

static bool make_multipart(struct ranges_body *self, uint64_t size) {
    struct exchange *exchange = self->exchange;
    struct text type = fields_get(&exchange->response.fields, FIELD_CONTENT_TYPE);
    struct text boundary = exchange_random_hex(exchange);
    for (size_t i = 0; boundary.data && i <= self->ranges.count; i++) {
        struct composition lead;
        composition_begin(&lead, exchange, 0);
        byteranges_write_lead(boundary, type,
                              i < self->ranges.count ? &self->ranges.items[i] : NULL, size,
                              &lead.text);
        self->leads[i] = composition_end(&lead);
        if (!self->leads[i].data)
            return false;
        exchange->response.body_length += self->leads[i].length;
    }
    fields_remove(&exchange->response.fields, FIELD_CONTENT_TYPE);
    type = arena_join(&exchange->arena, TEXT("multipart/byteranges; boundary="), boundary);
    return boundary.data && type.data &&
           respond_field(exchange, FIELD_CONTENT_TYPE, TEXT("Content-Type"), type);
}

static enum step send_ranges(struct exchange *exchange, struct seekable *source,
                             const struct byte_ranges *ranges) {
    struct response *response = &exchange->response;
    uint64_t size = response->body_length;
    struct ranges_body *self = ARENA_NEW(&exchange->arena, struct ranges_body);
    if (!self)
        return respond_error(exchange, 503);
    *self = (struct ranges_body){
        {.pull = pull}, exchange, exchange->response_body, source, .ranges = *ranges};
    exchange->response_body = &self->body;
    response->status = 206;
    response->reason = TEXT_NONE;
    response->body_length = 0;
    for (size_t i = 0; i < ranges->count; i++)
        response->body_length += ranges->items[i].end - ranges->items[i].start;
    fields_remove(&response->fields, FIELD_CONTENT_RANGE);
    bool made = ranges->count == 1 ? add_content_range(exchange, ranges->items, size)
                                   : make_multipart(self, size);
    return made ? STEP_RESPOND : respond_error(exchange, 503);
}

/* Content-Encoding would describe the multipart wrapping, which isn't encoded. */
static bool can_send(const struct exchange *exchange, const struct seekable *source,
                     const struct byte_ranges *ranges) {
    if (ranges->count > 1 && fields_count(&exchange->response.fields, FIELD_CONTENT_ENCODING))
        return false;
    for (size_t i = 1; (!source || source->only_forward) && i < ranges->count; i++)
        if (ranges->items[i].start < ranges->items[i - 1].end)
            return false;
    return (int64_t)ranges->count <= exchange_settings(exchange)->files->ranges;
}

static enum step cut_ranges(struct exchange *exchange, struct seekable *source) {
    uint64_t size = exchange->response.body_length;
    if (exchange->request.method != METHOD_GET || size == LENGTH_UNKNOWN ||
        !exchange->response_body)
        return STEP_RESPOND;
    struct validators validators = strong_validators(&exchange->response.fields);
    struct byte_ranges ranges;
    int status = ranges_evaluate(&exchange->request.fields, &validators, size, &ranges);
    if (status == 200 || !can_send(exchange, source, &ranges))
        return STEP_RESPOND;
    if (status == 206)
        return send_ranges(exchange, source, &ranges);
    respond_reset(exchange);
    return add_content_range(exchange, NULL, size) ? respond_with_page(exchange, 416) : STEP_ABORT;
}

enum step answer_ranges(struct exchange *exchange, struct seekable *source) {
    if (exchange->response.status != 200 || exchange->response.body_length == LENGTH_UNKNOWN)
        return STEP_RESPOND;
    fields_remove(&exchange->response.fields, FIELD_ACCEPT_RANGES);
    if (!respond_field(exchange, FIELD_ACCEPT_RANGES, TEXT("Accept-Ranges"), TEXT("bytes")))
        return respond_error(exchange, 503);
    return fields_count(&exchange->request.fields, FIELD_RANGE) ? cut_ranges(exchange, source)
                                                                : STEP_RESPOND;
}

static bool is_left_out_of_304(const struct field *field) {
    return !field_belongs_in_304(field);
}

enum step answer_conditions(struct exchange *exchange, struct seekable *source) {
    struct response *response = &exchange->response;
    bool has_conditions = false, has_range = false;
    VECTOR_FOR_EACH (const struct field, field, &exchange->request.fields) {
        has_conditions |= field->id == FIELD_IF_NONE_MATCH || field->id == FIELD_IF_MODIFIED_SINCE;
        has_range |= field->id == FIELD_RANGE;
    }
    if (response->status != 200 || exchange->request.method == METHOD_POST)
        return STEP_RESPOND;
    if (!has_conditions || !client_has_response(&exchange->request.fields, &response->fields))
        return has_range ? cut_ranges(exchange, source) : STEP_RESPOND;
    response->status = 304;
    response->reason = TEXT_NONE;
    exchange->response_body = NULL;
    fields_remove_if(&response->fields, is_left_out_of_304);
    return STEP_RESPOND;
}

uint64_t first_range_start(const struct fields *request) {
    struct text list = fields_get(request, FIELD_RANGE);
    (void)text_split(&list, '=');
    struct cursor cursor = cursor_of(text_trim(list));
    uint64_t start;
    return cursor_number(&cursor, &start) ? start : UINT64_MAX;
}
