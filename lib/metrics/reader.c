/* Turning counters and series into labelled samples. */
#include "metrics/reader.h"

#include "metrics/private.h"

enum {
    MOST_LABELS = 4
};

/* A sample that is being labelled. It is passed by value, so each level adds to its own copy. */
struct partial_sample {
    const struct family *family;
    sample_sink *sink;
    void *user;
    const char *labels[2 * MOST_LABELS + 1];
    size_t label_count;
};

static struct partial_sample with_label(struct partial_sample partial, const char *name,
                                        const char *value) {
    if (name) {
        partial.labels[partial.label_count++] = name;
        partial.labels[partial.label_count++] = value;
    }
    return partial;
}

static void emit(struct partial_sample partial, const char *suffix, uint64_t value) {
    partial.sink(partial.user, &(struct sample){partial.family, suffix, partial.labels, value,
                                                .is_in_microseconds = strcmp(suffix, "_sum") == 0});
}

static void emit_histogram(struct partial_sample partial, const uint64_t *values) {
    uint64_t count = 0;
    for (size_t i = 0; i <= HISTOGRAM_BOUNDS; i++) {
        count += values[i];
        emit(with_label(partial, "le", histogram_bounds[i].label), "_bucket", count);
    }
    emit(partial, "_sum", values[HISTOGRAM_SUM]);
    emit(partial, "_count", count);
}

static void emit_values(struct partial_sample partial, const uint64_t *values) {
    static const struct dimension none = {NULL, {""}};
    const struct family *family = partial.family;
    const struct dimension *outer = family->outer ? family->outer : &none;
    const struct dimension *inner = family->inner ? family->inner : &none;
    values += family->first;
    if (family->type == EDGE_METRIC_HISTOGRAM) {
        emit_histogram(partial, values);
        return;
    }
    for (const char *const *row = outer->values; *row; row++)
        for (const char *const *column = inner->values; *column; column++)
            emit(with_label(with_label(partial, outer->name, *row), inner->name, *column), "",
                 *values++);
}

static void emit_next_series(struct metrics_reader *reader, struct partial_sample partial) {
    enum series_kind kind = partial.family->kind;
    uint64_t values[MOST_SERIES_VALUES];
    reader->series = series_next(reader->metrics, kind, reader->series, reader->serial, values);
    if (!reader->series)
        return;
    for (size_t i = 0; i < COUNT_OF(reader->series->labels); i++)
        partial = with_label(partial, series_label_names[kind][i], reader->series->labels[i]);
    emit_values(partial, values);
}

bool metrics_reader_step(struct metrics_reader *reader, sample_sink *sink, void *user) {
    if (reader->family == metric_family_count)
        return false;
    struct partial_sample partial = {&metric_families[reader->family], sink, user, {NULL}, 0};
    if (partial.family->has_series)
        emit_next_series(reader, partial);
    else
        emit_values(partial, reader->counters);
    reader->family += !reader->series;
    return true;
}

void metrics_reader_begin(struct metrics_reader *reader, struct metrics *metrics) {
    *reader = (struct metrics_reader){.metrics = metrics};
    metrics_sum(metrics, reader->counters);
    mutex_lock(&metrics->lock);
    reader->serial = metrics->next_serial;
    mutex_unlock(&metrics->lock);
}

void metrics_reader_end(struct metrics_reader *reader) {
    if (reader->series)
        series_release(reader->series);
    reader->series = NULL;
}

void metrics_visit_series(struct metrics *metrics, enum series_kind kind,
                          void (*visit)(void *user, const char *const labels[2],
                                        const uint64_t *values),
                          void *user) {
    uint64_t values[MOST_SERIES_VALUES];
    mutex_lock(&metrics->lock);
    uint64_t serial = metrics->next_serial;
    mutex_unlock(&metrics->lock);
    for (struct series *series = NULL;
         (series = series_next(metrics, kind, series, serial, values));)
        visit(user, series->labels, values);
}
