/*
 * Running a server: on its own threads, in the host's frame, or in the host's event loop; changing
 * its configuration meanwhile; and stopping it. While it runs, its own configuration is frozen.
 * Afterwards it can be changed, and the server can run again.
 *
 * Of these calls, a callback may make only edge_stop(), edge_stop_within(), edge_port() and
 * edge_listener_describe(), which are safe from any thread.
 */
#ifndef EDGE_RUNNING_H
#define EDGE_RUNNING_H

#include "common.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Binds the listeners and serves until edge_stop(). The first worker is the calling thread. */
EDGE_API int edge_run(edge_server *server);

/* Binds the listeners, and returns once the workers' threads are serving. */
EDGE_API int edge_start(edge_server *server);

/* Returns once a server that edge_start() or edge_open() began has stopped. One thread may wait. */
EDGE_API int edge_wait(edge_server *server);

/*
 * Asks the server to stop accepting, finish the requests under way and end its run; a second call
 * cuts them short. It doesn't wait. Safe from any thread and from a signal handler. If the server
 * isn't running, its next run is the one that stops.
 */
EDGE_API int edge_stop(edge_server *server);

/*
 * As a first edge_stop(), but whatever is still under way after `timeout_ms` is cut short. Calling
 * it again can only bring that time closer.
 */
EDGE_API int edge_stop_within(edge_server *server, int64_t timeout_ms);

/*
 * Gives a running server the configuration of `draft`, a server that isn't running. Requests under
 * way finish as they began, later ones get the new rules, and connections stay open unless their
 * listener has gone. Given itself, it reads its configuration's files again; once a draft has
 * replaced that configuration this is EDGE_ERROR_STATE, since it would bring the old rules back.
 *
 * On failure nothing has changed, and edge_server_error(draft) says why; a NULL draft is counted as
 * a failure too. Either way the draft is still the caller's, to free or to use again. The log sink
 * and the allocator stay the running server's. Safe from any thread but those of callbacks; after
 * edge_attach(), only on the loop's.
 */
EDGE_API int edge_reload(edge_server *server, edge_server *draft);

typedef struct edge_handover_options {
    size_t size;
    const void *reserved;
    /* One end of a Unix stream socket pair. It is duplicated, so close it after the call. */
    int64_t descriptor;
    int64_t timeout_ms; /* For the other server to do its part. Default 60 s. */
} edge_handover_options;

#define EDGE_HANDOVER(...) EDGE_OPTIONS(edge_handover_options, __VA_ARGS__)

/*
 * Upgrades with no dropped request. Gives a running server's sockets and keys to its successor,
 * which has the pair's other end, and waits until that serves. This server then takes no more
 * clients, and its run ends when its connections have. If the successor fails, this server goes on,
 * and edge_server_error() says why. Safe wherever edge_reload() is. Windows lacks these two calls.
 */
EDGE_API int edge_hand_over(edge_server *server, const edge_handover_options *options);

/* Makes a server the successor: its next start takes over from the one at the pair's other end. */
EDGE_API int edge_take_over(edge_server *server, const edge_handover_options *options);

/* Binds the listeners, for edge_poll() to serve. Only workers beyond the first get threads. */
EDGE_API int edge_open(edge_server *server);

typedef struct edge_poll_options {
    size_t size;
    const void *reserved;
    int64_t wait_us;         /* How long to wait if there is nothing to do. Default: not at all. */
    int64_t budget_us;       /* After working this long, it starts nothing more. Default 1 ms. */
    edge_switch report_busy; /* Return EDGE_BUSY in place of EDGE_OK when work is left. */
} edge_poll_options;

#define EDGE_POLL(...) EDGE_OPTIONS(edge_poll_options, __VA_ARGS__)

enum {
    EDGE_STOPPED = 1, /* The run has ended, after edge_stop(). */
    EDGE_BUSY = 2,    /* The budget ran out first, so poll again soon. */
};

/*
 * Does the first worker's work, callbacks included, on the calling thread: any, but one at a time.
 * `options` may be NULL. Returns EDGE_OK for as long as the server runs, then EDGE_STOPPED once,
 * and EDGE_ERROR_STATE after that.
 */
EDGE_API int edge_poll(edge_server *server, const edge_poll_options *options);

enum {
    EDGE_READABLE = 1 << 0,
    EDGE_WRITABLE = 1 << 1
};

/* Watch for these events, level-triggered, in place of any before. With none, stop watching. */
typedef void edge_watch_callback(void *user, edge_socket descriptor, int events);
/* Call edge_process() once after this long, in place of any earlier request. If negative, don't. */
typedef void edge_timer_callback(void *user, int64_t delay_ms);

typedef struct edge_loop_options {
    size_t size;
    edge_watch_callback *watch;
    edge_timer_callback *timer;
    void *user;
    int64_t budget_us; /* For each edge_process(), as in edge_poll_options. */
} edge_loop_options;

#define EDGE_LOOP(...) EDGE_OPTIONS(edge_loop_options, __VA_ARGS__)

/* As edge_open(), for the host's event loop to serve. The callbacks must not call the library. */
EDGE_API int edge_attach(edge_server *server, const edge_loop_options *loop);

/*
 * Tells an attached server that a descriptor has events, counting an error as both; or, with
 * EDGE_NO_SOCKET, that its timer has fired. Returns as edge_poll() does. By EDGE_STOPPED, every
 * watch and the timer have been cancelled.
 */
EDGE_API int edge_process(edge_server *server, edge_socket descriptor, int events);

typedef struct edge_socket_options {
    size_t size;
    const edge_origin *origin;
    int64_t descriptor; /* A TCP or Unix socket that is listening, or a UDP one that is bound. */
} edge_socket_options;

#define EDGE_SOCKET(...) EDGE_OPTIONS(edge_socket_options, __VA_ARGS__)

/*
 * Has the listener with this socket's address use it, and not bind one. The server makes it
 * non-blocking and takes a duplicate as it starts; the host's descriptor must be open until then.
 */
EDGE_API int edge_socket_adopt(edge_server *server, const edge_socket_options *options);

/* The port that a running server's first listener has, which may have asked for 0; or an error. */
EDGE_API int edge_port(edge_server *server);

typedef struct edge_listener_info {
    size_t size; /* The caller sets it. */
    const void *reserved;
    char address[128]; /* Such as "127.0.0.1:8080" or "unix:/run/app.sock". */
    int64_t port;      /* Zero for a Unix socket. */
    edge_switch tls;
    edge_switch udp;
} edge_listener_info;

/*
 * Describes a running server's listener: site by site in the order that they were added, and then
 * the relays'. Past the last, it returns EDGE_ERROR_INVALID.
 */
EDGE_API int edge_listener_describe(edge_server *server, size_t index, edge_listener_info *info);

#ifdef __cplusplus
}
#endif

#endif
