/*
 * One request on a multiplexed connection: all that HTTP/2 and HTTP/3 streams have in common. A
 * driver embeds it and reports what the peer does; the stream runs the exchange from its own task.
 */
#pragma once

#include "base/inbox.h"
#include "exchange/exchange.h"
#include "frontend/keepalive.h"
#include "http/field_section.h"
#include "worker/eviction.h"

#include <stdalign.h>

struct stream;

enum stream_error {
    STREAM_MALFORMED,    /* The request breaks the protocol. */
    STREAM_HEAD_TIMEOUT, /* Its head never came whole. */
    STREAM_SEND_TIMEOUT, /* The peer takes no more of the response. */
    STREAM_FAILED,       /* There is no response, or it is cut short. */
};

/*
 * The driver's operations. They are called only from the stream's task, so never from within a
 * protocol library's callback. They queue output and schedule the connection's task, and must not
 * close the stream before they return.
 */
struct stream_ops {
    /* Sends a head, interim or final. `last` means no body. Adds Content-Length if it is known. */
    bool (*send_head)(struct stream *stream, const struct response *response, bool last);
    /* How many bytes of body to offer now. After returning zero, call stream_wake() on new room. */
    size_t (*room)(struct stream *stream);
    /*
     * Takes over a slice of memory, which is empty only if it is the last. Borrowed bytes last
     * until stream_close(). The exchange's trailers follow the last, and then the peer should be
     * told to stop sending.
     */
    void (*send_body)(struct stream *stream, struct slice slice, bool last);
    /* A number that changes while the peer takes this response, or others that it waits behind. */
    uint64_t (*progress)(struct stream *stream);
    /* The handler has taken this much of the request's body, so the peer may send as much more. */
    void (*consume)(struct stream *stream, size_t count);
    /* Aborts both directions. No other operation follows. */
    void (*reset)(struct stream *stream, enum stream_error error);
    /* As an exchange's `measure`, but for `is_blocked`. */
    struct send_progress (*measure)(struct stream *stream);
};

enum stream_stage {
    STREAM_READING_HEAD,
    STREAM_SERVING,
    STREAM_FINISHING, /* The driver has all of the response. */
    STREAM_RESET,
};

struct stream {
    struct exchange exchange;
    struct task task;
    const struct stream_ops *ops;
    struct detachment *detachment; /* NULL unless the stream has been detached. */
    struct field_section section;
    struct body body;
    struct inbox inbox;
    struct idle_timeout receiving;
    struct idle_timeout sending;
    uint64_t progress; /* As of the start of the wait to send. */
    enum stream_stage stage;
    enum stream_error error; /* Valid with `broken`, or once the stream is reset. */
    bool broken;             /* The stream's task is to reset it. */
    bool is_held;            /* Set by the driver to delay serving, even with a whole head. */
    bool request_ended;
    bool continue_is_sent;
    bool head_is_sent;
    bool response_failed; /* The body failed after some bytes, which are sent first. */
    alignas(max_align_t) char storage[EXCHANGE_STORAGE];
};

/* The stream need not be zeroed, and must not move. */
void stream_open(struct stream *stream, const struct stream_ops *ops, const struct session *session,
                 enum http_version version);
/*
 * Call this when the protocol is done with the stream, cleanly or not, but never from the stream's
 * own task. It cancels whatever is under way, and calls no operation. The driver first corrects the
 * exchange's `outcome`, which counts all that was given to send_body() as sent.
 */
void stream_close(struct stream *stream);

/* What the peer does. These only take note and schedule, so a library's callbacks may call them. */

/* The stream validates the field. After the head, fields are trailers. */
void stream_on_field(struct stream *stream, struct text name, struct text value);
/* `ended` does the work of stream_on_end() too. */
void stream_on_head(struct stream *stream, bool ended);
/* Replaces the rest of a head, or of trailers, that are too large to decode. */
void stream_on_oversized(struct stream *stream);
/* The bytes are copied. The protocol's flow control must bound those not yet consumed. */
void stream_on_data(struct stream *stream, struct text bytes);
void stream_on_end(struct stream *stream);

static inline enum idleness stream_idleness(const struct stream *stream) {
    enum idleness of_task = idleness_of_task(&stream->task);
    if (stream->stage == STREAM_READING_HEAD || stream->stage == STREAM_RESET || stream->is_held)
        return of_task;
    if (stream->head_is_sent)
        return IDLE_NOT;
    return MAX(of_task, idleness_of_request(&stream->exchange, &stream->receiving));
}

/* Whether the connection, which has had this many requests, is to take no more. */
static inline bool stream_is_last(const struct stream *stream, uint64_t requests) {
    const struct settings *settings = exchange_settings(&stream->exchange);
    int64_t most = settings->limits->requests_per_connection;
    return settings->timeouts->keepalive_ms == EDGE_OFF ||
           connection_is_too_old(&stream->exchange) ||
           (most != EDGE_OFF && requests >= (uint64_t)most);
}

static inline void stream_wake(struct stream *stream) {
    loop_schedule(exchange_loop(&stream->exchange), &stream->task);
}

/*
 * Lets a request go on after its stream or its whole connection is gone. It then takes an entry in
 * the worker's table, so limits apply and a stop waits for it. If this returns false, call
 * stream_close() instead.
 */
MUST_USE bool stream_detach(struct stream *stream, struct worker_listener *listener);
/*
 * Call this when the driver is done with the allocation around a detached stream. True means that
 * the stream is still running, and will free the allocation itself.
 */
MUST_USE bool stream_adopt_allocation(struct stream *stream, void *allocation);

/* For the stream's own files. */
void stream_run(struct task *task);
