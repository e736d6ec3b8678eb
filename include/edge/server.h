/* A server: create it, configure it, check it and free it. running.h has how it is run. */
#ifndef EDGE_SERVER_H
#define EDGE_SERVER_H

#include "common.h"

#ifdef __cplusplus
extern "C" {
#endif

enum {
    EDGE_LOG_ERROR = 1,
    EDGE_LOG_WARNING,
    EDGE_LOG_INFO,
    EDGE_LOG_DEBUG
};

typedef struct edge_log_record {
    size_t size;
    const char *message; /* One line, with no control characters. Valid during the call. */
    int64_t level;
    const char *label; /* For a line about a request, its scope's: see observe.h. May be NULL. */
    const void *reserved;
    /* For such a line, what its message ends with: names and values in turn. May be NULL. */
    const char *const *details;
    const void *also_reserved;
} edge_log_record;

/* Called on the server's threads and in calls on it, perhaps at once. It should not block. */
typedef void edge_log_sink(void *user, const edge_log_record *record);

enum {
    EDGE_WORKER_PER_CORE = -1
};

/* As realloc(), and a size of zero frees. Called on the server's threads, and in handles' calls. */
typedef void *edge_allocator(void *user, void *pointer, size_t size);

typedef void edge_cleanup(void *user);

typedef struct edge_server_options {
    size_t size;
    const edge_origin *origin;
    edge_log_sink *log; /* Default: the library says nothing. */
    void *log_user;
    const char *base_directory; /* Where relative paths start. Default: the working directory. */
    /*
     * A server that starts as root gives the whole process to this user, once it has bound its
     * listeners and opened its logs, or else fails to start. Default: it stays who it is.
     */
    const char *user;
    const char *group; /* Default: the user's own. */
    const void *reserved;
    /* Only edge_server_new() takes these four. The allocator must outlast every handle. */
    edge_allocator *allocator; /* Default: the C library's. */
    void *allocator_user;
    /*
     * Called once, on any thread, when the server has been freed and no request that a reload gave
     * its configuration is left. No callback of that configuration comes afterwards, though the
     * `release` of bytes that were lent to a response still may.
     */
    edge_cleanup *cleanup;
    void *cleanup_user;
    int64_t log_level;              /* The least severe to pass on. Default EDGE_LOG_INFO. */
    int64_t workers;                /* Threads that serve, or EDGE_WORKER_PER_CORE. Default 1. */
    int64_t connections_per_worker; /* Then the longest idle make way. Default 10,000. */
    int64_t file_threads;           /* Threads that wait for the disk. Default 4. */
    /*
     * How long requests get to finish at a stop. Default 10 s. With EDGE_OFF only their own
     * timeouts apply, and tunnels and event streams get 10 s.
     */
    int64_t shutdown_timeout_ms;
    /* Open at once, over all workers; trusted proxies don't count. Default EDGE_OFF, for any. */
    int64_t connections_per_address;
    int64_t tracked_clients; /* The size of each table of clients. Default 100,000. */

    /*
     * For edge_server_new() only. Past seven eighths of it a new connection needs an idle one to
     * make way, and at it the requests that need more fail. It counts the library's own
     * allocations. Default: none.
     */
    int64_t memory_limit_bytes;

    /*
     * After edge_stop() it serves as before for this long, while $server_stopping is 1, so that a
     * balancer's probe fails before any client is refused. Default EDGE_OFF.
     */
    int64_t shutdown_delay_ms;

    /*
     * After a burst, has glibc give the free pages of the whole process's heap back to the system,
     * with malloc_trim(). Other threads' allocations may wait for that. Default EDGE_OFF.
     */
    edge_switch trim_heap;
} edge_server_options;

#define EDGE_SERVER(...) EDGE_OPTIONS(edge_server_options, __VA_ARGS__)

/* `options` may be NULL. Returns NULL only when out of memory. */
EDGE_API edge_server *edge_server_new(const edge_server_options *options);

/* Sets more of the options that edge_server_new() takes. */
EDGE_API int edge_server_configure(edge_server *server, const edge_server_options *options);

/* The root of the scope tree: every site inherits what is set here. */
EDGE_API edge_scope *edge_server_scope(edge_server *server);

/*
 * One line on the first failed configuration call, or else on why a check, a start or a reload from
 * this server last failed, or else on the latest call that was refused; "" if there is none of
 * these. Valid until the next call on this server.
 */
EDGE_API const char *edge_server_error(const edge_server *server);

/* What counts against `memory_limit_bytes` now; zero without one. Safe from any thread. */
EDGE_API size_t edge_memory_used(const edge_server *server);

typedef struct edge_diagnostic {
    size_t size;
    const edge_origin *origin; /* NULL if the call had none. */
    const char *message;
    const void *reserved;
    int64_t level; /* EDGE_LOG_ERROR, or a milder level for what doesn't fail the check. */
} edge_diagnostic;

typedef void edge_diagnostic_sink(void *user, const edge_diagnostic *diagnostic);

/*
 * Does all that edge_run() would, short of binding and serving, and tells `report`, which may be
 * NULL, of each fault: up to 100, failed configuration calls first.
 */
EDGE_API int edge_check(edge_server *server, edge_diagnostic_sink *report, void *user);

/*
 * A server that is still running is first stopped, at once. NULL is allowed. In a callback, or
 * while another call on the server is under way, it only does as edge_stop() and logs an error. In
 * a child that was forked while the server ran, it does nothing.
 */
EDGE_API void edge_server_free(edge_server *server);

#ifdef __cplusplus
}
#endif

#endif
