/*
 * A response's body on its way to the client. It is passed on as it comes, and only once the
 * client has fallen behind is it read ahead into a spool, so that the upstream can finish.
 */
#include "gateway/private.h"

/*
 * A client is behind if bytes have been ready for it this long, and it took less than that much
 * meanwhile. A faster client holds the upstream up for less time than the disk would cost.
 */
enum {
    LAG_MS = 50
};
#define KEEPING_UP_BYTES (4 * MIB)

enum {
    READS_PER_TURN = 8
};

struct download {
    struct spool spool;
    bool is_lost; /* Some bytes couldn't be kept, so none that follow may be sent. */
    bool has_warned;
};

static void begin_lag(struct gateway *gateway) {
    if (gateway->reads_ahead && gateway->transaction.is_open &&
        !idle_timeout_wait(&gateway->lag, LAG_MS))
        gateway->taken_in_lag = 0;
}

static void end_lag(struct gateway *gateway) {
    idle_timeout_end(&gateway->lag);
    gateway->taken_in_lag = 0;
}

static void note_taken(struct gateway *gateway, size_t bytes) {
    gateway->taken_in_lag += bytes;
    if (gateway->taken_in_lag >= KEEPING_UP_BYTES)
        end_lag(gateway);
    begin_lag(gateway);
}

static bool pass_trailers(struct gateway *gateway) {
    struct exchange *exchange = gateway->exchange;
    const struct fields *trailers = gateway->told.trailers = gateway->transaction.trailers;
    if (!trailers || gateway->settings->pass_trailers == EDGE_OFF)
        return true;
    struct fields *copy = ARENA_NEW(&exchange->arena, struct fields);
    if (!copy)
        return false;
    VECTOR_FOR_EACH (const struct field, field, trailers)
        if (field_is_fit_for_trailer(field) && !gateway_hides(gateway, field) &&
            !fields_add(copy, &exchange->arena, *field))
            return false;
    exchange->trailers = copy->count ? copy : NULL;
    return true;
}

static enum body_status read_body(struct gateway *gateway, size_t limit, struct slice *slice) {
    enum body_status status = gateway->pace ? gateway_read_paced(gateway, limit, slice)
                                            : transaction_read(&gateway->transaction, limit, slice);
    if (gateway->record)
        gateway->record->body_bytes += slice->length;
    if (status == BODY_LAST && !pass_trailers(gateway)) {
        slice_release(slice);
        gateway->failure_status = 503;
        status = BODY_FAILED;
    }
    if (status == BODY_LAST || status == BODY_FAILED)
        gateway_disconnect(gateway, status == BODY_LAST);
    return status;
}

static bool is_spooling(const struct gateway *gateway) {
    const struct download *download = gateway->download;
    return download &&
           (spool_has_unread(&download->spool) || download->spool.is_ended || download->is_lost);
}

static enum body_status pull_spooled(struct gateway *gateway, struct demand demand,
                                     struct slice *slice) {
    struct spool *spool = &gateway->download->spool;
    if (gateway->download->is_lost)
        return BODY_FAILED;
    bool was_full = spool_advance(spool) == SPOOL_FULL;
    enum body_status status = body_pull(&spool->body, demand, slice);
    if (status == BODY_FAILED)
        exchange_log(gateway->exchange, EDGE_LOG_ERROR, "can't send the buffered response: %s",
                     spool_failure(spool).text);
    if (!spool_has_unread(spool)) {
        end_lag(gateway);
        begin_lag(gateway);
    } else if (was_full && slice->length && gateway->transaction.is_open) {
        loop_defer(exchange_loop(gateway->exchange), gateway->exchange->task);
    }
    return status;
}

static enum body_status pull(struct body *body, struct demand demand, struct slice *slice) {
    struct gateway *gateway = CONTAINER_OF(body, struct gateway, response_body);
    if (is_spooling(gateway))
        return pull_spooled(gateway, demand, slice);
    enum body_status status = read_body(gateway, demand.limit, slice);
    if (status == BODY_MORE)
        note_taken(gateway, slice->length);
    else
        end_lag(gateway);
    return status;
}

static size_t splice(struct body *body, struct channel *to) {
    struct gateway *gateway = CONTAINER_OF(body, struct gateway, response_body);
    size_t count =
        is_spooling(gateway) || gateway->pace ? 0 : transaction_splice(&gateway->transaction, to);
    if (gateway->record)
        gateway->record->body_bytes += count;
    if (count)
        note_taken(gateway, count);
    return count;
}

static bool begin_download(struct gateway *gateway) {
    gateway->download = ARENA_NEW(&gateway->exchange->arena, struct download);
    if (!gateway->download)
        return false;
    struct spool_options options = gateway_spool_options(gateway->exchange, SPOOL_QUEUE);
    options.folder = gateway->target->response_folder;
    options.memory_bytes = (size_t)gateway->settings->response_memory_bytes;
    options.file_bytes = (uint64_t)MAX(gateway->settings->response_file_bytes, 0);
    spool_init(&gateway->download->spool, &options);
    return true;
}

/* A spool that is full only makes the upstream wait for the client again. */
static bool has_room(struct gateway *gateway) {
    struct download *download = gateway->download;
    enum spool_state state = spool_advance(&download->spool);
    if (state == SPOOL_FULL && download->spool.was_refused && !download->has_warned) {
        download->has_warned = true;
        exchange_log(gateway->exchange, EDGE_LOG_WARNING,
                     "the response goes at its client's pace: %s",
                     spool_failure(&download->spool).text);
    }
    /* The upstream isn't to be timed while we take nothing from it. */
    if (state != SPOOL_OPEN)
        idle_timeout_end(&gateway->transaction.receiving);
    return state == SPOOL_OPEN;
}

/* Returns whether there may be more at once. A failure shows once the spool has been read. */
static bool read_one_slice(struct gateway *gateway) {
    struct download *download = gateway->download;
    struct slice slice = {0};
    enum body_status status = read_body(gateway, PAGE_BYTES, &slice);
    if (status == BODY_MORE || status == BODY_LAST)
        download->is_lost = !spool_append(&download->spool, &slice, status == BODY_LAST);
    slice_release(&slice);
    if (download->is_lost)
        gateway_disconnect(gateway, false);
    return status != BODY_WAIT;
}

void gateway_read_ahead(struct gateway *gateway) {
    if (transaction_has_input(&gateway->transaction))
        begin_lag(gateway);
    if (!gateway->download && (!gateway->lag.expired || !begin_download(gateway)))
        return;
    for (int reads = 0; has_room(gateway) && gateway->lag.expired; reads++) {
        if (reads == READS_PER_TURN)
            loop_defer(exchange_loop(gateway->exchange), gateway->exchange->task);
        if (reads == READS_PER_TURN || !read_one_slice(gateway))
            return;
    }
}

void gateway_attach_response_body(struct gateway *gateway) {
    gateway->response_body = (struct body){pull, splice};
    gateway->exchange->response_body = &gateway->response_body;
    gateway->reads_ahead = gateway->reads_ahead && !gateway->transaction.response_has_arrived;
    begin_lag(gateway);
}

void gateway_end_download(struct gateway *gateway) {
    if (gateway->download)
        spool_release(&gateway->download->spool);
    gateway->download = NULL;
    idle_timeout_release(&gateway->lag);
}
