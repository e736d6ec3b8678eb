/*
 * WebTransport over HTTP/3: sessions that are relayed to an upstream, or that the host serves.
 * Callbacks, handles and bytes follow the rules in handler.h. A session's final callback is
 * `on_close`, and a stream's is `on_stream_end`. Those of a session and its streams never overlap.
 */
#ifndef EDGE_WEBTRANSPORT_H
#define EDGE_WEBTRANSPORT_H

#include "websocket.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct edge_webtransport_access_options {
    size_t size;
    const edge_origin *origin;
    /*
     * The pages that may open sessions, as in "https://game.example:8443"; others get 403. "none"
     * admits clients that send no Origin, which no browser does. Default "*": any.
     */
    const char *const *origins;
    const void *reserved;
} edge_webtransport_access_options;

#define EDGE_WEBTRANSPORT_ACCESS(...) EDGE_OPTIONS(edge_webtransport_access_options, __VA_ARGS__)

EDGE_API int edge_set_webtransport_access(edge_scope *scope,
                                          const edge_webtransport_access_options *options);

typedef struct edge_webtransport_pass_options {
    size_t size;
    const edge_origin *origin;
    const char *url; /* As in edge_proxy_pass(), with "https://" and not a Unix socket. */
    const void *reserved;
} edge_webtransport_pass_options;

#define EDGE_WEBTRANSPORT_PASS(...) EDGE_OPTIONS(edge_webtransport_pass_options, __VA_ARGS__)

/*
 * Opens each of this location's sessions again on an HTTP/3 upstream, and relays between the two.
 * The proxy's headers, TLS settings, timeouts and retries apply. Other requests get 405.
 */
EDGE_API int edge_webtransport_pass(edge_scope *location,
                                    const edge_webtransport_pass_options *options);

typedef struct edge_webtransport edge_webtransport;
typedef struct edge_stream edge_stream;

/* Codes are the application's own, from 0 to UINT32_MAX, or one of these. */
enum {
    /* The session was lost, or a stream's error is the protocol's. */
    EDGE_WEBTRANSPORT_NO_CODE = -1,
    /* It fell too far behind its topics, or stopped their stream. The client gets the code 0. */
    EDGE_WEBTRANSPORT_TOO_SLOW = -2,
};

/* `request` is the CONNECT, for reading only. It is valid during the call, unless retained. */
typedef void edge_webtransport_open_callback(void *user, edge_webtransport *session,
                                             edge_request *request);
/* The datagram has `bytes` and `length`, and is valid during the call. */
typedef void edge_datagram_callback(void *user, edge_webtransport *session,
                                    const edge_message *datagram);
/* The code and the reason, in UTF-8, are those of whichever side closed first. */
typedef void edge_webtransport_close_callback(void *user, edge_webtransport *session, int64_t code,
                                              const char *reason);
typedef void edge_webtransport_callback(void *user, edge_webtransport *session);
typedef void edge_stream_callback(void *user, edge_stream *stream);
/* The chunk has `bytes`, `length` and `last`, and is valid during the call. */
typedef void edge_stream_data_callback(void *user, edge_stream *stream, const edge_chunk *chunk);
typedef void edge_stream_error_callback(void *user, edge_stream *stream, int64_t code);

typedef struct edge_webtransport_options {
    size_t size;
    const edge_origin *origin;
    /*
     * As a hook: accept the session with edge_request_proceed(), or refuse it with edge_respond(),
     * at once or later. Default: all are accepted.
     */
    edge_request_callback *on_request;
    edge_webtransport_open_callback *on_open;
    edge_datagram_callback *on_datagram;
    /* Exactly once for each session that has opened, and after the end of each of its streams. */
    edge_webtransport_close_callback *on_close;
    /* The client has opened one. With neither this nor `on_stream_data`, they are refused. */
    edge_stream_callback *on_stream;
    edge_stream_data_callback *on_stream_data;     /* The last chunk may be empty. */
    edge_stream_callback *on_stream_writable;      /* There is room again, after EDGE_ERROR_FULL. */
    edge_stream_error_callback *on_stream_reset;   /* In place of the last chunk. */
    edge_stream_error_callback *on_stream_stopped; /* The client wants no more of what you write. */
    /* Exactly once for each stream, of either side: when both ways are over, or its session is. */
    edge_stream_callback *on_stream_end;
    void *user;
    const void *reserved;
    int64_t timeout_ms;  /* For the answer to `on_request`. Default 10 s. */
    int64_t queue_bytes; /* How much of each stream may wait for the client. Default 64 KiB. */
    /*
     * The server is stopping, or the listener has gone. The session is closed once the client has
     * acknowledged what is written by then, or after a second.
     */
    edge_webtransport_callback *on_stopping;
    edge_webtransport_callback *on_stall; /* The client's `stalled_ms` has reached `stall_ms`. */
    int64_t stall_ms;                     /* Default 500 ms. */
} edge_webtransport_options;

#define EDGE_WEBTRANSPORT(...) EDGE_OPTIONS(edge_webtransport_options, __VA_ARGS__)

/*
 * Has a location accept sessions, once they are past its guards and hooks. Its other requests go to
 * its WebSockets, handler, proxy or files.
 */
EDGE_API int edge_serve_webtransport(edge_scope *location,
                                     const edge_webtransport_options *options);

EDGE_API edge_webtransport *edge_webtransport_retain(edge_webtransport *session);
EDGE_API void edge_webtransport_release(edge_webtransport *session);
EDGE_API void edge_webtransport_set_data(edge_webtransport *session, void *data);
EDGE_API void *edge_webtransport_data(edge_webtransport *session);

/*
 * Sends a datagram, which may be lost. One that is too large, or that the network is too slow for,
 * is dropped and counted. EDGE_ERROR_FULL means that the worker itself is behind.
 */
EDGE_API int edge_webtransport_send(edge_webtransport *session, const edge_message *datagram);
/* How large a datagram could be lately. It follows the path; zero if the client takes none. */
EDGE_API size_t edge_webtransport_datagram_bytes(edge_webtransport *session);
/* Its queue is that of its datagrams and topics. The other numbers are the whole connection's. */
EDGE_API int edge_webtransport_backlog(edge_webtransport *session, edge_backlog *backlog);

/*
 * Streams are reset, and the client may lose what it hasn't yet read of them. `reason` is NULL, or
 * up to 1,024 bytes of UTF-8.
 */
EDGE_API int edge_webtransport_close(edge_webtransport *session, uint32_t code, const char *reason);

enum {
    EDGE_STREAM_TWO_WAY = 1,
    EDGE_STREAM_ONE_WAY
};

/*
 * Opens a stream of an EDGE_STREAM_* kind, which is retained for you. It can be written at once,
 * even while the client's limit keeps it waiting. EDGE_ERROR_FULL if 1,024 of yours haven't ended.
 */
EDGE_API int edge_stream_open(edge_webtransport *session, int kind, edge_stream **stream);

EDGE_API edge_stream *edge_stream_retain(edge_stream *stream);
EDGE_API void edge_stream_release(edge_stream *stream);
EDGE_API void edge_stream_set_data(edge_stream *stream, void *data);
EDGE_API void *edge_stream_data(edge_stream *stream);

/* It is valid for as long as the stream is. */
EDGE_API edge_webtransport *edge_stream_session(edge_stream *stream);
EDGE_API int edge_stream_kind(edge_stream *stream);

/*
 * Takes all of the chunk, or with `queue_bytes` waiting already takes none and gives
 * EDGE_ERROR_FULL. EDGE_ERROR_STATE if you have ended or reset it, or it is the client's one-way.
 */
EDGE_API int edge_stream_write(edge_stream *stream, const edge_chunk *chunk);
/* Gives up writing. What is still waiting is not sent. */
EDGE_API int edge_stream_reset(edge_stream *stream, uint32_t code);
/* Gives up reading, and asks the client to send no more. */
EDGE_API int edge_stream_stop(edge_stream *stream, uint32_t code);

/* Stops and restarts the calls to `on_stream_data`. Meanwhile the client is held back. */
EDGE_API int edge_stream_pause(edge_stream *stream);
EDGE_API int edge_stream_resume(edge_stream *stream);

#ifdef __cplusplus
}
#endif

#endif
