/* Serving the server's metrics, in Prometheus's text format or as nginx's stub_status. */
#include "modules/metrics/metrics.h"

#include "base/escape.h"
#include "exchange/respond.h"
#include "metrics/reader.h"

#include <inttypes.h>

/* Thousands of sites make megabytes, which are written as the client takes them. */
#define PIECE_BYTES (16 * KIB)
/* A piece may overshoot by one series. */
#define LARGEST_PIECE (1 * MIB)

struct scrape {
    struct body body;
    struct metrics_reader reader;
    const struct family *family; /* The last family whose HELP and TYPE were written. */
    struct buffer text;
    struct slice unsent;
    bool is_written;
};

static void introduce(const struct family *family, struct buffer *out) {
    static const char *const types[] = {[EDGE_METRIC_COUNTER] = "counter",
                                        [EDGE_METRIC_GAUGE] = "gauge",
                                        [EDGE_METRIC_HISTOGRAM] = "histogram"};
    buffer_format(out, "# HELP %s %s\n# TYPE %s %s\n", family->name, family->help, family->name,
                  types[family->type]);
}

static void write_labels(const char *const *labels, struct buffer *out) {
    for (const char *const *label = labels; *label; label += 2) {
        buffer_append_byte(out, label == labels ? '{' : ',');
        buffer_append(out, text_of(label[0]));
        buffer_append(out, TEXT("=\""));
        escape_label(text_of(label[1]), out);
        buffer_append(out, label[2] ? TEXT("\"") : TEXT("\"}"));
    }
}

static void write_sample(void *user, const struct sample *sample) {
    struct scrape *scrape = user;
    struct buffer *out = &scrape->text;
    if (scrape->family != sample->family)
        introduce(sample->family, out);
    scrape->family = sample->family;
    buffer_append(out, text_of(sample->family->name));
    buffer_append(out, text_of(sample->suffix));
    write_labels(sample->labels, out);
    buffer_append_byte(out, ' ');
    /* A double isn't used, since its decimal point would follow the host's locale. */
    if (sample->is_in_microseconds)
        buffer_format(out, "%" PRIu64 ".%06" PRIu64, sample->value / 1000000,
                      sample->value % 1000000);
    else
        buffer_append_number(out, sample->value);
    buffer_append_byte(out, '\n');
}

static bool write_piece(struct scrape *scrape) {
    struct buffer *text = &scrape->text;
    buffer_clear(text);
    while (!scrape->is_written && text->length < PIECE_BYTES)
        scrape->is_written = !metrics_reader_step(&scrape->reader, write_sample, scrape);
    slice_release(&scrape->unsent);
    return !text->failed &&
           (!text->length || slice_copy(&scrape->unsent, text->memory, buffer_text(text)));
}

static enum body_status pull_scrape(struct body *body, struct demand demand, struct slice *slice) {
    struct scrape *scrape = CONTAINER_OF(body, struct scrape, body);
    if (!scrape->unsent.length && !write_piece(scrape))
        return BODY_FAILED;
    *slice = slice_cut(&scrape->unsent, demand.limit);
    return scrape->is_written && !scrape->unsent.length ? BODY_LAST : BODY_MORE;
}

static void end_scrape(void *object) {
    struct scrape *scrape = object;
    metrics_reader_end(&scrape->reader);
    buffer_release(&scrape->text);
    slice_release(&scrape->unsent);
}

static enum step respond_to_scrape(struct exchange *exchange) {
    struct loop *loop = exchange_loop(exchange);
    struct scrape *scrape = ARENA_NEW(&exchange->arena, struct scrape);
    if (!scrape)
        return respond_error(exchange, 500);
    scrape->body.pull = pull_scrape;
    scrape->text = buffer_growing(NULL, 0, loop->memory, LARGEST_PIECE);
    metrics_reader_begin(&scrape->reader, loop->counters.metrics);
    if (!arena_on_release(&exchange->arena, end_scrape, scrape) ||
        !respond_field(exchange, FIELD_CONTENT_TYPE, TEXT("Content-Type"),
                       TEXT("text/plain; version=0.0.4; charset=utf-8")))
        return respond_error(exchange, 500);
    exchange->response.status = 200;
    exchange->response.body_length = LENGTH_UNKNOWN;
    exchange->response_body = &scrape->body;
    return STEP_RESPOND;
}

static void write_stub_status(const uint64_t *counts, struct buffer *out) {
    uint64_t open = counts[COUNTER_OPEN_TCP] + counts[COUNTER_OPEN_QUIC];
    uint64_t handled = counts[COUNTER_ACCEPTED_TCP] + counts[COUNTER_ACCEPTED_QUIC];
    uint64_t busy = counts[COUNTER_READING] + counts[COUNTER_SERVING];
    uint64_t requests = 0;
    for (size_t i = 0; i < PROTOCOL_LABELS; i++)
        requests += counts[COUNTER_REQUESTS + i];
    buffer_format(out, "Active connections: %" PRIu64 " \nserver accepts handled requests\n", open);
    buffer_format(out, " %" PRIu64 " %" PRIu64 " %" PRIu64 " \n",
                  handled + counts[COUNTER_REFUSED_WORKER_FULL], handled, requests);
    buffer_format(out, "Reading: %" PRIu64 " Writing: %" PRIu64 " Waiting: %" PRIu64 " \n",
                  counts[COUNTER_READING], counts[COUNTER_SERVING], open - MIN(open, busy));
}

static enum step respond_with_stub_status(struct exchange *exchange) {
    uint64_t counts[COUNTER_KINDS];
    metrics_sum(exchange_loop(exchange)->counters.metrics, counts);
    char storage[256];
    struct buffer page = buffer_over(storage, sizeof storage);
    write_stub_status(counts, &page);
    struct text kept = arena_copy(&exchange->arena, buffer_text(&page));
    return kept.data ? respond_with(exchange, 200, TEXT("text/plain"), slice_borrow(kept))
                     : respond_error(exchange, 500);
}

static enum step answer(struct exchange *exchange, const void *data) {
    const edge_metrics_options *options = data;
    if (exchange->request.method != METHOD_GET && exchange->request.method != METHOD_HEAD)
        return respond_only_to_reads(exchange);
    return options->format == EDGE_METRICS_STUB_STATUS ? respond_with_stub_status(exchange)
                                                       : respond_to_scrape(exchange);
}

static enum step explain(struct exchange *exchange, const void *data) {
    EXPLAIN(exchange, EDGE_STEP_HANDLER, options_origin(data), "metrics");
    return STEP_EXPLAINED;
}

static void compile(struct compiler *compiler, struct scope *scope) {
    FOR_EACH_CALL (call, scope->source, &metrics_schema)
        compile_set_handler(compiler, scope,
                            (struct handler){{answer, explain, call->options},
                                             "metrics",
                                             .origin = options_origin(call->options)});
}

static struct text connections(struct exchange *exchange, struct text state) {
    uint64_t counts[COUNTER_KINDS];
    metrics_sum(exchange_loop(exchange)->counters.metrics, counts);
    uint64_t open = counts[COUNTER_OPEN_TCP] + counts[COUNTER_OPEN_QUIC];
    uint64_t busy = counts[COUNTER_READING] + counts[COUNTER_SERVING];
    uint64_t count = text_equal(state, TEXT("reading"))   ? counts[COUNTER_READING]
                     : text_equal(state, TEXT("writing")) ? counts[COUNTER_SERVING]
                     : text_equal(state, TEXT("waiting")) ? open - MIN(open, busy)
                                                          : open;
    char digits[LONGEST_NUMBER];
    return arena_copy(&exchange->arena, number_text(digits, count));
}

/* An explained request belongs to no running server, and so has no counts. */
#define CONNECTIONS(state)                                                                  \
    static struct text state##_connections(struct exchange *exchange, struct text member) { \
        (void)member;                                                                       \
        return exchange->explaining ? TEXT("0") : connections(exchange, TEXT(#state));      \
    }
CONNECTIONS(active)
CONNECTIONS(reading)
CONNECTIONS(waiting)
CONNECTIONS(writing)

static const struct variable variables[] = {
    {"connections_active", active_connections, .flags = VARIABLE_IS_NOT_RESERVED},
    {"connections_reading", reading_connections, .flags = VARIABLE_IS_NOT_RESERVED},
    {"connections_waiting", waiting_connections, .flags = VARIABLE_IS_NOT_RESERVED},
    {"connections_writing", writing_connections, .flags = VARIABLE_IS_NOT_RESERVED},
    {0},
};

const struct module metrics_module = {.variables = variables, .compile = compile};
