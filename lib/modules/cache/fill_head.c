/* What a fill does with a response's head: store it, refresh or fall back on the old, or pass it.
 */
#include "modules/cache/fill.h"

#include "exchange/variables.h"
#include "gateway/gateway.h"
#include "http/date.h"
#include "modules/cache/rules/validation.h"
#include "modules/cache/rules/vary.h"

/* A lookup composes its selector on the stack. */
#define LONGEST_SELECTOR (8 * KIB)

/* Fields are stored as they were sent, since each hit's location hides and edits its own way. */
struct head {
    int status;
    struct text reason;
    struct fields sent;
    bool is_upstreams;
};

static struct head head_of(const struct exchange *subrequest) {
    const struct response *response = &subrequest->response;
    return (struct head){response->status, response->reason,
                         subrequest->is_upstreams ? *subrequest->upstream->fields
                                                  : response->fields,
                         subrequest->is_upstreams};
}

/* A response with no valid Date gets the time of its arrival (RFC 9110, 6.6.1). */
static bool add_date(struct arena *arena, const struct head *head, struct record *record) {
    char storage[HTTP_DATE_LENGTH];
    struct buffer written = buffer_over(storage, sizeof storage);
    int64_t seconds;
    if (!date_read(fields_get(&head->sent, FIELD_DATE), &seconds))
        seconds = record->freshness.received_at / 1000;
    http_date_write(seconds, &written);
    struct field date = {TEXT("Date"), arena_copy(arena, buffer_text(&written)), FIELD_DATE};
    return date.value.data && fields_add(&record->fields, arena, date);
}

/* Each hit gets an Age of its own. */
static bool add_fields(struct arena *arena, const struct head *head, bool are_shown,
                       struct record *record) {
    VECTOR_FOR_EACH (const struct field, field, &head->sent) {
        bool is_shown = !text_equal_caseless(field->name, TEXT("Age")) &&
                        !(head->is_upstreams && gateway_keeps_field(field));
        if (is_shown == are_shown && field->id != FIELD_DATE &&
            field_is_storable(field, &head->sent) && !fields_add(&record->fields, arena, *field))
            return false;
    }
    return true;
}

static bool choose_fields(struct arena *arena, const struct head *head, struct record *record) {
    if (!add_fields(arena, head, true, record) || !add_date(arena, head, record))
        return false;
    record->shown = record->fields.count;
    return add_fields(arena, head, false, record);
}

static struct text compose_tags(struct exchange *subrequest, const struct fields *fields) {
    struct composition tags;
    composition_begin(&tags, subrequest, 0);
    VECTOR_FOR_EACH (const struct field, field, fields)
        if (field_has_tags(field))
            for (struct text rest = field->value, tag; (tag = tags_next(&rest)).length;) {
                buffer_append(&tags.text, tag);
                buffer_append_byte(&tags.text, ' ');
            }
    return composition_end(&tags);
}

static bool choose_variant(const struct fill *fill, const struct head *head,
                           struct record *record) {
    struct composition text;
    composition_begin(&text, fill->subrequest.exchange, 0);
    if (!(fill->caching->rules.ignored & IGNORES_VARY))
        vary_write_names(&head->sent, &text.text);
    record->vary = composition_end(&text);
    composition_begin(&text, fill->subrequest.exchange, 0);
    query_write_selector(&fill->query, record->vary, &text.text);
    record->selector = composition_end(&text);
    return record->vary.data && record->selector.data &&
           record->selector.length <= LONGEST_SELECTOR;
}

static struct cache_object *make_object(const struct fill *fill, const struct head *head,
                                        const struct freshness *freshness,
                                        struct content *content) {
    struct exchange *subrequest = fill->subrequest.exchange;
    const struct upstream_response *upstream = subrequest->upstream;
    struct record record = {
        .freshness = *freshness,
        .status = head->status,
        .is_own_page = subrequest->is_built_in_page,
        .intercept_errors = upstream ? upstream->intercept_errors : 0,
        .bytes_per_second = subrequest->bytes_per_second,
        .charset = upstream ? upstream->charset : TEXT_NONE,
        .reason = head->reason,
        .key = fill->query.key,
        .variant = fill->query.variant,
        .url = fill->url,
        .tags = compose_tags(subrequest, &head->sent),
    };
    const struct record *stale = fill->claim.stale ? &fill->claim.stale->record : NULL;
    if (stale && content == fill->claim.stale->content) {
        record.charset = record.charset.length ? record.charset : stale->charset;
        record.bytes_per_second =
            record.bytes_per_second ? record.bytes_per_second : stale->bytes_per_second;
    }
    struct cache_object *object = record.tags.data && choose_variant(fill, head, &record) &&
                                          choose_fields(&subrequest->arena, head, &record)
                                      ? object_new(&record, content)
                                      : NULL;
    if (object)
        object->id = (struct entry_id){fill->claim.id.key,
                                       store_variant(fill->store, &fill->query, record.selector),
                                       fill->claim.id.stamp};
    return object;
}

static const char *judge(const struct fill *fill, const struct head *head,
                         struct freshness *freshness) {
    struct received response = {fill->query.request, &head->sent,
                                head->status,        fill->is_slice,
                                fill->requested_at,  wall_milliseconds(fill->subrequest.exchange)};
    return response_judge(&fill->caching->rules, &response, freshness);
}

/* These are reasons that say nothing about other requests for the same response. */
static bool is_withheld(const struct fill *fill) {
    const struct upstream_response *upstream = fill->subrequest.exchange->upstream;
    bool has_lost_certificate =
        fill->needs_connection && !fill->subrequest.exchange->client_certificate.length;
    return !fill->plan.may_store || has_lost_certificate || (upstream && upstream->is_personal) ||
           condition_holding(fill->subrequest.exchange, &fill->caching->no_store, true);
}

static void give_to_client(struct fill *fill) {
    object_release(fill->client->object);
    fill->client->object = object_retain(fill->object);
}

static enum fill_outcome give_up_stale(struct fill *fill) {
    store_remove(fill->store, &fill->claim.stale->id);
    return FILL_RETRY;
}

static enum fill_outcome refresh(struct fill *fill, const struct head *answer) {
    struct arena *arena = &fill->subrequest.exchange->arena;
    const struct cache_object *stale = fill->claim.stale;
    struct head head = {stale->record.status, stale->record.reason,
                        .is_upstreams = answer->is_upstreams};
    struct freshness freshness;
    if (!validation_merge(&stale->record.fields, &answer->sent, &head.sent, arena))
        return give_up_stale(fill);
    const char *objection = judge(fill, &head, &freshness);
    fill->object = make_object(fill, &head, &freshness, stale->content);
    if (!fill->object)
        return give_up_stale(fill);
    bool is_same_variant = fill->object->id.variant == stale->id.variant;
    fill->object->id = stale->id;
    if (fill->client)
        give_to_client(fill);
    if (is_withheld(fill))
        return FILL_REFRESHED;
    if (objection || !is_same_variant)
        store_remove(fill->store, &stale->id);
    else if (store_refresh(fill->store, &fill->claim, fill->object, &fill->file.entry))
        fill_file_rewrite(fill);
    return FILL_REFRESHED;
}

/* RFC 9111, 4.3.5. */
static bool is_confirmed_by_head(const struct fill *fill, const struct head *head) {
    const struct cache_object *stale = fill->claim.stale;
    uint64_t length = fill->subrequest.exchange->response.body_length;
    return head->status == stale->record.status && has_validator(&head->sent) &&
           validation_confirms(&stale->record.fields, &head->sent) &&
           (length == LENGTH_UNKNOWN || length == stale->content->length);
}

/* A slice is stored only if it is the range that was asked for. */
static bool is_asked_range(const struct fill *fill, const struct head *head) {
    struct byte_range range;
    uint64_t size;
    uint64_t length = fill->subrequest.exchange->response.body_length;
    return content_range_read(fields_get(&head->sent, FIELD_CONTENT_RANGE), &range, &size) &&
           range.start == first_range_start(fill->query.request) &&
           (length == LENGTH_UNKNOWN || length == range.end - range.start);
}

static bool begin_storing(struct fill *fill, const struct head *head,
                          const struct freshness *freshness) {
    const struct exchange *subrequest = fill->subrequest.exchange;
    uint64_t length = status_allows_body(head->status) ? subrequest->response.body_length : 0;
    struct content *content = content_new(fill->services->loop->memory, length);
    fill->object = content ? make_object(fill, head, freshness, content) : NULL;
    content_release(content);
    fill->reserved_body = length == LENGTH_UNKNOWN ? 0 : length;
    if (!fill->object || !store_reserve(fill->store, &fill->claim, object_overhead(fill->object),
                                        fill->reserved_body))
        return false;
    if (fill->client) {
        give_to_client(fill);
        content_follow(content, &fill->client->reader.follower);
        reader_open(&fill->client->reader, content, true);
    }
    fill->file.draft.key = fill->object->id.key;
    fill->file.draft.stamp = fill->object->id.stamp;
    store_announce(fill->store, &fill->claim, fill->object, fill->services->loop);
    return true;
}

/* A newer response takes the stale one's place even if it can't be stored itself. */
static enum fill_outcome store_or_pass(struct fill *fill, const struct head *head) {
    struct freshness freshness;
    if (is_withheld(fill))
        return FILL_UNSTORED;
    bool is_stored = !fill->plan.is_head && !judge(fill, head, &freshness) &&
                     (head->status != 206 || is_asked_range(fill, head)) &&
                     begin_storing(fill, head, &freshness);
    if (!is_stored && (head->status >= 500 || !fill->plan.may_share || fill->query.has_credentials))
        return FILL_UNSTORED;
    if (fill->claim.stale &&
        (!is_stored || fill->object->id.variant != fill->claim.stale->id.variant))
        store_remove(fill->store, &fill->claim.stale->id);
    if (!fill->plan.is_head)
        store_note_storability(fill->store, &fill->query, is_stored);
    return is_stored ? FILL_STORED : FILL_UNSTORED;
}

/* A response that must be revalidated stays, since it decides that the answer is 504. */
static enum fill_outcome store_failure(struct fill *fill, const struct head *head) {
    const struct cache_object *stale = fill->claim.stale;
    struct freshness freshness;
    bool is_stored =
        (!stale || stale->record.is_own_page || !stale->record.freshness.forbids_stale) &&
        !fill->plan.is_background && !fill->plan.is_head && fill->plan.may_share &&
        !fill->query.has_credentials &&
        failure_judge(&fill->caching->rules, head->status,
                      wall_milliseconds(fill->subrequest.exchange), &freshness) &&
        !is_withheld(fill) && begin_storing(fill, head, &freshness);
    return is_stored ? FILL_STORED : FILL_UNSTORED;
}

static enum status_source source_of(const struct exchange *subrequest) {
    if (!subrequest->is_built_in_page)
        return FROM_UPSTREAM;
    return subrequest->outcome.had_invalid_head ? FROM_INVALID_HEAD : FROM_FAILURE;
}

static enum fill_outcome decide(struct fill *fill) {
    const struct exchange *subrequest = fill->subrequest.exchange;
    const struct cache_object *stale = fill->claim.stale;
    struct head head = head_of(subrequest);
    bool is_own = subrequest->is_built_in_page;
    fill->status = is_own ? 0 : head.status;
    if (stale && fill->plan.may_share &&
        stale_is_allowed_on_error(&stale->record.freshness, wall_milliseconds(subrequest),
                                  MAX(fill->caching->options->use_stale, 0), head.status,
                                  source_of(subrequest)))
        return FILL_USE_STALE;
    if (is_own)
        return store_failure(fill, &head);
    if (fill->plan.is_background && head.status >= 500)
        return FILL_UNSTORED;
    if (stale && fill->plan.is_head && is_confirmed_by_head(fill, &head))
        return refresh(fill, &head);
    if (!stale || head.status != 304 || !fill->is_conditional)
        return store_or_pass(fill, &head);
    return validation_confirms(&stale->record.fields, &head.sent) ? refresh(fill, &head)
                                                                  : give_up_stale(fill);
}

void fill_take_head(struct fill *fill) {
    fill->outcome = decide(fill);
}
