/* What this folder's files share. */
#pragma once

#include "proto/webtransport/session.h"

/* Finds a place for a stream of the peer's that has named its session. It may be released. */
void hub_place_stream(struct webtransport_hub *hub, struct webtransport_stream *stream);
/* Gives a new session what came before it. */
void hub_add_session(struct webtransport_hub *hub, struct webtransport_session *session);
void hub_remove_session(struct webtransport_hub *hub, struct webtransport_session *session);
void hub_wake_sessions(struct h3_extension *extension);

void session_add_arrival(struct webtransport_session *session, struct webtransport_stream *stream);
void session_add_datagram(struct webtransport_session *session, struct text payload);

bool stream_adopt(struct h3_extension *extension, struct quic_stream *quic, struct text bytes,
                  bool ended);
/* Aborts what is unfinished with this code, and lets the stream go. */
void stream_abandon(struct webtransport_stream *stream, uint64_t code);

static inline struct webtransport_hub *hub_of(struct h3_extension *extension) {
    return CONTAINER_OF(extension, struct webtransport_hub, extension);
}

static inline void session_wake(const struct webtransport_session *session) {
    session->wake(session->user);
}
