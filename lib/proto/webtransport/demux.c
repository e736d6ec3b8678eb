/* Finds the session that a stream or a datagram is for, and holds those that arrive too early. */
#include "proto/webtransport/private.h"

/*
 * These limits cover what can overtake a CONNECT in one round trip. Beyond them the oldest item is
 * dropped, since it may be for a session that will never come.
 */
enum {
    MOST_EARLY_STREAMS = 16,
    EARLY_DATAGRAM_BYTES = 32 << 10
};

static struct webtransport_session *session_at(struct link *link) {
    return CONTAINER_OF(link, struct webtransport_session, link);
}

static struct webtransport_stream *stream_at(struct link *link) {
    return CONTAINER_OF(link, struct webtransport_stream, link);
}

/* A connection has no more sessions than requests, and nearly always one. */
struct webtransport_session *demux_find_session(const struct webtransport_demux *demux,
                                                int64_t id) {
    LIST_FOR_EACH (link, &demux->sessions)
        if (session_at(link)->id == id)
            return session_at(link);
    return NULL;
}

static bool is_gone(const struct webtransport_demux *demux, int64_t id) {
    for (size_t i = 0; i < MIN(demux->gone_count, COUNT_OF(demux->gone)); i++)
        if (demux->gone[i] == id)
            return true;
    return false;
}

static void refuse_early(struct webtransport_demux *demux, struct webtransport_stream *stream) {
    demux->early_count--;
    stream_abandon(stream, WEBTRANSPORT_STREAM_REJECTED);
}

static void hold_early(struct webtransport_demux *demux, struct webtransport_stream *stream) {
    list_append(&demux->early_streams, &stream->link);
    if (++demux->early_count <= MOST_EARLY_STREAMS)
        return;
    refuse_early(demux, stream_at(demux->early_streams.next));
    h3_charge_idle_frame(demux->h3);
}

void demux_place_stream(struct webtransport_demux *demux, struct webtransport_stream *stream) {
    int64_t id = (int64_t)stream->session_id.value;
    struct webtransport_session *session = demux_find_session(demux, id);
    if (id % 4 != 0)
        quic_close(&demux->h3->quic, H3_ID_ERROR, "a stream's session is no request");
    if (session) {
        session_add_arrival(session, stream);
    } else if (is_gone(demux, id)) {
        stream_abandon(stream, WEBTRANSPORT_SESSION_GONE);
        h3_charge_idle_frame(demux->h3);
    } else {
        hold_early(demux, stream);
    }
}

static void on_datagram(struct h3_extension *extension, int64_t id, struct text payload) {
    struct webtransport_demux *demux = demux_of(extension);
    struct webtransport_session *session = demux_find_session(demux, id);
    demux->counts.datagrams_received++;
    if (session)
        session_add_datagram(session, payload);
    else if (is_gone(demux, id))
        demux->counts.datagrams_dropped++;
    else
        datagram_queue_add(&demux->early_datagrams, (uint64_t)id, TEXT_NONE, payload);
}

/* Gives a session what arrived before it did. With a NULL `session`, all of that is refused. */
static void hand_out_early(struct webtransport_demux *demux, int64_t id,
                           struct webtransport_session *session) {
    LIST_FOR_EACH_SAFE (link, &demux->early_streams) {
        if (stream_at(link)->session_id.value != (uint64_t)id)
            continue;
        if (!session) {
            refuse_early(demux, stream_at(link));
            continue;
        }
        link_remove(link);
        demux->early_count--;
        session_add_arrival(session, stream_at(link));
    }
    LIST_FOR_EACH_SAFE (link, &demux->early_datagrams.items) {
        struct queued_datagram *datagram = CONTAINER_OF(link, struct queued_datagram, link);
        if (datagram->tag != (uint64_t)id)
            continue;
        if (session)
            session_add_datagram(session, queued_datagram_text(datagram));
        (session ? datagram_queue_remove : datagram_queue_drop)(&demux->early_datagrams, datagram);
    }
}

void demux_add_session(struct webtransport_demux *demux, struct webtransport_session *session) {
    list_append(&demux->sessions, &session->link);
    hand_out_early(demux, session->id, session);
}

void demux_remove_session(struct webtransport_demux *demux, struct webtransport_session *session) {
    link_remove(&session->link);
    demux->gone[demux->gone_count++ % COUNT_OF(demux->gone)] = session->id;
}

void webtransport_demux_dismiss(struct webtransport_demux *demux, int64_t id) {
    hand_out_early(demux, id, NULL);
}

void demux_wake_sessions(struct h3_extension *extension) {
    LIST_FOR_EACH (link, &demux_of(extension)->sessions) {
        struct webtransport_session *session = session_at(link);
        session_wake(session);
        /* Until the first capsules have gone, it may have waited only for the peer's SETTINGS. */
        for (int kind = 0; !session->has_raised_limits && kind < H3_SESSION_LIMITS; kind++)
            flow_resume(session, (enum h3_session_limit)kind);
    }
}

void webtransport_demux_close_sessions(struct webtransport_demux *demux, struct text reason) {
    LIST_FOR_EACH (link, &demux->sessions)
        if (!session_at(link)->closes_itself)
            webtransport_close(session_at(link), 0, reason);
}

struct webtransport_counts webtransport_demux_take_counts(struct webtransport_demux *demux) {
    struct webtransport_counts counts = demux->counts;
    counts.datagrams_dropped += demux->h3->quic.datagrams_dropped;
    demux->h3->quic.datagrams_dropped = 0;
    demux->counts = (struct webtransport_counts){0};
    return counts;
}

void webtransport_demux_init(struct webtransport_demux *demux, struct h3_session *h3,
                             const struct memory *memory,
                             void (*has_output)(struct webtransport_demux *demux)) {
    *demux =
        (struct webtransport_demux){.extension = {stream_adopt, on_datagram, demux_wake_sessions},
                                    .h3 = h3,
                                    .memory = memory,
                                    .has_output = has_output};
    list_init(&demux->sessions);
    list_init(&demux->early_streams);
    datagram_queue_init(&demux->early_datagrams, memory, EARLY_DATAGRAM_BYTES,
                        &demux->counts.datagrams_dropped);
}

void webtransport_demux_release(struct webtransport_demux *demux) {
    for (struct link *link; (link = list_pop(&demux->early_streams));)
        refuse_early(demux, stream_at(link));
    datagram_queue_clear(&demux->early_datagrams);
}
