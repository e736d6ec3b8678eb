/*
 * WebTransport over HTTP/3, for either side and without I/O. What the peer does is only recorded,
 * and the session's user is woken to fetch it, so any call here is safe from any task.
 */
#pragma once

#include "base/inbox.h"
#include "proto/h3/session.h"

enum {
    WEBTRANSPORT_LONGEST_REASON = 1024,
    WEBTRANSPORT_REMEMBERED_SESSIONS = 8,
    /* Stream errors that are the protocol's, not an application's. */
    WEBTRANSPORT_SESSION_GONE = 0x170d7b68,
    WEBTRANSPORT_STREAM_REJECTED = 0x3994bd84
};

/* What a connection has done since its owner last took and zeroed these. */
struct webtransport_counts {
    uint64_t streams;
    uint64_t datagrams_received;
    uint64_t datagrams_dropped;
};

/* A connection's sessions, and the streams and datagrams for sessions that haven't begun. */
struct webtransport_demux {
    struct h3_extension extension; /* Pass this in the connection's options. */
    struct h3_session *h3;
    const struct memory *memory;
    /* Says that the connection may have something to send. It must only schedule a task. */
    void (*has_output)(struct webtransport_demux *demux);

    struct link sessions;
    struct link early_streams;
    size_t early_count;
    struct datagram_queue early_datagrams;
    size_t own_streams;
    int64_t gone[WEBTRANSPORT_REMEMBERED_SESSIONS]; /* The IDs of the sessions that ended last. */
    size_t gone_count;
    struct webtransport_counts counts;
};

enum webtransport_state {
    WEBTRANSPORT_OPEN,
    WEBTRANSPORT_CLOSED, /* By either side, with a code and a reason. */
    WEBTRANSPORT_BROKEN,
};

/* How much of one kind the peer lets us send in a session. */
struct webtransport_credit {
    uint64_t raised_to; /* By a capsule. The peer's SETTINGS may allow more. */
    uint64_t used;
    bool is_blocked;
    bool owes_notice; /* The peer has yet to be told of that. */
};

struct webtransport_session {
    struct webtransport_demux *demux;
    int64_t id; /* The ID of the CONNECT's stream. */
    struct link link;
    /* Says that there is input, or room, or a new state. It must only schedule a task. */
    void (*wake)(void *user);
    void *user;

    struct link streams;
    struct link arrivals[2]; /* The peer's new streams, by direction. */
    struct link changed;
    struct datagram_queue datagrams; /* Received, for the user to remove. */
    uint64_t bytes_received;         /* Counts streams and datagrams. */
    uint64_t bytes_sent;

    struct webtransport_credit credits[H3_SESSION_LIMITS];
    bool has_raised_limits;

    struct frame_reader capsule;
    struct varint_reader capsule_number;
    enum webtransport_state state;
    bool peer_closed;
    bool closes_itself; /* The user sets this to be left out of webtransport_demux_close_sessions().
                         */
    struct buffer closing; /* The code and the reason, as a capsule has them. */
};

struct webtransport_stream {
    struct quic_stream quic;
    struct webtransport_demux *demux;
    struct webtransport_session *session;
    void *user;
    struct link link; /* In the session's streams, or the early streams. */
    struct link news; /* In the arrivals, or the changed streams. */
    struct varint_reader session_id;
    struct inbox inbox;
    uint64_t charged;     /* The bytes that count against the session's limit. */
    size_t header_length; /* Set for a stream that we opened. */

    uint64_t reset_code; /* The code of the peer's reset. */
    uint64_t own_reset_code;
    uint64_t own_stop_code;
    bool is_reading : 1; /* Until the user has seen the end or a reset, or has stopped it. */
    bool is_writing : 1; /* Until the user has ended or reset it. */
    bool is_identified : 1;
    bool has_ended : 1;
    bool was_reset : 1;
    bool owes_reset : 1;
    bool owes_stop : 1;
    bool is_closed : 1; /* QUIC has closed the stream. */
};

/* Call this before the connection is made. Release the demux after it and all sessions. */
void webtransport_demux_init(struct webtransport_demux *demux, struct h3_session *h3,
                             const struct memory *memory,
                             void (*has_output)(struct webtransport_demux *demux));
void webtransport_demux_release(struct webtransport_demux *demux);
/* Refuses what has come for a request that has ended without being a session. */
void webtransport_demux_dismiss(struct webtransport_demux *demux, int64_t id);
void webtransport_demux_close_sessions(struct webtransport_demux *demux, struct text reason);
struct webtransport_counts webtransport_demux_take_counts(struct webtransport_demux *demux);

static inline bool webtransport_demux_has_sessions(const struct webtransport_demux *demux) {
    return !list_is_empty(&demux->sessions);
}

static inline bool request_is_webtransport(const struct request *request) {
    return request->version == HTTP_3 && request->method == METHOD_CONNECT &&
           (text_equal(request->upgrade, TEXT("webtransport")) ||
            text_equal(request->upgrade, TEXT("webtransport-h3")));
}

/* Call this as soon as there is a CONNECT. The session must not move. */
void webtransport_begin(struct webtransport_session *session, struct webtransport_demux *demux,
                        int64_t id, void (*wake)(void *user), void *user);
/* Releases the session's streams too, and resets those that were not ended. */
void webtransport_release(struct webtransport_session *session);

/* Takes what arrives on the CONNECT's stream. */
void webtransport_receive(struct webtransport_session *session, struct text bytes);
void webtransport_receive_end(struct webtransport_session *session);
/* What an open session has to send on the CONNECT's stream now, which may be nothing. */
MUST_USE bool webtransport_flow_capsules(struct webtransport_session *session, struct slice *slice);
/* The bytes that must end the CONNECT's stream once the session is closed. They may be none. */
MUST_USE bool webtransport_closing_capsule(const struct webtransport_session *session,
                                           struct slice *slice);

/* Each does nothing unless the session is open. A long reason is cut between characters. */
void webtransport_close(struct webtransport_session *session, uint32_t code, struct text reason);
void webtransport_break(struct webtransport_session *session);
uint32_t webtransport_close_code(const struct webtransport_session *session);
struct text webtransport_close_reason(const struct webtransport_session *session);

/* False if it can't be sent at all. It is then counted as dropped. */
bool webtransport_send_datagram(struct webtransport_session *session, struct text payload);

/* The peer's oldest stream that hasn't been taken, or NULL. */
struct webtransport_stream *webtransport_next_arrival(const struct webtransport_session *session,
                                                      enum quic_direction direction);
void webtransport_take(struct webtransport_stream *stream);
/* The next stream, among those taken or opened, that something has happened to, or NULL. */
struct webtransport_stream *webtransport_pop_changed(struct webtransport_session *session);
/* Gives NULL without memory, or at a limit. The user is woken when the limit may have eased. */
MUST_USE struct webtransport_stream *webtransport_open(struct webtransport_session *session,
                                                       enum quic_direction direction);
/* Aborts any unfinished direction. The peer may then open another stream in this one's place. */
void webtransport_stream_release(struct webtransport_stream *stream);

enum webtransport_input {
    WEBTRANSPORT_WAIT,
    WEBTRANSPORT_MORE,
    WEBTRANSPORT_LAST,  /* The slice may be empty. */
    WEBTRANSPORT_RESET, /* `reset_code` has the peer's code. */
};

/* The peer may send as much more as is read. With a `limit` of zero, only an ending is found. */
MUST_USE enum webtransport_input webtransport_read(struct webtransport_stream *stream, size_t limit,
                                                   struct slice *slice);
/* As quic_room(), within the session's limit. After zero, new room counts as a change. */
size_t webtransport_room(struct webtransport_stream *stream);
/* Works like quic_write(), and must stay within webtransport_room(). */
void webtransport_write(struct webtransport_stream *stream, struct slice slice);
void webtransport_end(struct webtransport_stream *stream);
/* These take HTTP/3's error codes, not an application's. */
void webtransport_reset(struct webtransport_stream *stream, uint64_t code);
void webtransport_stop(struct webtransport_stream *stream, uint64_t code);

uint64_t webtransport_code_to_http3(uint32_t code);
/* Returns false for a code outside the applications' range. */
MUST_USE bool webtransport_code_from_http3(uint64_t http3_code, uint32_t *code);

/*
 * Joins two sessions, by carrying over all that there is room for. Call this whenever either
 * session wakes its user, and never after either is released.
 */
void webtransport_relay(struct webtransport_session *one, struct webtransport_session *other);
/* Relays only the closing or breaking of `from`, if that has happened. */
void webtransport_relay_ending(const struct webtransport_session *from,
                               struct webtransport_session *to);
