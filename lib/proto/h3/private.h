/* What this folder's files share. */
#pragma once

#include "proto/h3/session.h"

static inline bool session_is_open(const struct h3_session *session) {
    return session->quic.state == QUIC_OPEN;
}

static inline const struct memory *session_memory(const struct h3_session *session) {
    return session->quic.endpoint->memory;
}

static inline void h3_fail(struct h3_session *session, enum h3_error code, const char *reason) {
    quic_close(&session->quic, code, reason);
}

extern const struct quic_stream_events h3_quic_stream_events;

/* Gives the stream to the extension. The stream's memory may be freed by this call. */
void h3_hand_over(struct h3_stream *stream, struct text bytes, bool ended);
void h3_receive_datagram(struct quic_connection *connection, struct text bytes);
void h3_write_frame_header(struct h3_stream *stream, enum h3_frame_type type, size_t length);

void control_open(struct h3_session *session);
void control_send_goaway(struct h3_session *session, uint64_t first_refused);
/* Reads any of the peer's one-way streams. */
void control_receive(struct h3_stream *stream, struct text bytes, bool ended);
void request_receive(struct h3_stream *stream, struct text bytes, bool ended);

MUST_USE struct h3_coder *coder_new(const struct memory *memory);
void coder_free(struct h3_coder *coder);
/* Gives the fields to the stream's owner. Fails if a field is too large, or on a fatal error. */
MUST_USE bool fields_decode(struct h3_stream *stream, struct text section);
void fields_receive_instructions(struct h3_stream *stream, struct text bytes);
