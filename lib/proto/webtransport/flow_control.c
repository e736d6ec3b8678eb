/*
 * A session's flow control, from draft 13 on. We keep to the peer's limits. The peer is held back
 * by QUIC's limits on each stream and on their number, so ours are raised once, as far as they go.
 */
#include "proto/webtransport/private.h"

enum {
    CAPSULE_MAX_DATA = 0x190b4d3d,
    CAPSULE_MAX_STREAM_DATA = 0x190b4d3e, /* This is only for HTTP/2, like its BLOCKED. */
    CAPSULE_MAX_STREAMS_TWO_WAY = 0x190b4d3f,
    CAPSULE_MAX_STREAMS_ONE_WAY = 0x190b4d40,
    CAPSULE_DATA_BLOCKED = 0x190b4d41,
    CAPSULE_STREAM_DATA_BLOCKED = 0x190b4d42,
    CAPSULE_STREAMS_BLOCKED_TWO_WAY = 0x190b4d43,
    CAPSULE_STREAMS_BLOCKED_ONE_WAY = 0x190b4d44,
};
/* The most streams that a capsule may allow. As a count of bytes it is as far out of reach. */
#define HIGHEST_LIMIT (UINT64_C(1) << 60)

static const struct {
    uint32_t raises, is_blocked;
} capsule_types[H3_SESSION_LIMITS] = {
    [H3_LIMIT_TWO_WAY] = {CAPSULE_MAX_STREAMS_TWO_WAY, CAPSULE_STREAMS_BLOCKED_TWO_WAY},
    [H3_LIMIT_ONE_WAY] = {CAPSULE_MAX_STREAMS_ONE_WAY, CAPSULE_STREAMS_BLOCKED_ONE_WAY},
    [H3_LIMIT_DATA] = {CAPSULE_MAX_DATA, CAPSULE_DATA_BLOCKED},
};

static uint64_t limit_of(const struct webtransport_session *session, enum h3_session_limit kind) {
    return MAX(session->credits[kind].raised_to, session->demux->h3->peer_session_limits[kind]);
}

uint64_t flow_allowance(struct webtransport_session *session, enum h3_session_limit kind) {
    const struct h3_session *h3 = session->demux->h3;
    struct webtransport_credit *credit = &session->credits[kind];
    /* A CONNECT can overtake the SETTINGS that say whether there are limits. */
    if (h3->knows_peer && !h3->has_session_limits)
        return UINT64_MAX;
    uint64_t limit = h3->knows_peer ? limit_of(session, kind) : 0;
    if (credit->used < limit)
        return limit - credit->used;
    if (!credit->is_blocked && h3->knows_peer) {
        credit->owes_notice = true;
        session_wake(session);
    }
    credit->is_blocked = true;
    return 0;
}

void flow_resume(struct webtransport_session *session, enum h3_session_limit kind) {
    struct webtransport_credit *credit = &session->credits[kind];
    if (!credit->is_blocked)
        return;
    credit->is_blocked = credit->owes_notice = false;
    session_wake(session);
    if (kind == H3_LIMIT_DATA)
        LIST_FOR_EACH (link, &session->streams)
            stream_note_change(&CONTAINER_OF(link, struct webtransport_stream, link)->quic);
}

static void take_limit(struct webtransport_session *session, enum h3_session_limit kind,
                       struct text piece) {
    struct webtransport_credit *credit = &session->credits[kind];
    bool is_whole = varint_read(&session->capsule_number, &piece);
    if (!is_whole && session->capsule.left)
        return;
    uint64_t value = session->capsule_number.value;
    /* Draft 14 allows a capsule that repeats the limit, so only a lower one is an error. */
    if (!is_whole || piece.length || session->capsule.left || value < credit->raised_to ||
        (kind != H3_LIMIT_DATA && value > HIGHEST_LIMIT)) {
        webtransport_break(session);
        return;
    }
    bool is_higher = value > limit_of(session, kind);
    credit->raised_to = value;
    if (is_higher)
        flow_resume(session, kind);
}

void flow_take_capsule(struct webtransport_session *session, struct text piece) {
    const struct h3_session *h3 = session->demux->h3;
    uint64_t type = session->capsule.type;
    if (h3->knows_peer && !h3->has_session_limits)
        return;
    if (type == CAPSULE_MAX_STREAM_DATA || type == CAPSULE_STREAM_DATA_BLOCKED)
        webtransport_break(session);
    for (int kind = 0; kind < H3_SESSION_LIMITS; kind++)
        if (type == capsule_types[kind].raises)
            take_limit(session, (enum h3_session_limit)kind, piece);
}

static void write_capsule(uint64_t type, uint64_t value, struct buffer *out) {
    char storage[LONGEST_VARINT];
    struct buffer number = buffer_over(storage, sizeof storage);
    varint_write(&number, value);
    varint_write(out, type);
    varint_write(out, number.length);
    buffer_append(out, buffer_text(&number));
}

bool webtransport_flow_capsules(struct webtransport_session *session, struct slice *slice) {
    const struct h3_session *h3 = session->demux->h3;
    *slice = (struct slice){0};
    /* A peer without flow control ignores these, and Safari is reported to wait for them. */
    if (!h3->knows_peer || !(h3->has_session_limits || h3->peer_has_later_draft))
        return true;
    char storage[2 * H3_SESSION_LIMITS * (LONGEST_FRAME_HEADER + LONGEST_VARINT)];
    struct buffer out = buffer_over(storage, sizeof storage);
    for (int kind = 0; kind < H3_SESSION_LIMITS; kind++) {
        if (!session->has_raised_limits)
            write_capsule(capsule_types[kind].raises, HIGHEST_LIMIT, &out);
        if (session->credits[kind].owes_notice)
            write_capsule(capsule_types[kind].is_blocked,
                          limit_of(session, (enum h3_session_limit)kind), &out);
        session->credits[kind].owes_notice = false;
    }
    session->has_raised_limits = true;
    return !out.length || slice_copy(slice, session->demux->memory, buffer_text(&out));
}
