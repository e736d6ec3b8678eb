/* Metrics, for Prometheus and for the host. docs/operations.md lists them. */
#ifndef EDGE_METRICS_H
#define EDGE_METRICS_H

#include "common.h"

#ifdef __cplusplus
extern "C" {
#endif

enum {
    EDGE_METRICS_PROMETHEUS = 1, /* The text format, version 0.0.4. */
    EDGE_METRICS_STUB_STATUS,    /* The four lines of nginx's stub_status. */
};

typedef struct edge_metrics_options {
    size_t size;
    const edge_origin *origin;
    int64_t format; /* Default EDGE_METRICS_PROMETHEUS. */
} edge_metrics_options;

#define EDGE_METRICS(...) EDGE_OPTIONS(edge_metrics_options, __VA_ARGS__)

/*
 * Answers the requests that end in this location or site, but not in those inside it, with the
 * whole server's numbers. Guard it like any other location.
 */
EDGE_API int edge_serve_metrics(edge_scope *scope, const edge_metrics_options *options);

enum {
    EDGE_METRIC_COUNTER = 1,
    EDGE_METRIC_GAUGE,
    EDGE_METRIC_HISTOGRAM,
};

/* One sample. It and its strings last until the sink returns. Later releases may append fields. */
typedef struct edge_metric {
    size_t size;
    const char *name;   /* Such as "edge_requests_total". */
    const char *family; /* The name, less a histogram's "_bucket", "_sum" or "_count". */
    const char *help;
    const char *const *labels; /* A list of names and values in turn, not escaped. */
    const void *reserved;
    int64_t type; /* An EDGE_METRIC_* value. */
    double value;
} edge_metric;

typedef void edge_metric_sink(void *user, const edge_metric *metric);

/*
 * Calls the sink for every sample, on this thread and with no lock held. Like edge_read_metric(),
 * it is safe from any thread until the server is freed, whether or not it runs.
 */
EDGE_API int edge_read_metrics(edge_server *server, edge_metric_sink *sink, void *user);

/*
 * Sums the samples of this name that have all of `labels`: NULL, or a list of names and values in
 * turn. The sum is zero if none has. A name that no metric has is EDGE_ERROR_INVALID, which in
 * this call leaves no message and doesn't stick.
 */
EDGE_API int edge_read_metric(edge_server *server, const char *name, const char *const *labels,
                              double *value);

#ifdef __cplusplus
}
#endif

#endif
