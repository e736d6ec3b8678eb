/* Iterating over every metric's samples, a few at a time and in constant memory. */
#pragma once

#include "metrics/registry.h"

#include <edge/metrics.h>

/* A label with fixed values, which stand for consecutive counters. */
struct dimension {
    const char *name;
    const char *values[8]; /* Up to a NULL. */
};

struct family {
    const char *name;
    int type; /* An EDGE_METRIC_* value. */
    const char *help;
    unsigned first; /* An index into the counters, or into a series' values. */
    const struct dimension *outer, *inner;
    bool has_series;
    enum series_kind kind;
};

extern const struct family metric_families[];
extern const size_t metric_family_count;
/* Each kind's label names. The second is NULL for a kind with one label. */
extern const char *const series_label_names[SERIES_KINDS][2];

struct sample {
    const struct family *family;
    const char *suffix;        /* Follows the name; empty except in a histogram. */
    const char *const *labels; /* Names and values in turn, up to a NULL. */
    uint64_t value;
    bool is_in_microseconds;
};

typedef void sample_sink(void *user, const struct sample *sample);

struct metrics_reader {
    struct metrics *metrics;
    size_t family;
    struct series *series; /* Retained, to keep the reader's place. */
    uint64_t serial;       /* Newer series are left out, so that no name can come twice. */
    uint64_t counters[COUNTER_KINDS];
};

void metrics_reader_begin(struct metrics_reader *reader, struct metrics *metrics);
/* The reader need not have reached the end. */
void metrics_reader_end(struct metrics_reader *reader);
/* Passes at most one series to the sink, with no lock held. Returns false at the end. */
bool metrics_reader_step(struct metrics_reader *reader, sample_sink *sink, void *user);

/* Gives `visit` the labels and the values of each series of one kind, with no lock held. */
void metrics_visit_series(struct metrics *metrics, enum series_kind kind,
                          void (*visit)(void *user, const char *const labels[2],
                                        const uint64_t *values),
                          void *user);
