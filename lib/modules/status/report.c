/* Gathering a status from a snapshot and the metrics. docs/reference/status.md describes its
 * fields. */
#include "modules/status/status.h"

#include "metrics/reader.h"
#include "proto/tls/tls.h"

enum {
    SECONDS_PER_DAY = 86400,
    /* These are indexes among the cache's outcomes. */
    OUTCOME_HIT = 0,
    OUTCOMES = CACHE_EVICTIONS - CACHE_REQUESTS
};

struct reporting {
    const struct status_source *source;
    struct status_writer writer;
    const struct site *site;
};

static void write_count(struct status_writer *writer, const char *name, uint64_t count) {
    status_add_name(writer, name);
    status_add_number(writer, (int64_t)count);
}

static uint64_t sum(const uint64_t *values, size_t count, size_t stride) {
    uint64_t total = 0;
    for (size_t i = 0; i < count; i++)
        total += values[i * stride];
    return total;
}

static void add_duration(void *user, const char *const labels[2], const uint64_t *values) {
    (void)labels;
    *(uint64_t *)user += values[SITE_DURATION + HISTOGRAM_SUM];
}

static void write_totals(struct reporting *self) {
    struct status_writer *writer = &self->writer;
    uint64_t counts[COUNTER_KINDS];
    uint64_t microseconds = 0;
    metrics_sum(self->source->metrics, counts);
    metrics_visit_series(self->source->metrics, SERIES_SITE, add_duration, &microseconds);
    const uint64_t *responses = &counts[COUNTER_RESPONSES];
    status_add_name(writer, "version");
    status_add_text(writer, TEXT(PROJECT_VERSION));
    write_count(writer, "uptime_seconds",
                (uint64_t)MAX(self->source->now - (int64_t)counts[COUNTER_START_TIME], 0));
    write_count(writer, "workers", counts[COUNTER_WORKERS]);
    write_count(writer, "connections", counts[COUNTER_OPEN_TCP] + counts[COUNTER_OPEN_QUIC]);
    write_count(writer, "responses", sum(responses, (size_t)PROTOCOL_LABELS * STATUS_CLASSES, 1));
    write_count(writer, "responses_4xx", sum(responses + 3, PROTOCOL_LABELS, STATUS_CLASSES));
    write_count(writer, "responses_5xx", sum(responses + 4, PROTOCOL_LABELS, STATUS_CLASSES));
    write_count(writer, "response_time_us", microseconds);
    write_count(writer, "bytes_sent", counts[COUNTER_RESPONSE_BYTES]);
}

static struct text protocol_of(const struct binding *binding) {
    if (binding->relay)
        return binding->udp ? TEXT("udp") : binding->tls ? TEXT("tls") : TEXT("tcp");
    return binding->quic ? TEXT("quic") : binding->tls ? TEXT("https") : TEXT("http");
}

static void write_listeners(struct reporting *self) {
    status_begin_list(&self->writer, "listeners", EDGE_LIST("address", "protocol"));
    VECTOR_FOR_EACH (struct binding *const, binding, &self->source->snapshot->bindings) {
        char storage[ENDPOINT_TEXT_SIZE];
        struct buffer address = buffer_over(storage, sizeof storage);
        struct endpoint endpoint = binding_bound_endpoint(*binding);
        endpoint_write(&endpoint, &address);
        status_add_text(&self->writer, buffer_text(&address));
        status_add_text(&self->writer, protocol_of(*binding));
    }
    status_end_list(&self->writer);
}

static void write_certificate(struct reporting *self, struct text site, struct text subject,
                              struct text source, int64_t end) {
    int64_t left = end - self->source->now;
    status_add_text(&self->writer, site);
    status_add_text(&self->writer, subject);
    status_add_text(&self->writer, source);
    /* It rounds down, so that a certificate which has just expired has -1. */
    status_add_number(&self->writer, end ? left / SECONDS_PER_DAY - (left < 0) : -1);
}

static void visit_file(void *user, struct text subject, int64_t end) {
    struct reporting *self = user;
    write_certificate(self, self->site->name, subject, TEXT("file"), end);
}

static void visit_automatic(void *user, const char *const labels[2], const uint64_t *values) {
    write_certificate(user, text_of(labels[0]), TEXT(""),
                      values[CERTIFICATE_EXPIRY] ? TEXT("acme") : TEXT("acme, not yet issued"),
                      (int64_t)values[CERTIFICATE_EXPIRY]);
}

static void write_certificates(struct reporting *self) {
    status_begin_list(&self->writer, "certificates",
                      EDGE_LIST("site", "subject", "source", "days_left"));
    VECTOR_FOR_EACH (struct site *const, site, &self->source->snapshot->sites) {
        self->site = *site;
        if (self->site->tls)
            tls_context_list_certificates(self->site->tls, visit_file, self);
    }
    metrics_visit_series(self->source->metrics, SERIES_CERTIFICATE, visit_automatic, self);
    status_end_list(&self->writer);
}

static void visit_cache(void *user, const char *const labels[2], const uint64_t *values) {
    status_add_text(user, text_of(labels[0]));
    status_add_number(user, (int64_t)values[CACHE_ENTRIES]);
    status_add_number(user, (int64_t)values[CACHE_BYTES]);
    status_add_number(user, (int64_t)values[CACHE_BYTES + 1]);
    status_add_number(user, (int64_t)sum(&values[CACHE_REQUESTS], OUTCOMES, 1));
    status_add_number(user, (int64_t)values[CACHE_REQUESTS + OUTCOME_HIT]);
}

static void visit_zone(void *user, const char *const labels[2], const uint64_t *values) {
    status_add_text(user, text_of(labels[0]));
    status_add_text(user, text_of(labels[1]));
    status_add_number(user, (int64_t)values[TABLE_KEYS]);
    status_add_number(user, (int64_t)values[TABLE_CAPACITY]);
    status_add_number(user, (int64_t)values[TABLE_OVERFLOWS]);
}

struct buffer status_report(const struct status_source *source, const struct memory *memory,
                            bool as_tables) {
    struct reporting self = {source, .writer = status_writer_of(memory, as_tables)};
    struct status_writer *writer = &self.writer;
    write_totals(&self);
    write_listeners(&self);
    status_write_servers(source, writer);
    write_certificates(&self);
    status_begin_list(
        writer, "caches",
        EDGE_LIST("name", "entries", "memory_bytes", "disk_bytes", "requests", "hits"));
    metrics_visit_series(source->metrics, SERIES_CACHE, visit_cache, writer);
    status_end_list(writer);
    status_begin_list(writer, "limits", EDGE_LIST("zone", "kind", "keys", "capacity", "overflows"));
    metrics_visit_series(source->metrics, SERIES_ZONE, visit_zone, writer);
    status_end_list(writer);
    return status_writer_end(writer);
}
