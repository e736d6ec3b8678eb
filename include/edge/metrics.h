/*
 * Metrics, for Prometheus and for the host, and a server's status. docs/reference/metrics.md and
 * status.md describe them.
 */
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

/* The text is valid during the call, and a NUL follows it. */
typedef void edge_status_sink(void *user, const char *text, size_t length);

typedef struct edge_status_options {
    size_t size;
    edge_status_sink *on_status; /* Required. It is called once, before the call returns. */
    void *user;
    const void *reserved;
    edge_switch as_tables; /* For people to read, in place of JSON. Default off. */
} edge_status_options;

#define EDGE_STATUS(...) EDGE_OPTIONS(edge_status_options, __VA_ARGS__)

/*
 * Describes a running server: its listeners, upstream servers, certificates, caches and limits.
 * Safe from any thread and from callbacks.
 */
EDGE_API int edge_read_status(edge_server *server, const edge_status_options *options);

typedef struct edge_status_page_options {
    size_t size;
    const edge_origin *origin;
    /*
     * Answer every request that gets this far, as when a hook of the host's has checked a login.
     * Default: only those from loopback, and those that a guard has vouched for.
     */
    edge_switch for_anyone;
} edge_status_page_options;

#define EDGE_STATUS_PAGE(...) EDGE_OPTIONS(edge_status_page_options, __VA_ARGS__)

/* Answers with a read-only page of live charts and tables, and to the query "json" with JSON. */
EDGE_API int edge_serve_status_page(edge_scope *scope, const edge_status_page_options *options);

#ifdef __cplusplus
}
#endif

#endif
