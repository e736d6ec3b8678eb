/*
 * The priorities of RFC 9218, and which waiting streams they let send. A stream with no priority
 * takes turns with its equals, or one gRPC stream could hold up all of the others.
 */
#include "proto/h2/private.h"

/*
 * The stream that has waited longest gets a short turn this often, whatever its priority. A
 * WebSocket would otherwise stand still for the whole of a more urgent download.
 */
enum {
    BYTES_BETWEEN_RELIEFS = 128 << 10
};

static void adopt(struct h2_stream *stream, nghttp2_extpri priority) {
    stream->urgency = (uint8_t)priority.urgency;
    stream->is_sequential = !priority.inc;
    stream->has_priority = true;
}

void h2_read_priority_field(struct h2_session *session, struct h2_stream *stream,
                            struct text value) {
    nghttp2_extpri priority = {.urgency = NGHTTP2_EXTPRI_DEFAULT_URGENCY};
    if (stream->has_priority ||
        nghttp2_extpri_parse_priority(&priority, (const uint8_t *)value.data, value.length) != 0)
        return;
    adopt(stream, priority);
    /* nghttp2 orders the frames within a batch. */
    h2_check(session, nghttp2_session_change_extpri_stream_priority(session->nghttp2, stream->id,
                                                                    &priority, 0));
}

void h2_read_priority_update(struct h2_session *session,
                             const nghttp2_ext_priority_update *update) {
    struct h2_stream *stream = h2_find_stream(session, update->stream_id);
    nghttp2_extpri priority = {.urgency = NGHTTP2_EXTPRI_DEFAULT_URGENCY};
    session->has_priority_updates = true;
    if (stream &&
        nghttp2_extpri_parse_priority(&priority, update->field_value, update->field_value_len) == 0)
        adopt(stream, priority);
}

/* nghttp2 has kept the update. One that only repeats the defaults can't be told from none. */
void h2_recall_priority_update(struct h2_session *session, struct h2_stream *stream) {
    nghttp2_extpri priority;
    if (nghttp2_session_get_extpri_stream_priority(session->nghttp2, &priority, stream->id) == 0 &&
        (priority.urgency != NGHTTP2_EXTPRI_DEFAULT_URGENCY || priority.inc))
        adopt(stream, priority);
}

/* Sequential streams of one urgency go in the order of their requests. */
static bool precedes(const struct h2_stream *stream, const struct h2_stream *other) {
    if (stream->urgency != other->urgency)
        return stream->urgency < other->urgency;
    return stream->is_sequential && (!other->is_sequential || stream->id < other->id);
}

static const struct h2_stream *first_in_line(const struct h2_session *session) {
    const struct h2_stream *first = NULL;
    LIST_FOR_EACH (link, &session->waiting) {
        const struct h2_stream *stream = CONTAINER_OF(link, struct h2_stream, waiting);
        if ((!first || precedes(stream, first)) && h2_room_of(session, stream))
            first = stream;
    }
    return first;
}

static bool is_invited_with(const struct h2_stream *stream, const struct h2_stream *first) {
    return stream == first || (stream->urgency == first->urgency && !stream->is_sequential);
}

static void invite(struct h2_session *session, struct h2_stream *stream) {
    link_remove(&stream->waiting);
    session->events->writable(stream);
}

/* It is invited before the others, which might leave it no room. */
static void relieve_longest_wait(struct h2_session *session, const struct h2_stream *first) {
    session->relieved_at = session->body_sent;
    LIST_FOR_EACH (link, &session->waiting) {
        struct h2_stream *stream = CONTAINER_OF(link, struct h2_stream, waiting);
        if (!is_invited_with(stream, first) && h2_room_of(session, stream)) {
            stream->has_short_turn = true;
            invite(session, stream);
            return;
        }
    }
}

bool h2_invite_writers(struct h2_session *session) {
    session->promised = 0;
    const struct h2_stream *first = session->broken ? NULL : first_in_line(session);
    if (!first)
        return false;
    if (session->body_sent - session->relieved_at >= BYTES_BETWEEN_RELIEFS)
        relieve_longest_wait(session, first);
    LIST_FOR_EACH_SAFE (link, &session->waiting) {
        struct h2_stream *stream = CONTAINER_OF(link, struct h2_stream, waiting);
        if (is_invited_with(stream, first) && h2_room_of(session, stream))
            invite(session, stream);
    }
    return true;
}
