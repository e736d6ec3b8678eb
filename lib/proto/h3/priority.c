/* The priorities that a client gives its requests (RFC 9218). */
#include "proto/h3/private.h"

#include <nghttp3/nghttp3.h>

enum {
    /* A stream's ID, and a value with room for extensions. A longer update is ignored. */
    LONGEST_UPDATE = 128,
    /* Updates are kept for this many consecutive requests that have not yet begun. */
    EARLY_UPDATES = 128
};

struct h3_priorities {
    char storage[LONGEST_UPDATE];
    struct buffer frame;
    /* By the request's number. An update replaces any other that has its slot. */
    struct early_update {
        uint32_t number; /* The low bits of the request's number. */
        struct quic_priority priority;
        bool is_waiting;
    } early[EARLY_UPDATES];
};

/* A rank is the urgency less its default, so a stream with no signal ranks as the default does. */
const struct quic_priority critical_priority = {.rank = -NGHTTP3_DEFAULT_URGENCY - 1};
static const struct quic_priority default_priority = {.is_sequential = true};

/* Changes the parameters that the value has, or none if it is malformed. */
static bool parse(struct text value, struct quic_priority *priority) {
    nghttp3_pri parsed = {.urgency = (uint32_t)(priority->rank + NGHTTP3_DEFAULT_URGENCY),
                          .inc = !priority->is_sequential};
    if (value.length &&
        nghttp3_pri_parse_priority(&parsed, (const uint8_t *)value.data, value.length) != 0)
        return false;
    *priority = (struct quic_priority){(int8_t)((int)parsed.urgency - NGHTTP3_DEFAULT_URGENCY),
                                       !parsed.inc};
    return true;
}

void priority_take_field(struct h3_stream *stream, struct text value) {
    /* The field may be spread over several lines. */
    struct quic_priority priority =
        stream->has_priority_field ? stream->quic.priority : default_priority;
    if (stream->is_reprioritised || !parse(value, &priority))
        return;
    stream->has_priority_field = true;
    quic_set_priority(&stream->quic, priority);
}

static void reprioritise(struct h3_stream *stream, struct quic_priority priority) {
    stream->is_reprioritised = true;
    quic_set_priority(&stream->quic, priority);
}

void priority_begin(struct h3_stream *stream) {
    struct h3_priorities *priorities = h3_session_of(stream)->priorities;
    uint32_t number = (uint32_t)(stream->quic.id / 4);
    struct early_update *update = priorities ? &priorities->early[number % EARLY_UPDATES] : NULL;
    if (!update || !update->is_waiting || update->number != number)
        return;
    update->is_waiting = false;
    reprioritise(stream, update->priority);
}

static void apply_update(struct h3_session *session, uint64_t id, struct quic_priority priority) {
    struct quic_stream *stream = quic_find_stream(&session->quic, (int64_t)id);
    uint32_t number = (uint32_t)(id / 4);
    if (!stream)
        session->priorities->early[number % EARLY_UPDATES] =
            (struct early_update){number, priority, true};
    else if (stream->events == &h3_quic_stream_events)
        reprioritise(CONTAINER_OF(stream, struct h3_stream, quic), priority);
}

static void finish_update(struct h3_session *session, struct text payload, bool is_whole) {
    struct varint_reader id = {0};
    struct quic_priority priority = default_priority;
    if (!varint_read(&id, &payload))
        h3_fail(session, H3_FRAME_ERROR, "a frame's length doesn't fit its contents");
    else if (id.value % 4 || !quic_has_granted(&session->quic, id.value))
        h3_fail(session, H3_ID_ERROR, "PRIORITY_UPDATE names no request that may be opened");
    else if (is_whole && parse(payload, &priority))
        apply_update(session, id.value, priority);
}

void priority_take_update(struct h3_session *session, struct text piece, bool ends) {
    if (!session->priorities)
        session->priorities = memory_zalloc(session_memory(session), sizeof *session->priorities);
    struct h3_priorities *priorities = session->priorities;
    if (!priorities) {
        h3_fail(session, H3_INTERNAL_ERROR, "out of memory");
        return;
    }
    struct buffer *frame = &priorities->frame;
    if (!frame->length)
        *frame = buffer_over(priorities->storage, sizeof priorities->storage);
    buffer_append(frame, text_head(piece, LONGEST_UPDATE - frame->length));
    if (!ends)
        return;
    finish_update(session, buffer_text(frame), frame->length < LONGEST_UPDATE);
    frame->length = 0;
}
