/*
 * WebSocket endpoints that the host serves, on HTTP/1.1, HTTP/2 and HTTP/3 alike. Callbacks,
 * handles and bytes follow the rules in handler.h; the final callback is `on_close`.
 */
#ifndef EDGE_WEBSOCKET_H
#define EDGE_WEBSOCKET_H

#include "handler.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct edge_websocket edge_websocket;

/* A text message has `text`, in UTF-8, and a binary one `bytes`. */
typedef struct edge_message {
    size_t size;
    const char *text;
    const void *bytes;
    edge_release_callback *release;
    void *release_user;
    const void *reserved;
    int64_t length;
    edge_switch is_text; /* In a message to send: `bytes` are text. EDGE_TEXT() sets it. */
    /*
     * Only the latest matters: this message takes the place of an earlier one with `latest` that is
     * still waiting, in the same topic or sent directly to the same client.
     */
    edge_switch latest;
} edge_message;

#define EDGE_MESSAGE(...) EDGE_OPTIONS(edge_message, __VA_ARGS__)

enum {
    EDGE_WEBSOCKET_NORMAL = 1000,
    EDGE_WEBSOCKET_GOING_AWAY = 1001, /* Sent when the server stops. */
    EDGE_WEBSOCKET_PROTOCOL_ERROR = 1002,
    EDGE_WEBSOCKET_NO_CODE = 1005, /* The client's Close had none. Never sent. */
    EDGE_WEBSOCKET_LOST = 1006,    /* There was no Close at all. Never sent. */
    EDGE_WEBSOCKET_NOT_UTF8 = 1007,
    EDGE_WEBSOCKET_POLICY = 1008,
    EDGE_WEBSOCKET_TOO_LARGE = 1009,
    EDGE_WEBSOCKET_INTERNAL_ERROR = 1011,
    EDGE_WEBSOCKET_TOO_SLOW = 1013, /* Sent to a subscriber that is too far behind. */
};

/* `request` is the handshake, for reading only. It is valid during the call, unless retained. */
typedef void edge_websocket_open_callback(void *user, edge_websocket *socket,
                                          edge_request *request);
/* The message is whole, has its `length` and a NUL after it, and is valid during the call. */
typedef void edge_message_callback(void *user, edge_websocket *socket, const edge_message *message);
typedef void edge_websocket_callback(void *user, edge_websocket *socket);
/* The code and the reason are those of whichever side closed first. */
typedef void edge_websocket_close_callback(void *user, edge_websocket *socket, int code,
                                           const char *reason);

typedef struct edge_websocket_options {
    size_t size;
    const edge_origin *origin;
    edge_websocket_open_callback *on_open;
    edge_message_callback *on_message;
    edge_message_callback *on_pong;          /* The library's own pings are empty. */
    edge_websocket_callback *on_writable;    /* There is room again, after EDGE_ERROR_FULL. */
    edge_websocket_close_callback *on_close; /* Exactly once for each socket, and last. */
    void *user;
    /* Best first. A client that offers none of them goes on without one. */
    const char *const *subprotocols;
    /*
     * Other sites whose pages may connect, such as "https://game.example", or "*" for any. Pages
     * from the request's own host and port always may, though over TLS only https ones; and so may
     * clients that send no Origin.
     */
    const char *const *allowed_origins;
    int64_t message_bytes; /* A larger message closes the socket. Default 1 MiB. */
    int64_t queue_bytes;   /* How much may wait for the client. Default 256 KiB. */
    /* A client silent for this long is pinged, and after as long again is lost. Default 30 s. */
    int64_t ping_interval_ms;
    /*
     * The server is stopping, or the listener has gone. Send a last message, or close with a code
     * of your own. The socket is then closed, and its client has 2 s to answer.
     */
    edge_websocket_callback *on_stopping;
    /*
     * The client's `stalled_ms` has reached `stall_ms`. With this callback a client that is being
     * sent to is also pinged every 0.4 `stall_ms`, which shows a stall before any buffer is full.
     */
    edge_websocket_callback *on_stall;
    int64_t stall_ms;    /* Default 500 ms. */
    edge_switch deflate; /* Accepts permessage-deflate, in a build with zlib. Default off. */
} edge_websocket_options;

#define EDGE_WEBSOCKET(...) EDGE_OPTIONS(edge_websocket_options, __VA_ARGS__)

/*
 * Has a location accept WebSockets, once they are past its guards and hooks. Its other requests go
 * to its handler, proxy or files; with none of those they get 426.
 */
EDGE_API int edge_serve_websocket(edge_scope *location, const edge_websocket_options *options);

EDGE_API edge_websocket *edge_websocket_retain(edge_websocket *socket);
EDGE_API void edge_websocket_release(edge_websocket *socket);
EDGE_API void edge_websocket_set_data(edge_websocket *socket, void *data);
EDGE_API void *edge_websocket_data(edge_websocket *socket);

/* The one that was chosen, or "". It lasts as long as the handle. */
EDGE_API const char *edge_websocket_subprotocol(edge_websocket *socket);

/*
 * Takes all of the message, or with `queue_bytes` waiting already takes none and gives
 * EDGE_ERROR_FULL. Text that isn't UTF-8 gives EDGE_ERROR_INVALID.
 */
EDGE_API int edge_websocket_send(edge_websocket *socket, const edge_message *message);
/* Up to 125 bytes, which come back to `on_pong`. */
EDGE_API int edge_websocket_ping(edge_websocket *socket, const edge_message *message);

EDGE_API int edge_websocket_backlog(edge_websocket *socket, edge_backlog *backlog);

/* As edge_request_log(), inside one of this socket's callbacks. */
EDGE_API int edge_websocket_log(edge_websocket *socket, int level, const char *message);

/* Stops and restarts reading. Meanwhile the client is held back, and its pings wait too. */
EDGE_API int edge_websocket_pause(edge_websocket *socket);
EDGE_API int edge_websocket_resume(edge_websocket *socket);

/*
 * Closes after the messages that are waiting; none comes in from here on. `code` is one that may
 * be sent, or your own from 4000 to 4999. `reason` is NULL, or up to 123 bytes of UTF-8.
 */
EDGE_API int edge_websocket_close(edge_websocket *socket, int code, const char *reason);

#ifdef __cplusplus
}
#endif

#endif
