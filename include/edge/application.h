/* What an application needs around its handlers: routes, events, random tokens and timers. */
#ifndef EDGE_APPLICATION_H
#define EDGE_APPLICATION_H

#include "handler.h"

#ifdef __cplusplus
extern "C" {
#endif

/*
 * Has the host answer one method on a path such as "/ports/:id", where ":id" stands for one
 * segment. `parent` is a site or a prefix location, whose guards and hooks the route inherits; the
 * path is written in full. The server's scope stands for the default site, as a NULL `parent` does
 * for a location. GET takes HEAD too, a NULL method takes any, and other methods get 405.
 *
 * A path with no parameter is an exact location. The others are regex locations, so of several that
 * fit a request the first to be added wins. The routes of one path must have the same parent.
 */
EDGE_API int edge_route(edge_scope *parent, const char *method, const char *path,
                        const edge_handler_options *options);

/*
 * A route's parameter, named without its ":", or NULL. It is decoded, and "%2F" gives a "/" in it.
 * The route's access hooks can read it too.
 */
EDGE_API const char *edge_request_param(edge_request *request, const char *name);

typedef struct edge_events_options {
    size_t size;
    const char *const *headers; /* As in edge_response. */
    int64_t keepalive_ms;       /* After this much silence a comment is sent. Default 15 s. */
} edge_events_options;

#define EDGE_EVENTS(...) EDGE_OPTIONS(edge_events_options, __VA_ARGS__)

/*
 * Answers with a stream of server-sent events, which may be silent for any time. `options` may be
 * NULL. Retain the request, subscribe it or give its handler an `on_end`, and end the stream with
 * an empty last chunk. A browser that reconnects has its last event's ID in the header
 * Last-Event-ID.
 */
EDGE_API int edge_respond_with_events(edge_request *request, const edge_events_options *options);

typedef struct edge_event {
    size_t size;
    const char *data; /* UTF-8, which may have line breaks. Without it no event fires. */
    const char *name; /* Default: "message". It has no line break, and neither has the ID. */
    const char *id;
    int64_t retry_ms;   /* How long the browser is to wait before it reconnects. */
    edge_switch latest; /* As in edge_message. */
} edge_event;

#define EDGE_EVENT(...) EDGE_OPTIONS(edge_event, __VA_ARGS__)

/* Sends all of the event or none of it, and gives the codes of edge_response_write(). */
EDGE_API int edge_event_send(edge_request *request, const edge_event *event);

/* Bytes from the system's secure generator. These two are safe from any thread. */
EDGE_API int edge_random_bytes(void *bytes, size_t count);
/* Fills `token` with letters, digits, "-" and "_", and a NUL. A size of 23 gives 132 bits. */
EDGE_API int edge_random_token(char *token, size_t size);
/* 1 if the two are equal, in a time that gives the secret away to nobody. 0 for NULL or "". */
EDGE_API int edge_secret_matches(const char *given, const char *secret);

/*
 * Timers, which run on the server's first worker: with edge_poll() or edge_process(), that is the
 * host's own thread. The callbacks of timers and of fetches never overlap, and must not block.
 *
 * These calls are safe from any thread, and from callbacks. What is asked for while the server
 * isn't running waits for its next run, and a reload changes nothing about it.
 */

typedef void edge_timer_fire_callback(void *user);
/* EDGE_OK if it has fired and doesn't repeat; else EDGE_ERROR_CLOSED. */
typedef void edge_timer_end_callback(void *user, int result);

typedef struct edge_timer_options {
    size_t size;
    edge_timer_fire_callback *on_fire; /* Required. */
    /* Exactly once, and last: also after edge_cancel(), a stop, or edge_server_free(). */
    edge_timer_end_callback *on_end;
    void *user;
    int64_t *id; /* If not NULL, it gets a number for edge_cancel() before any callback comes. */
    const void *reserved;
    int64_t delay_ms; /* Until it first fires. Default `interval_ms`, or else at once. */
    /* It fires again on this beat, and skips the beats that it is too late for. Default: never. */
    int64_t interval_ms;
} edge_timer_options;

#define EDGE_TIMER(...) EDGE_OPTIONS(edge_timer_options, __VA_ARGS__)

/* With a million timers waiting, it gives EDGE_ERROR_FULL. If it fails, no callback comes. */
EDGE_API int edge_timer_add(edge_server *server, const edge_timer_options *options);

/*
 * Ends a timer or a fetch, whose final callback follows on the worker. Called from another thread,
 * it may be too late to stop one more callback. EDGE_ERROR_CLOSED if that one has ended already.
 */
EDGE_API int edge_cancel(edge_server *server, int64_t id);

#ifdef __cplusplus
}
#endif

#endif
