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

/* Huffman's longest code has 30 bits, so a longer frame can't be a head within the limit. */
static inline size_t longest_section(const struct h3_session *session) {
    return 4 * session->head_bytes;
}

extern const struct quic_stream_events h3_quic_stream_events;

/* Gives the stream to the extension. The stream's memory may be freed by this call. */
void h3_hand_over(struct h3_stream *stream, struct text bytes, bool ended);
void h3_receive_datagram(struct quic_connection *connection, struct text bytes);
void h3_write_frame_header(struct h3_stream *stream, enum h3_frame_type type, size_t length);

void control_open(struct h3_session *session);
/* Does nothing if they have been sent. */
void control_send_settings(struct h3_session *session);
void control_send_goaway(struct h3_session *session, uint64_t first_refused);
/* Reads any of the peer's one-way streams. */
void control_receive(struct h3_stream *stream, struct text bytes, bool ended);
void request_receive(struct h3_stream *stream, struct text bytes, bool ended);
/* Goes on with the requests whose field sections were waiting for the table's new entries. */
void request_unblock_all(struct h3_session *session);
/* Frees what reading the stream needed, once the stream has closed. */
void request_release(struct h3_stream *stream);

/* Our control stream and QPACK's go before the most urgent response. */
extern const struct quic_priority critical_priority;

/* Applies any PRIORITY_UPDATE that came before the request. */
void priority_begin(struct h3_stream *stream);
/* Takes the value of a request's `priority` field. */
void priority_take_field(struct h3_stream *stream, struct text value);
/* Takes a piece of a PRIORITY_UPDATE frame, which is the last if `ends`. */
void priority_take_update(struct h3_session *session, struct text piece, bool ends);

void encoder_receive_instructions(struct h3_session *session, struct text bytes);

enum decoding {
    DECODING_DONE,
    DECODING_BLOCKED, /* No field has been given, as the table lacks some entries yet. */
    DECODING_FAILED   /* The section is too large, or the connection has failed. */
};

MUST_USE struct h3_decoder *decoder_new(const struct h3_session *session);
void decoder_free(struct h3_decoder *decoder);
void decoder_receive_instructions(struct h3_session *session, struct text bytes);
/* Writes the acknowledgements and cancellations that have gathered since the last burst. */
void decoder_send_instructions(struct h3_session *session);
/* How many entries have been added to the table in all. */
uint64_t decoder_insert_count(const struct h3_session *session);
/* Gives the fields to the stream's owner. A blocked section needs `required_inserts` entries. */
MUST_USE enum decoding decoder_decode(struct h3_stream *stream, struct text section,
                                      uint64_t *required_inserts);
/* Tells the peer that the stream's remaining sections will not be decoded. */
void decoder_cancel(struct h3_stream *stream);
