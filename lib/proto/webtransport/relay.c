/* Pairing streams one to one. A stream is read only as fast as its partner can be written. */
#include "proto/webtransport/session.h"

static void carry(struct webtransport_stream *from, struct webtransport_stream *to) {
    if (to->is_writing && to->quic.is_stopped) {
        webtransport_reset(to, to->quic.stop_code);
        webtransport_stop(from, to->quic.stop_code);
    }
    for (enum webtransport_input input = WEBTRANSPORT_MORE; input == WEBTRANSPORT_MORE;) {
        struct slice slice;
        input =
            webtransport_read(from, from->inbox.queue.bytes ? webtransport_room(to) : 0, &slice);
        webtransport_write(to, slice);
        slice_release(&slice);
        if (input == WEBTRANSPORT_LAST)
            webtransport_end(to);
        else if (input == WEBTRANSPORT_RESET)
            webtransport_reset(to, from->reset_code);
    }
}

static void advance_pair(struct webtransport_stream *stream) {
    struct webtransport_stream *partner = stream->user;
    carry(stream, partner);
    carry(partner, stream);
    if (stream->is_reading || partner->is_reading)
        return;
    webtransport_stream_release(stream);
    webtransport_stream_release(partner);
}

/* A stream with no partner yet stays within its peer's limit, so the limit carries across. */
static void pair_arrivals(struct webtransport_session *from, struct webtransport_session *to,
                          enum quic_direction direction) {
    struct webtransport_stream *stream;
    struct webtransport_stream *partner;
    while ((stream = webtransport_next_arrival(from, direction)) &&
           (partner = webtransport_open(to, direction))) {
        webtransport_take(stream);
        stream->user = partner;
        partner->user = stream;
    }
}

static void relay_from(struct webtransport_session *from, struct webtransport_session *to) {
    for (struct queued_datagram *datagram; (datagram = datagram_queue_front(&from->datagrams));) {
        webtransport_send_datagram(to, queued_datagram_text(datagram));
        datagram_queue_remove(&from->datagrams, datagram);
    }
    pair_arrivals(from, to, QUIC_TWO_WAY);
    pair_arrivals(from, to, QUIC_ONE_WAY);
    for (struct webtransport_stream *stream; (stream = webtransport_pop_changed(from));)
        advance_pair(stream);
}

void webtransport_relay_ending(const struct webtransport_session *from,
                               struct webtransport_session *to) {
    if (from->state == WEBTRANSPORT_CLOSED)
        webtransport_close(to, webtransport_close_code(from), webtransport_close_reason(from));
    else if (from->state == WEBTRANSPORT_BROKEN)
        webtransport_break(to);
}

void webtransport_relay(struct webtransport_session *one, struct webtransport_session *other) {
    relay_from(one, other);
    relay_from(other, one);
    webtransport_relay_ending(one, other);
    webtransport_relay_ending(other, one);
}
