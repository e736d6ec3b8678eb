/*
 * Either side of HTTP/3, on a QUIC connection that its owner drives. It keeps the rules of
 * framing; what a request's fields mean is its owner's business. nghttp3 does QPACK. Its framing
 * isn't used: that drops bad fields silently, and ends the connection for one malformed request.
 */
#pragma once

#include "base/abuse_budget.h"
#include "http/message.h"
#include "proto/h3/frame.h"
#include "proto/h3/prefixed_integer.h"
#include "proto/quic/connection.h"

enum h3_error {
    H3_DATAGRAM_ERROR = 0x33,
    H3_NO_ERROR = 0x100,
    H3_GENERAL_PROTOCOL_ERROR = 0x101,
    H3_INTERNAL_ERROR = 0x102,
    H3_STREAM_CREATION_ERROR = 0x103,
    H3_CLOSED_CRITICAL_STREAM = 0x104,
    H3_FRAME_UNEXPECTED = 0x105,
    H3_FRAME_ERROR = 0x106,
    H3_EXCESSIVE_LOAD = 0x107,
    H3_ID_ERROR = 0x108,
    H3_SETTINGS_ERROR = 0x109,
    H3_MISSING_SETTINGS = 0x10a,
    H3_REQUEST_REJECTED = 0x10b,
    H3_REQUEST_CANCELLED = 0x10c,
    H3_REQUEST_INCOMPLETE = 0x10d,
    H3_MESSAGE_ERROR = 0x10e,
    H3_QPACK_DECOMPRESSION_FAILED = 0x200,
    H3_QPACK_ENCODER_STREAM_ERROR = 0x201,
    H3_QPACK_DECODER_STREAM_ERROR = 0x202,
};

/* What a stream's next bytes are. */
enum h3_role {
    H3_UNTYPED,
    H3_CONTROL,
    H3_ENCODER,
    H3_DECODER,
    H3_HEAD,
    H3_BODY,
    H3_AFTER_TRAILERS,
    H3_IGNORED,
};

/* The owner allocates a request's stream, and zeroes it. */
struct h3_stream {
    struct quic_stream quic;
    struct frame_reader frame;
    struct buffer section;      /* A HEADERS frame that comes in pieces. */
    struct h3_blocked *blocked; /* Set while a section waits for entries of QPACK's table. */
    enum h3_role role;
    bool is_supplied;
    bool is_request;    /* The owner gets events for the stream. */
    bool has_frames;    /* A stream with frames is not WebTransport's. */
    bool is_read_whole; /* Every section up to the stream's end has been decoded. */
    bool is_finished;
    bool is_rejected;      /* The server has reset the request with H3_REQUEST_REJECTED. */
    bool is_reprioritised; /* A PRIORITY_UPDATE overrides the `priority` field. */
    bool has_priority_field;
    bool lingers; /* The owner sets this to delay stopping an unwanted upload. */
};

struct h3_session;

/* The events may call the functions here that take a stream. */
struct h3_events {
    /* On a server, the client has opened a two-way stream. Returning NULL refuses it. */
    struct h3_stream *(*open)(struct h3_session *session);
    /* On a server, the stream has proved to be a request. Other streams get only `closed`. */
    void (*begin)(struct h3_stream *stream);
    /* The field has not been validated. Fields after `head` are trailers. */
    void (*field)(struct h3_stream *stream, struct text name, struct text value);
    void (*head)(struct h3_stream *stream, bool ended);
    /* The head or the trailers are too large to decode. Nothing more is read. */
    void (*oversized)(struct h3_stream *stream);
    /* The peer may send more as these bytes are given to quic_consume(). */
    void (*data)(struct h3_stream *stream, struct text bytes);
    void (*end)(struct h3_stream *stream);
    /* There is room again after quic_room() returned zero, or a server has stopped the request. */
    void (*writable)(struct h3_stream *stream);
    /* The response has been delivered, or has been given up. Only `closed` follows. */
    void (*finished)(struct h3_stream *stream);
    /* The stream's memory may be freed. Until now it counted against the limit on streams. */
    void (*closed)(struct h3_stream *stream);
};

/* Receives the streams and datagrams that belong to WebTransport. */
struct h3_extension {
    /* Takes a stream over with quic_move(), or fails the connection. Its type has been read. */
    bool (*adopt)(struct h3_extension *extension, struct quic_stream *stream, struct text bytes,
                  bool ended);
    void (*datagram)(struct h3_extension *extension, int64_t stream_id, struct text bytes);
    /* The peer allows more streams, or its SETTINGS have come. */
    void (*may_open)(struct h3_extension *extension);
};

/* What a WebTransport session's flow control counts. */
enum h3_session_limit {
    H3_LIMIT_TWO_WAY,
    H3_LIMIT_ONE_WAY,
    H3_LIMIT_DATA,
    H3_SESSION_LIMITS
};

struct h3_session {
    struct quic_connection quic;
    const struct h3_events *events;
    struct h3_extension *extension;
    size_t head_bytes;
    uint32_t most_streams;
    struct h3_stream control; /* Our control stream. */
    bool has_sent_settings;

    struct h3_encoder *encoder;
    bool owns_encoder;
    struct prefixed_integer cancelled_stream; /* Being read from the peer's decoder stream. */
    struct h3_decoder *decoder;
    size_t table_bytes;              /* The dynamic table that we offer the peer's encoder. */
    struct h3_stream decoder_stream; /* It is open only if we offer a table. */
    bool allows_blocking;            /* Our SETTINGS let a section come before its entries. */
    struct link blocked;             /* Of `struct h3_blocked`. */
    uint64_t awaited_inserts;        /* No blocked section needs a lower insert count than this. */

    /* The state of the peer's one-way streams. */
    unsigned roles_seen;
    bool has_settings;
    struct varint_reader control_number;
    uint64_t control_numbers; /* Numbers read so far in this frame. */
    uint64_t setting;         /* The setting whose value comes next. */
    uint64_t settings_seen;
    bool knows_peer; /* The peer's SETTINGS have been read. */
    bool peer_takes_datagrams;
    bool peer_has_webtransport;
    bool peer_has_later_draft; /* Of WebTransport: one that may have flow control. */
    bool has_session_limits;   /* Both sides have asked for WebTransport's flow control. */
    uint64_t peer_session_limits[H3_SESSION_LIMITS];
    struct h3_priorities *priorities; /* Made at the first PRIORITY_UPDATE. */
    bool peer_is_going_away;
    uint64_t first_unprocessed; /* With that, on a client: the stream ID in the server's GOAWAY. */

    size_t unfinished;    /* Requests that have not finished. */
    uint64_t requests;    /* Requests opened in all. */
    uint64_t others;      /* Streams before `next_request` that were not requests. */
    int64_t next_request; /* The ID after the highest request's. */
    bool has_announced_drain;
    bool draining;
    struct abuse_budget resets;
    struct abuse_budget idle_frames;
};

struct h3_options {
    struct quic_options quic; /* Its `events` are left unset. */
    const struct h3_events *events;
    struct h3_extension *extension;
    size_t head_bytes;
    struct h3_encoder *encoder; /* A shared one, which outlives the session. May be NULL. */
};

/* An encoder that one thread's sessions share remembers the fields that it has encoded. */
MUST_USE struct h3_encoder *h3_encoder_new(const struct memory *memory, bool is_shared);
void h3_encoder_free(struct h3_encoder *encoder);

/* The contract is that of quic_accept(). */
MUST_USE bool h3_accept(struct h3_session *session, struct quic_endpoint *endpoint,
                        struct quic_unmatched *unmatched, struct h3_options options);
/* The contract is that of quic_connect(). */
MUST_USE bool h3_connect(struct h3_session *session, struct quic_endpoint *endpoint,
                         const struct address *peer, struct h3_options options, uint64_t now);
void h3_release(struct h3_session *session);

/* Sends a GOAWAY that refuses nothing, so that no request is on its way when the real one goes. */
void h3_announce_drain(struct h3_session *session);
/* Sends GOAWAY on an established connection, and lets the requests before it finish. */
void h3_drain(struct h3_session *session);
/* Whether all those requests have finished, and the GOAWAY has been sent. */
bool h3_is_drained(const struct h3_session *session);

static inline struct h3_session *h3_session_of(const struct h3_stream *stream) {
    return CONTAINER_OF(stream->quic.connection, struct h3_session, quic);
}

/* Counts a frame, stream or datagram that carries nothing of use. Too many end the connection. */
void h3_charge_idle_frame(struct h3_session *session);

/* The largest payload, which is zero if the peer takes no datagrams. */
size_t h3_largest_datagram(const struct h3_session *session, int64_t stream_id);
/* The contract is that of quic_send_datagram(). */
bool h3_send_datagram(struct h3_session *session, int64_t stream_id, struct text payload);

/* Opens a zeroed `stream` on an established client. Fails at the server's limit on streams. */
MUST_USE bool h3_open_request(struct h3_session *session, struct h3_stream *stream);
/* The request's `upgrade` is sent as :protocol. LENGTH_UNKNOWN leaves Content-Length out. */
MUST_USE bool h3_send_request(struct h3_stream *stream, const struct request *request,
                              uint64_t stated_length, bool last);
/* Whether the server has promised that it does not act on the request. */
bool h3_is_unprocessed(const struct h3_stream *stream);
/* A client calls this from its `head` event when the response is interim. */
static inline void h3_expect_another_head(struct h3_stream *stream) {
    stream->role = H3_HEAD;
}

/* Sends a final or interim head. `body_length` gives Content-Length, where the status allows. */
MUST_USE bool h3_send_head(struct h3_stream *stream, const struct response *response, bool last);
/* The caller keeps its reference to the slice. */
void h3_send_body(struct h3_stream *stream, struct slice slice, bool last);
/* Ends the body with trailers. The last h3_send_body() must not have set `last`. */
MUST_USE bool h3_send_trailers(struct h3_stream *stream, const struct fields *trailers);
/* Aborts both directions, and finishes the request. */
void h3_reset(struct h3_stream *stream, enum h3_error code);
/* Clears `lingers`, and stops the upload if that is due. */
void h3_stop_lingering(struct h3_stream *stream);
/* The unfinished request after `previous`, or the first if that is NULL. NULL after the last. */
struct h3_stream *h3_next_request(struct h3_session *session, const struct h3_stream *previous);
