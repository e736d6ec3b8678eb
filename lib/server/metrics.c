/* The exported calls on metrics. */
#include "metrics/reader.h"
#include "server/server.h"

enum {
    LONGEST_METRIC_NAME = 127
};

struct listener_of_samples {
    edge_metric_sink *sink;
    void *user;
};

struct query {
    const char *name;
    const char *const *labels;
    double sum;
};

static void hand_over(void *user, const struct sample *sample) {
    const struct listener_of_samples *host = user;
    char storage[LONGEST_METRIC_NAME + 1];
    struct buffer name = buffer_over(storage, sizeof storage);
    buffer_append(&name, text_of(sample->family->name));
    buffer_append(&name, text_of(sample->suffix));
    edge_metric metric = {
        .size = sizeof metric,
        .name = buffer_string(&name),
        .family = sample->family->name,
        .help = sample->family->help,
        .labels = sample->labels,
        .type = sample->family->type,
        .value = (double)sample->value / (sample->is_in_microseconds ? 1e6 : 1),
    };
    host->sink(host->user, &metric);
}

int edge_read_metrics(edge_server *server, edge_metric_sink *sink, void *user) {
    if (!server || !sink)
        return EDGE_ERROR_INVALID;
    struct metrics_reader reader;
    metrics_reader_begin(&reader, server->metrics);
    while (metrics_reader_step(&reader, hand_over, &(struct listener_of_samples){sink, user}))
        continue;
    metrics_reader_end(&reader);
    return EDGE_OK;
}

static bool has_label(const char *const *labels, const char *name, const char *value) {
    for (; *labels; labels += 2)
        if (strcmp(labels[0], name) == 0)
            return strcmp(labels[1], value) == 0;
    return false;
}

static void add_if_wanted(void *user, const edge_metric *metric) {
    struct query *query = user;
    if (strcmp(metric->name, query->name) != 0)
        return;
    for (const char *const *label = query->labels; label && *label; label += 2)
        if (!has_label(metric->labels, label[0], label[1]))
            return;
    query->sum += metric->value;
}

static bool names_a_sample(const struct family *family, struct text name) {
    struct text suffix = text_skip(name, strlen(family->name));
    if (!text_starts_with(name, text_of(family->name)))
        return false;
    if (family->type != EDGE_METRIC_HISTOGRAM)
        return suffix.length == 0;
    return text_equal(suffix, TEXT("_bucket")) || text_equal(suffix, TEXT("_sum")) ||
           text_equal(suffix, TEXT("_count"));
}

int edge_read_metric(edge_server *server, const char *name, const char *const *labels,
                     double *value) {
    size_t family = 0;
    while (family < metric_family_count && !names_a_sample(&metric_families[family], text_of(name)))
        family++;
    if (family == metric_family_count || !value || string_list_length(labels) % 2)
        return server ? server_refuse(server, EDGE_ERROR_INVALID,
                                      "no metric has that name, or a label has no value")
                      : EDGE_ERROR_INVALID;
    struct query query = {name, labels, 0};
    int status = edge_read_metrics(server, add_if_wanted, &query);
    *value = query.sum;
    return status;
}
