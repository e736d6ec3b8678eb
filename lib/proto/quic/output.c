/* Making packets, in paced bursts. */
#include "proto/quic/private.h"

enum {
    /* After a burst of this size, other connections get their turn. */
    LARGEST_BURST = 128 << 10,
    /* Small writes are joined, so a packet seldom has more pieces. */
    PIECES_PER_FRAME = 8,
    /* Every system with GSO takes at least this many segments in one batch. */
    PACKETS_PER_GSO_BATCH = 64,
    /* This many may always leave together (RFC 9002, 7.7). */
    PACKETS_PER_SMALL_BURST = 10
};

/* The pace follows the window. With BBR's own rate, a lossy path is a third slower. */
static struct pace pace_of(ngtcp2_conn *ngtcp2) {
    ngtcp2_conn_info path;
    ngtcp2_conn_get_conn_info2(ngtcp2, &path);
    size_t small = PACKETS_PER_SMALL_BURST * ngtcp2_conn_get_path_max_tx_udp_payload_size2(ngtcp2);
    size_t quantum = ngtcp2_conn_get_send_quantum2(ngtcp2);
    return (struct pace){path.cwnd, path.smoothed_rtt, MAX(quantum, small)};
}

static bool has_stream_output(const struct quic_connection *connection) {
    LIST_FOR_EACH (link, &connection->ready)
        if (!CONTAINER_OF(link, struct quic_stream, ready)->only_acknowledges)
            return true;
    return false;
}

/* A little input isn't acknowledged at once, since a response may soon carry the ACK. */
static bool can_wait(const struct quic_connection *connection) {
    const struct quic_transport *transport = connection->transport;
    return connection->established && !has_stream_output(connection) &&
           !connection->datagrams.size && transport->unanswered &&
           transport->unanswered < 2 * (size_t)QUIC_SMALLEST_INITIAL &&
           connection->now < transport->unanswered_since + PACING_STEP;
}

void quic_begin_burst(struct quic_connection *connection, uint64_t now) {
    connection->now = now;
    if (connection->state == QUIC_CLOSING && now >= connection->closing_ends)
        connection->state = QUIC_GONE;
    if (connection->state == QUIC_OPEN && connection->established)
        connection->events->sending(connection);
    if (connection->state != QUIC_OPEN || can_wait(connection))
        return;
    ngtcp2_conn *ngtcp2 = ngtcp2_of(connection);
    connection->transport->unanswered = 0;
    if (ngtcp2_conn_get_expiry2(ngtcp2) <= now)
        connection_check(connection, ngtcp2_conn_handle_expiry(ngtcp2, now));
    recovery_advance(connection);
    uint64_t allowance = pacer_allowance(&connection->transport->pacer, pace_of(ngtcp2), now);
    size_t limit = streams_burst_limit(connection);
    connection->transport->burst_left = (size_t)MIN(allowance, MIN(limit, LARGEST_BURST));
    streams_grant(connection);
    datagrams_prepare(connection);
}

static struct quic_stream *next_stream(const struct quic_connection *connection) {
    if (list_is_empty(&connection->ready) ||
        ngtcp2_conn_get_max_data_left2(ngtcp2_of(connection)) == 0)
        return NULL;
    return CONTAINER_OF(connection->ready.next, struct quic_stream, ready);
}

struct packet {
    ngtcp2_path *path;
    uint8_t *bytes;
    size_t room; /* Enough for an MTU probe. */
    size_t size; /* What the path is known to carry. */
};

static ngtcp2_ssize add_stream(struct quic_stream *stream, const struct packet *packet) {
    ngtcp2_vec pieces[PIECES_PER_FRAME];
    size_t count = COUNT_OF(pieces);
    bool ends = stream_gather(stream, pieces, &count) && stream->has_end;
    uint32_t flags = NGTCP2_WRITE_STREAM_FLAG_MORE | (ends ? NGTCP2_WRITE_STREAM_FLAG_FIN : 0);
    /* A packet that falls a few bytes short would end the GSO batch. */
    bool pads = stream->unsent > packet->size && packet->room >= packet->size;
    flags |= pads ? NGTCP2_WRITE_STREAM_FLAG_PADDING : 0;
    ngtcp2_ssize taken = -1;
    ngtcp2_ssize result = ngtcp2_conn_writev_stream(
        ngtcp2_of(stream->connection), packet->path, NULL, packet->bytes, packet->room, &taken,
        flags, stream->id, pieces, count, stream->connection->now);

    bool held_back =
        result == NGTCP2_ERR_STREAM_DATA_BLOCKED || result == NGTCP2_ERR_STREAM_SHUT_WR;
    stream_note_sent(stream, taken > 0 ? (size_t)taken : 0);
    bool emptied = taken >= 0 && stream->unsent == 0;
    stream->end_is_sent = emptied && ends;
    if (held_back || emptied)
        link_remove(&stream->ready);
    return held_back ? NGTCP2_ERR_WRITE_MORE : result;
}

static ngtcp2_ssize add_datagram(struct quic_connection *connection, const struct packet *packet) {
    struct queued_datagram *datagram = datagram_queue_front(&connection->datagrams);
    int accepted = 0;
    ngtcp2_ssize result = ngtcp2_conn_write_datagram(
        ngtcp2_of(connection), packet->path, NULL, packet->bytes, packet->room, &accepted,
        NGTCP2_WRITE_DATAGRAM_FLAG_MORE, 0, (const uint8_t *)datagram->bytes, datagram->length,
        connection->now);
    if (accepted)
        datagram_queue_remove(&connection->datagrams, datagram);
    return result;
}

/* Streams and datagrams alternate, streams first, so a response precedes its datagrams. */
static bool take_turn(struct quic_connection *connection) {
    bool datagrams_lead = connection->transport->datagrams_lead;
    connection->transport->datagrams_lead =
        !datagrams_lead && connection->datagrams.size && next_stream(connection);
    return datagrams_lead;
}

static ngtcp2_ssize write_packet(ngtcp2_conn *ngtcp2, ngtcp2_path *path, ngtcp2_pkt_info *unused,
                                 uint8_t *bytes, size_t room, ngtcp2_tstamp now, void *user) {
    (void)unused;
    struct quic_connection *connection = user;
    room = recovery_room(connection->transport, room);
    if (!room)
        return 0;
    struct packet packet = {path, bytes, room,
                            ngtcp2_conn_get_path_max_tx_udp_payload_size2(ngtcp2)};
    bool datagrams_lead = take_turn(connection);
    ngtcp2_ssize result = NGTCP2_ERR_WRITE_MORE;
    while (result == NGTCP2_ERR_WRITE_MORE) {
        struct quic_stream *stream = next_stream(connection);
        if (connection->datagrams.size && (datagrams_lead || !stream))
            result = add_datagram(connection, &packet);
        else if (stream)
            result = add_stream(stream, &packet);
        else
            result = ngtcp2_conn_write_pkt(ngtcp2, path, NULL, bytes, room, now);
    }
    if (result > 0)
        recovery_spend(connection->transport, (size_t)result);
    return result;
}

static bool write_batch(struct quic_connection *connection, struct quic_gso_batch *batch) {
    struct quic_transport *transport = connection->transport;
    transport->is_paused = transport->burst_left == 0;
    if (transport->is_paused)
        return false;
    ngtcp2_path_storage path;
    ngtcp2_path_storage_zero(&path);
    size_t largest = ngtcp2_conn_get_max_tx_udp_payload_size2(transport->ngtcp2);
    size_t room = MIN(batch->room, MAX(transport->burst_left, largest));
    ngtcp2_ssize length = ngtcp2_conn_write_aggregate_pkt2(
        transport->ngtcp2, &path.path, NULL, batch->bytes, room, &batch->segment, write_packet,
        PACKETS_PER_GSO_BATCH, connection->now);
    if (length <= 0) {
        connection_check(connection, (int)length);
        return connection->state == QUIC_ENDING;
    }
    batch->length = (size_t)length;
    batch->path = path_from_library(&path.path);
    transport->burst_left -= MIN(transport->burst_left, batch->length);
    transport->pacer.level += batch->length;
    transport->is_paused = transport->burst_left < largest;
    return !transport->is_paused;
}

static void keep_close_packet(struct quic_connection *connection,
                              const struct quic_gso_batch *batch) {
    struct quic_close_packet *close_packet =
        memory_alloc(connection->endpoint->memory, sizeof *close_packet + batch->length);
    if (!close_packet)
        return;
    *close_packet = (struct quic_close_packet){.path = batch->path, .length = batch->length};
    memcpy(close_packet->bytes, batch->bytes, batch->length);
    connection->close_packet = close_packet;
}

/* ngtcp2 writes nothing if the peer has closed first. */
static void write_close_packet(struct quic_connection *connection, struct quic_gso_batch *batch) {
    struct quic_transport *transport = connection->transport;
    ngtcp2_path_storage path;
    ngtcp2_path_storage_zero(&path);
    ngtcp2_ssize length = ngtcp2_conn_write_connection_close(transport->ngtcp2, &path.path, NULL,
                                                             batch->bytes, QUIC_SMALLEST_INITIAL,
                                                             &transport->ending, connection->now);
    if (length > 0) {
        batch->length = batch->segment = (size_t)length;
        batch->path = path_from_library(&path.path);
        keep_close_packet(connection, batch);
    }
    connection_begin_closing(connection);
}

static void repeat_close_packet(struct quic_close_packet *close_packet,
                                struct quic_gso_batch *batch) {
    close_packet->is_due = false;
    memcpy(batch->bytes, close_packet->bytes, close_packet->length);
    batch->length = batch->segment = close_packet->length;
    batch->path = close_packet->path;
}

bool quic_produce(struct quic_connection *connection, struct quic_gso_batch *batch) {
    batch->length = 0;
    if (connection->state == QUIC_OPEN)
        return !connection->transport->unanswered && write_batch(connection, batch);
    if (connection->state == QUIC_ENDING)
        write_close_packet(connection, batch);
    else if (connection->close_packet && connection->close_packet->is_due)
        repeat_close_packet(connection->close_packet, batch);
    return false;
}

uint64_t quic_end_burst(struct quic_connection *connection) {
    if (connection->state != QUIC_OPEN)
        return connection->state == QUIC_CLOSING ? connection->closing_ends : connection->now;
    ngtcp2_conn *ngtcp2 = ngtcp2_of(connection);
    streams_invite_writers(connection);
    if (!connection->held)
        internals_trim(ngtcp2);
    if (connection->transport->unanswered)
        return connection->transport->unanswered_since + PACING_STEP;
    uint64_t deadline = ngtcp2_conn_get_expiry2(ngtcp2);
    deadline = MIN(deadline, connection->transport->next_probe);
    if (!connection->transport->is_paused)
        return deadline;
    return MIN(deadline, pacer_resumption(&connection->transport->pacer, pace_of(ngtcp2)));
}
