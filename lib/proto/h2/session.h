/*
 * Either side of an HTTP/2 connection, without I/O: bytes in, events and bytes out. It keeps the
 * rules of framing and flow control; what a message's fields mean is its owner's business.
 */
#pragma once

#include "base/abuse_budget.h"
#include "base/buffer.h"
#include "base/list.h"
#include "base/recycler.h"
#include "base/slice.h"
#include "http/message.h"

/* What a client sends first. */
#define H2_PREFACE "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"

enum h2_error {
    H2_NO_ERROR = 0x0,
    H2_PROTOCOL_ERROR = 0x1,
    H2_INTERNAL_ERROR = 0x2,
    H2_REFUSED_STREAM = 0x7,
    H2_CANCEL = 0x8,
    H2_ENHANCE_YOUR_CALM = 0xb,
};

enum {
    /* Above the largest head that an upstream can be allowed. */
    H2_LARGEST_HEAD = 4 << 20
};

/* The owner allocates a stream, and zeroes it. */
struct h2_stream {
    struct link link;    /* Among the open streams. */
    struct link waiting; /* Among those that want room. */
    struct slice unsent;
    const struct fields *trailers; /* The owner may set these with the last of the body. */
    uint64_t body_sent;
    int32_t id;
    enum h2_error reset_code; /* Ours if `resetting`. On a client it is otherwise the server's. */
    uint8_t urgency;          /* From 0, the most urgent, to 7 (RFC 9218). */
    bool is_sequential : 1;   /* The client has no use for a part of the body. */
    bool has_priority : 1;    /* The client has given a priority. */
    bool has_short_turn : 1;  /* It was invited ahead of its priority, and has yet to send. */
    bool has_head : 1;
    bool input_ended : 1;
    bool widened : 1;
    bool head_is_queued : 1;
    bool deferred : 1; /* nghttp2 has asked for data, and found none. */
    bool has_last : 1;
    bool output_ended : 1;
    bool resetting : 1;
    bool lingers : 1; /* The owner sets this to delay stopping an unwanted upload. */
};

struct h2_session;

/* The events may call any function here but h2_receive(), h2_produce() and h2_session_release(). */
struct h2_events {
    /* On a server, a request begins. Returning NULL refuses it. */
    struct h2_stream *(*open)(struct h2_session *session);
    /* The field has not been validated. Fields after `head` are trailers. */
    void (*field)(struct h2_stream *stream, struct text name, struct text value);
    void (*head)(struct h2_stream *stream, bool ended);
    /* The peer may send more as these bytes are given to h2_consume(). */
    void (*data)(struct h2_stream *stream, struct text bytes);
    void (*end)(struct h2_stream *stream);
    /* There is room again, after h2_room() returned zero. */
    void (*writable)(struct h2_stream *stream);
    /* The last event. The stream counts as open until h2_stream_release(). */
    void (*closed)(struct h2_stream *stream);
};

struct h2_limits {
    uint32_t streams;
    size_t head_bytes;
};

struct h2_session {
    struct nghttp2_session *nghttp2;
    const struct memory *memory; /* The source of the recycler that nghttp2 uses. */
    const struct h2_events *events;
    struct h2_limits limits;
    uint64_t now;

    struct link streams;
    struct link waiting;
    struct h2_stream *decoding; /* The stream whose fields are arriving. */
    struct h2_stream *sending;  /* The stream of the DATA frame that is going out. */
    struct h2_output *output;   /* Set during h2_produce(). */
    uint32_t held_streams;      /* Opened and not yet released. */
    uint32_t widened_streams;
    uint32_t continuations;
    int32_t last_accepted;
    size_t promised;      /* Body bytes taken for the next batch. */
    uint64_t body_sent;   /* Body bytes of all streams. */
    uint64_t relieved_at; /* `body_sent` when a stream last went ahead of its priority. */

    struct abuse_budget resets;

    bool is_client;
    bool knows_peer; /* The peer's SETTINGS have been read. */
    bool has_priority_updates;
    bool lacks_memory;
    bool has_announced_drain;
    bool draining;
    bool broken;       /* nghttp2 must not be asked for more. */
    const char *error; /* Why we ended the connection, if the peer was at fault. */
};

enum {
    /* One system call gathers this many slices. */
    H2_OUTPUT_SLICES = 64
};

/* The output for one write. Slices with no owner point into `frames`. */
struct h2_output {
    struct buffer *frames;
    struct slice slices[H2_OUTPUT_SLICES];
    size_t count;
    size_t shared_bytes;
    size_t frames_sliced;
};

/* The session must not move. It needs releasing even if this fails. */
MUST_USE bool h2_session_init(struct h2_session *session, struct recycler *recycler,
                              const struct h2_events *events, struct h2_limits limits);
/* The same for a client. */
MUST_USE bool h2_client_init(struct h2_session *session, struct recycler *recycler,
                             const struct h2_events *events);
/* Open streams get their `closed` event. */
void h2_session_release(struct h2_session *session);

/* Takes all of the input. */
void h2_receive(struct h2_session *session, struct text input, uint64_t now);
/*
 * Fills `output` with a bounded batch, composed in `frames`, and says whether more may be ready.
 * The session's queue stays bounded if this is never called. Needs h2_output_release().
 */
bool h2_produce(struct h2_session *session, struct buffer *frames, struct h2_output *output);
void h2_output_release(struct h2_output *output);
/*
 * Lets the most urgent of the waiting streams fill the next batch, once the last has been written.
 * After true, call it again when they have had their turn, even if they sent nothing.
 */
bool h2_invite_writers(struct h2_session *session);

/* Sends a GOAWAY that refuses nothing, so that no request is on its way when the real one goes. */
void h2_announce_drain(struct h2_session *session);
/* Sends GOAWAY, and lets the open streams finish. */
void h2_drain(struct h2_session *session);
/* Sends GOAWAY, and nothing else. `reason` is static, or NULL if nobody is at fault. */
void h2_terminate(struct h2_session *session, enum h2_error code, const char *reason);
/* Whether nothing is left to read or to write. */
bool h2_is_finished(const struct h2_session *session);

void h2_consume(struct h2_session *session, struct h2_stream *stream, size_t count);
/* Sends a final or interim head. `body_length` gives Content-Length, where the status allows. */
MUST_USE bool h2_send_head(struct h2_session *session, struct h2_stream *stream,
                           const struct response *response, bool last);
/* How much body to offer now. */
size_t h2_room(struct h2_session *session, struct h2_stream *stream);
/*
 * Call this once after each h2_room() that wasn't zero. It takes over the slice. Borrowed bytes
 * must last until `closed`.
 */
void h2_send_body(struct h2_session *session, struct h2_stream *stream, struct slice slice,
                  bool last);
/* Whether the stream is held back by its own window. */
bool h2_is_stalled(const struct h2_session *session, const struct h2_stream *stream);
/* A head that has already been submitted is sent before the reset. */
void h2_reset(struct h2_session *session, struct h2_stream *stream, enum h2_error code);
/* Clears `lingers`, and stops the upload if that is due. */
void h2_stop_lingering(struct h2_session *session, struct h2_stream *stream);
/* Says that a closed stream's work has ended too. */
void h2_stream_release(struct h2_session *session);

/* The rest is for a client. */

struct h2_request_head {
    const struct request *request;
    bool is_secure;
    uint64_t stated_length; /* LENGTH_UNKNOWN leaves Content-Length out. */
};

/* How many more requests may be opened now. */
size_t h2_vacancies(const struct h2_session *session);
/* Whether the connection will never take another request. */
bool h2_is_going_away(const struct h2_session *session);
/* Whether the server's window for the whole connection is used up. */
bool h2_is_congested(const struct h2_session *session);
/* Opens a zeroed stream. After a failure the stream gets no event. */
MUST_USE bool h2_send_request(struct h2_session *session, struct h2_stream *stream,
                              struct h2_request_head head, bool last);
/* Call this from the `head` event when the response is interim. */
static inline void h2_expect_another_head(struct h2_stream *stream) {
    stream->has_head = false;
}
/* The code's name in RFC 9113. */
const char *h2_error_name(enum h2_error code);
