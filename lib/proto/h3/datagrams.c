/* HTTP datagrams (RFC 9297): each starts with a quarter of its request's stream ID. */
#include "proto/h3/private.h"

#define LARGEST_QUARTER_ID ((UINT64_C(1) << 60) - 1)

static struct text prefix_for(int64_t stream_id, char storage[LONGEST_VARINT]) {
    struct buffer prefix = buffer_over(storage, LONGEST_VARINT);
    varint_write(&prefix, (uint64_t)stream_id / 4);
    return buffer_text(&prefix);
}

size_t h3_largest_datagram(const struct h3_session *session, int64_t stream_id) {
    char storage[LONGEST_VARINT];
    size_t prefix = prefix_for(stream_id, storage).length;
    size_t whole = session->peer_takes_datagrams ? quic_largest_datagram(&session->quic) : 0;
    return whole - MIN(whole, prefix);
}

bool h3_send_datagram(struct h3_session *session, int64_t stream_id, struct text payload) {
    char storage[LONGEST_VARINT];
    if (session->peer_takes_datagrams)
        return quic_send_datagram(&session->quic, prefix_for(stream_id, storage), payload);
    session->quic.datagrams_dropped++;
    return false;
}

void h3_receive_datagram(struct quic_connection *connection, struct text bytes) {
    struct h3_session *session = CONTAINER_OF(connection, struct h3_session, quic);
    struct varint_reader quarter = {0};
    if (!varint_read(&quarter, &bytes) || quarter.value > LARGEST_QUARTER_ID)
        h3_fail(session, H3_DATAGRAM_ERROR, "a datagram names no request");
    else
        session->extension->datagram(session->extension, (int64_t)quarter.value * 4, bytes);
}
