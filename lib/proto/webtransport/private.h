/* What this folder's files share. */
#pragma once

#include "proto/webtransport/session.h"

/* Routes a stream of the peer's that has named its session. This may release the stream. */
void demux_place_stream(struct webtransport_demux *demux, struct webtransport_stream *stream);
struct webtransport_session *demux_find_session(const struct webtransport_demux *demux, int64_t id);
/* Adds a session, and gives it the streams and datagrams that arrived before it. */
void demux_add_session(struct webtransport_demux *demux, struct webtransport_session *session);
void demux_remove_session(struct webtransport_demux *demux, struct webtransport_session *session);
void demux_wake_sessions(struct h3_extension *extension);

void session_add_arrival(struct webtransport_session *session, struct webtransport_stream *stream);
void session_add_datagram(struct webtransport_session *session, struct text payload);

bool stream_adopt(struct h3_extension *extension, struct quic_stream *quic, struct text bytes,
                  bool ended);
void stream_note_change(struct quic_stream *quic);
/* Aborts what is unfinished with this code, and lets the stream go. */
void stream_abandon(struct webtransport_stream *stream, uint64_t code);

/* How much more the peer allows. After zero, the session is woken when that changes. */
uint64_t flow_allowance(struct webtransport_session *session, enum h3_session_limit kind);
/* Wakes whatever has waited for that kind of limit. */
void flow_resume(struct webtransport_session *session, enum h3_session_limit kind);
/* Takes a piece of any capsule but the one that closes. */
void flow_take_capsule(struct webtransport_session *session, struct text piece);

static inline struct webtransport_demux *demux_of(struct h3_extension *extension) {
    return CONTAINER_OF(extension, struct webtransport_demux, extension);
}

static inline void session_wake(const struct webtransport_session *session) {
    session->wake(session->user);
}
