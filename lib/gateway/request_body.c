/* A request's body on its way upstream: collected first or streamed, and kept to be sent again. */
#include "gateway/private.h"

#include "exchange/respond.h"
#include "exchange/variables.h"

/* The most that is kept of a streamed body. Most API calls fit, and a transfer holds more anyway.
 */
#define LARGEST_KEPT_BODY (64 * KIB)
enum {
    PULLS_PER_TURN = 8
};

/* An upload outlives its gateway if a named location is to have the body. */
struct upload {
    struct spool spool;
    struct body handed_over; /* What has been kept, and then the rest. */
    struct body *rest;
    struct services *services;
    uint64_t counted; /* Its part of the worker's `collected_bytes`. */
};

static void release_upload(void *object) {
    struct upload *upload = object;
    spool_release(&upload->spool);
    upload->services->collected_bytes -= upload->counted;
    upload->counted = 0;
}

void gateway_forget_body(struct gateway *gateway) {
    if (gateway->upload)
        release_upload(gateway->upload);
    gateway->upload = NULL;
    gateway->body_is_lost = true;
}

static enum body_status pull_handed_over(struct body *body, struct demand demand,
                                         struct slice *slice) {
    struct upload *upload = CONTAINER_OF(body, struct upload, handed_over);
    struct spool *spool = &upload->spool;
    return body_pull(spool_has_unread(spool) || spool->is_ended ? &spool->body : upload->rest,
                     demand, slice);
}

static bool begin_upload(struct gateway *gateway, size_t memory_bytes, uint64_t file_bytes) {
    struct exchange *exchange = gateway->exchange;
    struct upload *upload = ARENA_NEW(&exchange->arena, struct upload);
    if (!upload)
        return false;
    struct spool_options options = gateway_spool_options(exchange, SPOOL_REPLAY);
    options.folder = gateway->target->request_folder;
    options.memory_bytes = memory_bytes;
    options.file_bytes = file_bytes;
    spool_init(&upload->spool, &options);
    upload->services = exchange->session.services;
    if (arena_on_release(&exchange->arena, release_upload, upload))
        gateway->upload = upload;
    return gateway->upload != NULL;
}

/* A body that the last location's gateway collected isn't copied again. */
static bool adopt_upload(struct gateway *gateway) {
    struct exchange *exchange = gateway->exchange;
    if (exchange->request_body->pull != pull_handed_over)
        return false;
    struct upload *upload = CONTAINER_OF(exchange->request_body, struct upload, handed_over);
    if (!upload->spool.is_ended)
        return false;
    gateway->upload = upload;
    exchange->request_body = upload->rest;
    exchange->request_bytes = spool_length(&upload->spool);
    return true;
}

/* Each function that returns an int gives zero, or the status to fail with. */
static int status_of_failed_body(const struct exchange *exchange) {
    return exchange->request_failure ? exchange->request_failure : 400;
}

static int refuse_for_room(const struct gateway *gateway) {
    exchange_log(gateway->exchange, EDGE_LOG_ERROR, "can't buffer the request's body: %s",
                 spool_failure(&gateway->upload->spool).text);
    return 503;
}

static int begin_collecting(struct gateway *gateway) {
    if (adopt_upload(gateway))
        return 0;
    if (!begin_upload(gateway, (size_t)gateway->settings->request_memory_bytes, UINT64_MAX))
        return 503;
    uint64_t length = gateway->transaction.request.body_length;
    return length == LENGTH_UNKNOWN || spool_has_room_for(&gateway->upload->spool, length)
               ? 0
               : refuse_for_room(gateway);
}

static int count_against_worker(struct gateway *gateway, size_t bytes) {
    int64_t limit = gateway->settings->collected_bytes;
    if (limit == EDGE_OFF || gateway->transaction.request.body_length != LENGTH_UNKNOWN)
        return 0;
    struct upload *upload = gateway->upload;
    upload->counted += bytes;
    upload->services->collected_bytes += bytes;
    if (upload->services->collected_bytes <= (uint64_t)limit)
        return 0;
    exchange_log(gateway->exchange, EDGE_LOG_ERROR,
                 "can't buffer the request's body: the worker's limit is %lld bytes",
                 (long long)limit);
    return upload->counted > (uint64_t)limit ? 413 : 503;
}

static int collect_slice(struct gateway *gateway, const struct slice *slice,
                         enum body_status status) {
    if (status == BODY_FAILED)
        return status_of_failed_body(gateway->exchange);
    int refusal = count_against_worker(gateway, slice->length);
    if (refusal)
        return refusal;
    return spool_append(&gateway->upload->spool, slice, status == BODY_LAST) ? 0 : 503;
}

static enum step fail_to_collect(struct gateway *gateway, int status) {
    gateway_forget_body(gateway);
    return respond_error(gateway->exchange, status);
}

static bool must_collect(const struct gateway *gateway) {
    uint64_t length = gateway->transaction.request.body_length;
    return length && !gateway->body_was_collected &&
           (gateway->settings->collect_body == EDGE_ON ||
            (length == LENGTH_UNKNOWN && gateway->settings->chunk_requests == EDGE_OFF));
}

enum step gateway_collect(struct gateway *gateway) {
    struct exchange *exchange = gateway->exchange;
    if (!must_collect(gateway) || exchange->webtransport)
        return STEP_NEXT;
    int failure = gateway->upload ? 0 : begin_collecting(gateway);
    for (int pulls = 0; !failure && !gateway->upload->spool.is_ended; pulls++) {
        enum spool_state state = spool_advance(&gateway->upload->spool);
        if (state == SPOOL_FULL)
            return fail_to_collect(gateway, refuse_for_room(gateway));
        if (pulls == PULLS_PER_TURN)
            loop_defer(exchange_loop(exchange), exchange->task);
        if (state == SPOOL_BUSY || pulls == PULLS_PER_TURN)
            return STEP_WAIT;
        struct slice slice;
        enum body_status status = exchange_pull_request(exchange, PAGE_BYTES, &slice);
        if (status == BODY_WAIT)
            return STEP_WAIT;
        failure = collect_slice(gateway, &slice, status);
        slice_release(&slice);
    }
    if (failure)
        return fail_to_collect(gateway, failure);
    gateway->transaction.request.body_length = spool_length(&gateway->upload->spool);
    gateway->transaction.states_length = gateway->body_was_collected = true;
    gateway->began_at = exchange_loop(exchange)->now;
    return STEP_NEXT;
}

static bool may_be_wanted_again(const struct gateway *gateway) {
    uint64_t length = gateway->transaction.request.body_length;
    return (length == LENGTH_UNKNOWN || length <= LARGEST_KEPT_BODY) &&
           (gateway->transaction.options.protocol->is_multiplexed || gateway_may_repeat(gateway) ||
            gateway->exchange->scope->error_pages.has_named);
}

static bool keep_streamed_slice(struct gateway *gateway, const struct slice *slice, bool is_last) {
    if (gateway->body_is_lost || !may_be_wanted_again(gateway) ||
        (!gateway->upload && !begin_upload(gateway, LARGEST_KEPT_BODY, 0)))
        return false;
    struct spool *spool = &gateway->upload->spool;
    if (spool_length(spool) + slice->length > LARGEST_KEPT_BODY ||
        spool_advance(spool) != SPOOL_OPEN || !spool_append(spool, slice, is_last))
        return false;
    spool_skip_to_end(spool);
    return true;
}

static enum body_status pull_kept(struct gateway *gateway, struct demand demand,
                                  struct slice *slice) {
    struct spool *spool = &gateway->upload->spool;
    enum body_status status = body_pull(&spool->body, demand, slice);
    if (status == BODY_FAILED)
        gateway->exchange->request_failure = refuse_for_room(gateway);
    return status;
}

static enum body_status pull_streamed(struct gateway *gateway, size_t limit, struct slice *slice) {
    enum body_status status = exchange_pull_request(gateway->exchange, limit, slice);
    if (status == BODY_FAILED ||
        (status != BODY_WAIT && !keep_streamed_slice(gateway, slice, status == BODY_LAST)))
        gateway_forget_body(gateway);
    return status;
}

static bool copy_trailers(struct gateway *gateway) {
    struct fields *copy = &gateway->transaction.request.trailers;
    copy->count = 0;
    VECTOR_FOR_EACH (const struct field, field, &gateway->exchange->request.trailers)
        if (gateway->passes_trailer && field_is_fit_for_trailer(field) &&
            gateway->passes_trailer(gateway, field) &&
            !fields_add(copy, &gateway->exchange->arena, *field))
            return false;
    return true;
}

static enum body_status pull_fixed(struct body *body, struct demand demand, struct slice *slice) {
    struct gateway *gateway = CONTAINER_OF(body, struct gateway, transaction.request_body);
    *slice = slice_borrow(
        text_head(text_skip(gateway->fixed_body, gateway->fixed_bytes_sent), demand.limit));
    gateway->fixed_bytes_sent += slice->length;
    return gateway->fixed_bytes_sent < gateway->fixed_body.length ? BODY_MORE : BODY_LAST;
}

bool gateway_settle_body(struct gateway *gateway) {
    struct transaction *transaction = &gateway->transaction;
    if (gateway->target->body) {
        gateway->fixed_body =
            template_expand(gateway->exchange, gateway->target->body, CONTEXT_PLAIN);
        transaction->request_body = (struct body){.pull = pull_fixed};
        transaction->request.body_length = gateway->fixed_body.length;
        transaction->states_length = true;
        transaction->expects_trailers = false;
        return gateway->fixed_body.data != NULL;
    }
    if (!gateway->body_was_collected)
        return true;
    bool is_copied = copy_trailers(gateway);
    transaction->expects_trailers = transaction->request.trailers.count > 0;
    return is_copied;
}

static enum body_status pull(struct body *body, struct demand demand, struct slice *slice) {
    struct gateway *gateway = CONTAINER_OF(body, struct gateway, transaction.request_body);
    const struct upload *upload = gateway->upload;
    enum body_status status = upload && (spool_has_unread(&upload->spool) || upload->spool.is_ended)
                                  ? pull_kept(gateway, demand, slice)
                                  : pull_streamed(gateway, demand.limit, slice);
    if (status == BODY_LAST && !copy_trailers(gateway)) {
        slice_release(slice);
        gateway->exchange->request_failure = 503;
        status = BODY_FAILED;
    }
    if (status == BODY_FAILED)
        gateway->failure_status = status_of_failed_body(gateway->exchange);
    return status;
}

/* Spliced bytes can't be kept, so this starts only once keeping the body has been given up. */
static size_t splice(struct body *body, struct channel *to) {
    struct gateway *gateway = CONTAINER_OF(body, struct gateway, transaction.request_body);
    struct body *source = gateway->exchange->request_body;
    size_t count = gateway->body_is_lost && source->splice ? source->splice(source, to) : 0;
    gateway->exchange->request_bytes += count;
    return count;
}

void gateway_attach_request_body(struct gateway *gateway) {
    gateway->transaction.request_body = (struct body){pull, splice};
}

void gateway_rewind_body(struct gateway *gateway) {
    gateway->fixed_bytes_sent = 0;
    if (gateway->upload)
        spool_rewind(&gateway->upload->spool);
}

void gateway_hand_over_body(struct gateway *gateway) {
    struct exchange *exchange = gateway->exchange;
    struct upload *upload = gateway->upload;
    if (!upload || exchange->request_failure) {
        gateway_forget_body(gateway);
        return;
    }
    spool_rewind(&upload->spool);
    upload->handed_over.pull = pull_handed_over;
    upload->rest = exchange->request_body;
    exchange->request_body = &upload->handed_over;
    exchange->request_bytes = 0;
    gateway->upload = NULL;
}
