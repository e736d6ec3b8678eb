/* What the files of this folder share. */
#pragma once

#include "proto/h2/session.h"

#include <nghttp2/nghttp2.h>

void h2_set_input_callbacks(nghttp2_session_callbacks *callbacks);
void h2_set_output_callbacks(nghttp2_session_callbacks *callbacks);
size_t h2_most_continuations(const struct h2_session *session);

/* Notes a fatal result of nghttp2's, and says whether the call succeeded. */
bool h2_check(struct h2_session *session, nghttp2_ssize result);
/* Counts a stream that was opened for nothing against the budget. */
void h2_charge_reset(struct h2_session *session);
void h2_hold_stream(struct h2_session *session, struct h2_stream *stream, int32_t id);
void h2_close_stream(struct h2_session *session, struct h2_stream *stream);
/* As h2_room(), but the stream doesn't begin to wait. */
size_t h2_room_of(const struct h2_session *session, const struct h2_stream *stream);

void h2_read_priority_field(struct h2_session *session, struct h2_stream *stream,
                            struct text value);
void h2_read_priority_update(struct h2_session *session, const nghttp2_ext_priority_update *update);
/* Gives a new stream the priority of an update that came before its request. */
void h2_recall_priority_update(struct h2_session *session, struct h2_stream *stream);

static inline struct h2_stream *h2_find_stream(const struct h2_session *session, int32_t id) {
    return nghttp2_session_get_stream_user_data(session->nghttp2, id);
}
