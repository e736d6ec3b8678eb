/* Whether a response is compressed, where its new body comes from, and how its head changes. */
#include "modules/compress/compress.h"

#include "exchange/respond.h"
#include "files/open_file.h"
#include "modules/cache/exported.h"
#include "modules/compress/exported.h"
#include "modules/headers/exported.h"

#include <inttypes.h>

/* Time stamps are coarse: a file this new could be written again and keep its identity. */
#define SETTLING_TIME (1 * SECOND)

static struct compress_worker *worker_of(const struct exchange *exchange) {
    return exchange->session.services->modules[MODULE_COMPRESS];
}

static bool rule_covers(const struct compression_rule *rule, struct text type, uint64_t length) {
    return length >= rule->min_bytes && media_type_is_among(type, rule->types);
}

/* The scope's own headers are added after this filter, and count as much as the response's. */
static bool must_stay_as_is(const struct exchange *exchange) {
    const struct fields *fields = &exchange->response.fields;
    return headers_forbid_compression(exchange->scope) ||
           fields_count(fields, FIELD_CONTENT_ENCODING) ||
           fields_have_token(fields, FIELD_CACHE_CONTROL, TEXT("no-transform"));
}

/* A static file's 206 and 304 are judged by the whole file, which they stand for. */
static struct codings codings_for_content(const struct exchange *exchange) {
    const struct compression_settings *settings = compression_of(exchange);
    const struct response *response = &exchange->response;
    const struct open_file *file = exchange->served.file;
    struct codings offered = {0};
    if ((!file && !status_allows_body(response->status)) || must_stay_as_is(exchange))
        return offered;
    struct text whole_type =
        file ? exchange->served.type : fields_get(&response->fields, FIELD_CONTENT_TYPE);
    struct text type = text_trim(text_split(&whole_type, ';'));
    uint64_t length = file ? file->status.size : response->body_length;
    for (size_t i = 0; i < settings->codings.count; i++)
        if (rule_covers(&settings->rules[settings->codings.items[i]], type, length))
            codings_add(&offered, settings->codings.items[i]);
    return offered;
}

static bool announce(struct exchange *exchange, enum coding coding) {
    exchange->response.body_length = LENGTH_UNKNOWN;
    fields_remove(&exchange->response.fields, FIELD_ACCEPT_RANGES);
    return respond_weaken_etags(exchange) &&
           respond_field(exchange, FIELD_CONTENT_ENCODING, TEXT("Content-Encoding"),
                         coding_name(coding));
}

/* No file has this device, so the response cache's bodies can't be taken for files. */
static bool find_key_of_stored(const struct exchange *exchange, struct cache_key *key) {
#if HAS_MODULE_CACHE
    uint64_t identity[2];
    if (!cache_identify_body(exchange, identity))
        return false;
    *key = (struct cache_key){UINT64_MAX - 1, identity[0], exchange->response.body_length,
                              .changed = identity[1]};
    return true;
#else
    (void)exchange, (void)key;
    return false;
#endif
}

static bool find_cache_key(const struct exchange *exchange, enum coding coding, int level,
                           struct cache_key *key) {
    const struct file_status *file = exchange->served.file ? &exchange->served.file->status : NULL;
    if (compression_of(exchange)->options->cache_bytes == EDGE_OFF ||
        (!file && !find_key_of_stored(exchange, key)))
        return false;
    if (file)
        *key = (struct cache_key){file->device, file->inode, file->size, .changed = file->changed};
    key->coding = coding;
    key->level = (uint32_t)level;
    return true;
}

static struct cache_entry *begin_entry(const struct exchange *exchange,
                                       const struct cache_key *key) {
    const struct loop *loop = exchange_loop(exchange);
    const struct open_file *file = exchange->served.file;
    uint64_t age_of_bytes = file && file->content ? loop->now - file->opened_at : 0;
    if (file && loop_wall_time(loop) < key->changed + SETTLING_TIME + age_of_bytes)
        return NULL;
    return cache_entry_begin(
        &worker_of(exchange)->cache, key,
        *(const size_t *)exchange->session.lease->snapshot->modules[MODULE_COMPRESS]);
}

/* Logs only at powers of two, so that a lasting overload can't fill the log. */
static void log_refusal(const struct exchange *exchange) {
    struct counters *counters = &exchange_loop(exchange)->counters;
    counter_add(counters, COUNTER_COMPRESSION_REFUSALS, 1);
    uint64_t count = atomic_load(&counters->values[COUNTER_COMPRESSION_REFUSALS]);
    if ((count & (count - 1)) == 0)
        exchange_log(exchange, EDGE_LOG_WARNING,
                     "responses sent uncompressed, for lack of memory to compress them: %" PRIu64,
                     count);
}

/* QUIC connections share a socket, so a connection is identified by its TLS session, if any. */
static struct encoder *take_encoder(struct exchange *exchange, enum coding coding, int level) {
    const struct session *session = &exchange->session;
    struct encoder_request request = {
        .coding = coding,
        .level = level,
        .length = exchange->response.body_length,
        .connection = session->tls ? (uintptr_t)session->tls : (uintptr_t)session->socket,
        .client = &exchange->session.client,
        .task = exchange->task,
    };
    return encoders_take(&worker_of(exchange)->encoders, &request);
}

static bool encode_with(struct exchange *exchange, enum coding coding, struct encoder *encoder,
                        struct cache_entry *entry) {
    exchange->response_body = encoded_body_new(exchange, encoder, entry);
    return exchange->response_body && announce(exchange, coding);
}

/* When memory is short, the lowest level of any coding is better than none. */
static bool compress_cheaply(struct exchange *exchange, const struct codings *taken) {
    for (size_t i = 0; i < taken->count; i++) {
        struct encoder *encoder = take_encoder(exchange, taken->items[i], 1);
        if (encoder)
            return encode_with(exchange, taken->items[i], encoder, NULL);
    }
    log_refusal(exchange);
    return true;
}

static bool compress_body(struct exchange *exchange, const struct codings *taken) {
    enum coding coding = taken->items[0];
    int level = compression_of(exchange)->rules[coding].level;
    struct cache_key key;
    struct slice cached;
    bool cacheable = find_cache_key(exchange, coding, level, &key);
    if (cacheable && compressed_cache_find(&worker_of(exchange)->cache, &key, &cached))
        return respond_set_body(exchange, cached) && announce(exchange, coding);

    struct encoder *encoder = take_encoder(exchange, coding, level);
    if (!encoder)
        return compress_cheaply(exchange, taken);
    return encode_with(exchange, coding, encoder, cacheable ? begin_entry(exchange, &key) : NULL);
}

static bool compress(struct exchange *exchange) {
    struct codings offered = codings_for_content(exchange);
    if (!offered.count)
        return true;
    if (!compress_add_vary(exchange))
        return false;
    struct codings taken = compress_negotiate(exchange, &offered);
    if (!taken.count || exchange->response.status == 206)
        return true;
    if (exchange->response.status == 304)
        return respond_weaken_etags(exchange);
    if (exchange->request.method == METHOD_HEAD)
        return announce(exchange, taken.items[0]);
    return !exchange->response_body || compress_body(exchange, &taken);
}

enum step compress_filter(struct exchange *exchange, const void *data) {
    (void)data;
    return exchange->is_tunnel || compress(exchange) ? STEP_NEXT : STEP_ABORT;
}
