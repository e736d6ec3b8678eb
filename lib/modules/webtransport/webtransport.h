/* A WebTransport session that the host serves, and its streams. Each is a handle of its own. */
#pragma once

#include "config/compiler.h"
#include "modules/topics/exported.h"
#include "proto/webtransport/session.h"

extern const struct schema webtransport_schema;

enum {
    /* A published message follows its length, which has this many bytes. */
    TOPIC_LENGTH_BYTES = 4
};

/* A location's settings for serving sessions. */
struct webtransport_endpoint {
    edge_webtransport_options options;
    struct hook admission; /* Its `on_request` may be NULL. */
};

struct edge_webtransport {
    struct handle handle;
    size_t queue_bytes;
    _Atomic size_t datagram_bytes;

    /* These are guarded by the handle's lock. */
    struct host_buffer_queue datagrams;
    struct send_queue
        sending;            /* For its topics and its backlog. Datagrams have no order to keep. */
    struct link opening[2]; /* The host's streams that haven't started yet, by direction. */
    size_t own_streams;
    struct host_buffer *close_reason; /* Once this is set, the host's calls fail. */
    uint32_t close_code;

    /* Only the worker uses these. */
    struct exchange *exchange;
    const edge_webtransport_options *options;
    struct producer producer;
    struct link streams;
    struct webtransport_stream *topic_stream; /* NULL until a published message needs it. */
    struct host_buffer_reader topic_output;
    struct drain_waiter drain;
    struct idle_timeout closing;
    bool knows_of_stop;
    bool is_too_slow;
    bool is_announced;
    bool is_finished;
};

/* What the host has asked of a stream. */
struct stream_controls {
    bool is_written; /* The host has written its last chunk. */
    bool is_paused;
    bool resets;
    bool stops;
    uint32_t reset_code;
    uint32_t stop_code;
};

struct edge_stream {
    struct handle handle;
    edge_webtransport *session; /* Retained. */
    enum quic_direction direction;
    bool is_ours;

    /* These are guarded by the handle's lock. */
    struct host_buffer_queue queue;
    struct stream_controls controls;
    bool is_stopped; /* The client has sent STOP_SENDING. */

    /* Only the worker uses these, once it has taken the stream from `opening`. */
    struct link link;
    struct task task;
    struct webtransport_stream *core;
    struct host_buffer_reader output;
};

/* The caller holds the lock of an open session. The worker has the stream's only reference. */
MUST_USE edge_stream *host_stream_new(edge_webtransport *session, enum quic_direction direction,
                                      bool is_ours);

static inline bool host_session_is_open(const edge_webtransport *session) {
    return handle_is_open(&session->handle) && !session->close_reason;
}

/* These run on the worker. */

/* Answers a request for a session. Its data is the endpoint. */
action_function webtransport_serve;

/* Sends what the topics have delivered. Returns false if the session has missed something. */
MUST_USE bool host_session_send_published(edge_webtransport *session);
/* Gives the stream a piece of `output`, which isn't empty. Returns false if it has no room. */
bool host_stream_write_some(struct webtransport_stream *core, struct host_buffer_reader *output);

/* Attaches a stream to the core's stream, and calls `on_stream` if the client opened it. */
void host_stream_start(edge_stream *stream, struct webtransport_stream *core);
/* Acts on what either side has done. The stream may end. */
void host_stream_serve(edge_stream *stream);
/* Makes the final callback, and gives up the worker's reference. The core's stream is untouched. */
void host_stream_finish(edge_stream *stream);
