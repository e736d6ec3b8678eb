/* Access logs, syslog, each scope's part in the error log, and tracing. */
#ifndef EDGE_OBSERVE_H
#define EDGE_OBSERVE_H

#include "common.h"

#ifdef __cplusplus
extern "C" {
#endif

/* How a variable's value is written into a line. No choice lets a value break the line. */
enum {
    EDGE_ESCAPE_DEFAULT = 1, /* \xHH for '"', '\', control and non-ASCII bytes; "-" if empty. */
    EDGE_ESCAPE_JSON,        /* For the inside of a JSON string. */
    EDGE_ESCAPE_NONE,        /* As it is, except for \xHH for control bytes. */
};

typedef struct edge_log_format_options {
    size_t size;
    const edge_origin *origin;
    const char *name; /* Required. It may replace "main" or "json", but not "combined". */
    const char *line; /* Required: a template, without the final line break. */
    int64_t escape;   /* Default EDGE_ESCAPE_DEFAULT. */
    edge_switch
        for_relays; /* It is for relays' logs, which have formats of their own. Default off. */
} edge_log_format_options;

#define EDGE_LOG_FORMAT(...) EDGE_OPTIONS(edge_log_format_options, __VA_ARGS__)

/* Defines a format that any of the server's access logs can name. */
EDGE_API int edge_log_format_add(edge_server *server, const edge_log_format_options *options);

typedef struct edge_access_log_options {
    size_t size;
    const edge_origin *origin;
    /* A file that is appended to, or a destination as for edge_syslog_open(). Default: stderr. */
    const char *path;
    const char *format;    /* "main", the default; "combined"; "json"; or one that was added. */
    const char *condition; /* A template. A request for which it is "" or "0" is left out. */
    const void *reserved;
    edge_switch enabled; /* EDGE_OFF, with no other field, turns all of the scope's logs off. */
    /*
     * `path` is a template, whose variables can't lead out of the directory before them. Such files
     * are opened as lines come, with the rights of the server's user. If the scope's root has
     * variables too, a request whose root doesn't exist gets no line. Default off.
     */
    edge_switch path_is_template;
} edge_access_log_options;

#define EDGE_ACCESS_LOG(...) EDGE_OPTIONS(edge_access_log_options, __VA_ARGS__)

/*
 * Logs a line for each request that ends in the scope. A scope's own logs replace those that it
 * would inherit, and by default there are none. A server that has any runs one more thread, which
 * writes them: lines that a file can't take are dropped, and the log sink is told how many.
 */
EDGE_API int edge_access_log_add(edge_scope *scope, const edge_access_log_options *options);

/*
 * Has the access logs opened again by their paths, for after they have been renamed. It doesn't
 * wait, and no line is lost. Safe from any thread and from a signal handler.
 */
EDGE_API int edge_reopen_logs(edge_server *server);

typedef struct edge_error_log_options {
    size_t size;
    const edge_origin *origin;
    const char *label; /* Handed to the log sink with each line, so that it can sort them. */
    const void *reserved;
    int64_t level; /* An EDGE_LOG_* value. Default: the server's `log_level`. */
} edge_error_log_options;

#define EDGE_ERROR_LOG(...) EDGE_OPTIONS(edge_error_log_options, __VA_ARGS__)

/* For the log sink's lines about requests in this scope. */
EDGE_API int edge_set_error_log(edge_scope *scope, const edge_error_log_options *options);

typedef struct edge_syslog edge_syslog;

/*
 * For a log sink that sends its lines to syslog. `destination` is such as "syslog:server=192.0.2.1"
 * or "syslog:server=unix:/dev/log,facility=daemon,tag=web,nohostname". It may wait for a name
 * server. On failure it returns NULL, and edge_server_error() says why unless `server` is NULL.
 */
EDGE_API edge_syslog *edge_syslog_open(edge_server *server, const char *destination);
/* `level` is an EDGE_LOG_* value. It never waits, and is safe from any thread. */
EDGE_API int edge_syslog_write(const edge_syslog *syslog, int64_t level, const char *message);
EDGE_API void edge_syslog_close(edge_syslog *syslog);

typedef struct edge_tracing_options {
    size_t size;
    const edge_origin *origin;
    /*
     * Continues a request's W3C trace, or begins one, and gives upstreams and handlers a
     * traceparent header with a span of this server's. Default off.
     */
    edge_switch enabled;
} edge_tracing_options;

#define EDGE_TRACING(...) EDGE_OPTIONS(edge_tracing_options, __VA_ARGS__)

/* For the server or a site. */
EDGE_API int edge_set_tracing(edge_scope *scope, const edge_tracing_options *options);

#ifdef __cplusplus
}
#endif

#endif
