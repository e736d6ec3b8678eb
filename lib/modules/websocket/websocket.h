/* A WebSocket that the host serves. Its frames are the two bodies of a long-lived exchange. */
#pragma once

#include "config/compiler.h"
#include "modules/topics/exported.h"
#include "proto/websocket/websocket.h"

extern const struct schema websocket_schema;

struct edge_websocket {
    struct handle handle;

    bool deflates;

    /* These are guarded by the handle's lock. */
    struct host_buffer_queue queue;
    struct send_queue sending; /* It takes from `queue`. */
    bool is_paused;
    int close_code; /* Once this is set, nothing more joins the queue. */
    char close_reason[WEBSOCKET_LONGEST_REASON + 1];

    /* Only the worker uses these. */
    struct exchange *exchange;
    const edge_websocket_options *options;
    struct drain_waiter drain;
    struct websocket_reader frames;
    struct slice input;
    struct body body;
    struct producer producer;
    struct host_buffer_reader output;
    struct host_buffer *late_pong; /* The answer to the latest ping that found the queue full. */
    struct timer timer;
    uint64_t heard_at;
    uint64_t close_sent_at; /* Zero until our Close is sent. */
    uint64_t cut_at;        /* NEVER unless the server is stopping or the client is too slow. */
    uint64_t probed_at;
    bool has_sent_message; /* Since the last probe. */
    bool knows_of_stop;
    bool has_pinged;
    bool input_is_over;
    bool is_finished; /* The final callback has been made. */
    bool is_broken;

    char subprotocol[];
};

/* Accepts the handshake, with the fields that have been set. False when memory is out. */
MUST_USE bool websocket_start(struct exchange *exchange, const edge_websocket_options *options,
                              struct text subprotocol, bool deflates);

static inline struct websocket_zlib *websocket_zlib_of(const struct services *services) {
    return services->modules[MODULE_WEBSOCKET];
}

/* On the worker, and without the lock: compresses a frame that the host sent, if that pays. */
MUST_USE struct host_buffer *websocket_compress_frame(edge_websocket *socket,
                                                      struct host_buffer *frame);
const struct topic_format *websocket_topic_format(const edge_websocket *socket);

/* Makes one whole frame, or returns NULL when memory is out. */
MUST_USE struct host_buffer *websocket_frame(edge_websocket *socket, enum websocket_opcode opcode,
                                             const struct payload *payload);
/* Takes the lock. Only the first call counts, and later calls return EDGE_ERROR_CLOSED. */
int websocket_begin_closing(edge_websocket *socket, int code, struct text reason);
