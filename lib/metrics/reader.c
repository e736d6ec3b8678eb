/* Turning counters and series into labelled samples. */
#include "metrics/reader.h"

#include "metrics/private.h"

enum {
    MOST_LABELS = 4
};

/* A sample in the making. It is passed by value, so each level adds to its own. */
struct draft_sample {
    const struct family *family;
    sample_sink *sink;
    void *user;
    const char *labels[2 * MOST_LABELS + 1];
    size_t label_count;
};

static struct draft_sample with_label(struct draft_sample draft, const char *name,
                                      const char *value) {
    if (name) {
        draft.labels[draft.label_count++] = name;
        draft.labels[draft.label_count++] = value;
    }
    return draft;
}

static void give(struct draft_sample draft, const char *suffix, uint64_t value) {
    draft.sink(draft.user, &(struct sample){draft.family, suffix, draft.labels, value,
                                            .is_in_microseconds = strcmp(suffix, "_sum") == 0});
}

static void give_histogram(struct draft_sample draft, const uint64_t *values) {
    uint64_t count = 0;
    for (size_t i = 0; i <= HISTOGRAM_BOUNDS; i++) {
        count += values[i];
        give(with_label(draft, "le", histogram_bounds[i].label), "_bucket", count);
    }
    give(draft, "_sum", values[HISTOGRAM_SUM]);
    give(draft, "_count", count);
}

static void give_values(struct draft_sample draft, const uint64_t *values) {
    static const struct dimension none = {NULL, {""}};
    const struct family *family = draft.family;
    const struct dimension *outer = family->outer ? family->outer : &none;
    const struct dimension *inner = family->inner ? family->inner : &none;
    values += family->first;
    if (family->type == EDGE_METRIC_HISTOGRAM) {
        give_histogram(draft, values);
        return;
    }
    for (const char *const *row = outer->values; *row; row++)
        for (const char *const *column = inner->values; *column; column++)
            give(with_label(with_label(draft, outer->name, *row), inner->name, *column), "",
                 *values++);
}

static void give_next_series(struct metrics_reader *reader, struct draft_sample draft) {
    enum series_kind kind = draft.family->kind;
    uint64_t values[MOST_SERIES_VALUES];
    reader->series = series_next(reader->metrics, kind, reader->series, reader->serial, values);
    if (!reader->series)
        return;
    for (size_t i = 0; i < COUNT_OF(reader->series->labels); i++)
        draft = with_label(draft, series_label_names[kind][i], reader->series->labels[i]);
    give_values(draft, values);
}

bool metrics_reader_step(struct metrics_reader *reader, sample_sink *sink, void *user) {
    if (reader->family == metric_family_count)
        return false;
    struct draft_sample draft = {&metric_families[reader->family], sink, user, {NULL}, 0};
    if (draft.family->has_series)
        give_next_series(reader, draft);
    else
        give_values(draft, reader->counters);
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
