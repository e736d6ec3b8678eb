/* What streams hold for sending, and how much more each may be given. */
#include "proto/quic/private.h"

enum {
    /* Limits on unacknowledged bytes, enough for 500 Mbit/s over 100 ms. No stream can take all. */
    CONNECTION_HOLDS = 8 << 20,
    STREAM_HOLDS = 6 << 20,
    /* Unsent bytes, divided among the streams. Each gets at least a few packets' worth. */
    CONNECTION_SHARE = 512 << 10,
    LARGEST_SHARE = 128 << 10,
    SMALLEST_SHARE = 16 << 10,
    /* A tiny window must not turn into as many tiny reads of a file. */
    SMALLEST_OFFER = 4 << 10,
    /* Below this, copying is cheaper than keeping track of another piece. */
    SMALLEST_SHARED_SLICE = 512,
    /* A copy leaves this much free for later writes, such as a short body after its head. */
    SPARE_BYTES = 256
};

static bool can_write(const struct quic_stream *stream) {
    return stream->connection->state == QUIC_OPEN && !stream->abandoned && !stream->has_end;
}

static size_t window_of(const struct quic_stream *stream) {
    uint64_t window =
        ngtcp2_conn_get_max_stream_data_left2(ngtcp2_of(stream->connection), stream->id);
    return (size_t)MIN(window, STREAM_HOLDS);
}

static size_t room_of(const struct quic_stream *stream) {
    const struct quic_connection *connection = stream->connection;
    size_t share =
        MIN(MAX(CONNECTION_SHARE / connection->stream_count, SMALLEST_SHARE), LARGEST_SHARE);
    if (stream->unsent > share / 2 || stream->held.bytes >= STREAM_HOLDS ||
        connection->held >= CONNECTION_HOLDS)
        return 0;
    size_t window = window_of(stream);
    return window > stream->unsent ? MIN(MAX(window - stream->unsent, SMALLEST_OFFER), share) : 0;
}

size_t quic_room(struct quic_stream *stream) {
    if (!can_write(stream))
        return 0;
    size_t room = room_of(stream);
    if (!room && !link_is_listed(&stream->waiting))
        list_append(&stream->connection->waiting, &stream->waiting);
    return room;
}

bool quic_is_out_of_credit(const struct quic_connection *connection) {
    return ngtcp2_conn_get_max_data_left2(ngtcp2_of(connection)) == 0;
}

void streams_invite_writers(struct quic_connection *connection) {
    LIST_FOR_EACH_SAFE (link, &connection->waiting) {
        struct quic_stream *stream = CONTAINER_OF(link, struct quic_stream, waiting);
        if (!room_of(stream))
            continue;
        link_remove(link);
        stream->events->writable(stream);
    }
}

uint64_t quic_progress(const struct quic_stream *stream) {
    bool waits_behind_others = can_write(stream) || link_is_listed(&stream->ready);
    return waits_behind_others && stream->connection->state == QUIC_OPEN && window_of(stream)
               ? stream->connection->acknowledged
               : stream->acknowledged;
}

struct quic_traffic quic_traffic(const struct quic_connection *connection) {
    if (connection->state != QUIC_OPEN)
        return (struct quic_traffic){0};
    ngtcp2_conn_info path;
    ngtcp2_conn_get_conn_info2(ngtcp2_of(connection), &path);
    /* Both counts include the streams' bytes that are in flight. */
    size_t held = MAX(connection->held, (size_t)path.bytes_in_flight);
    return (struct quic_traffic){path.pkt_recv, held + connection->datagrams.size};
}

bool quic_has_sent_all(const struct quic_connection *connection) {
    LIST_FOR_EACH (link, &connection->streams) {
        const struct quic_stream *stream = CONTAINER_OF(link, struct quic_stream, link);
        if (!quic_is_one_way(stream->id) && !stream->is_retained && !stream->end_is_sent &&
            !stream->abandoned)
            return false;
    }
    return true;
}

/* The last piece that is held, if the spare bytes follow it. */
static struct slice *piece_before_spare(const struct quic_stream *stream) {
    const struct slice_queue *held = &stream->held;
    struct slice *last = held->count ? &held->slots[held->first + held->count - 1] : NULL;
    return last && last->owner == stream->spare.owner ? last : NULL;
}

static bool hold_copy(struct quic_stream *stream, const struct memory *memory, struct text bytes) {
    struct slice *spare = &stream->spare;
    if (spare->length < bytes.length) {
        slice_release(spare);
        if (!slice_alloc(spare, memory, bytes.length + SPARE_BYTES))
            return false;
    }
    memcpy((char *)spare->data, bytes.data, bytes.length);
    struct slice *last = piece_before_spare(stream);
    if (last) {
        last->length += bytes.length;
        stream->held.bytes += bytes.length;
    } else if (!slice_queue_push(&stream->held, memory,
                                 &(struct slice){spare->owner, {spare->data}, bytes.length})) {
        return false;
    }
    slice_advance(spare, bytes.length);
    return true;
}

void quic_write(struct quic_stream *stream, struct slice slice) {
    struct quic_connection *connection = stream->connection;
    const struct memory *memory = &connection->endpoint->recycled;
    if (!slice.length || !can_write(stream))
        return;
    if (slice.length < SMALLEST_SHARED_SLICE ? !hold_copy(stream, memory, slice_text(&slice))
                                             : !slice_queue_push(&stream->held, memory, &slice)) {
        connection_check(connection, NGTCP2_ERR_NOMEM);
        return;
    }
    stream->unsent += slice.length;
    connection->held += slice.length;
    stream_mark_ready(stream);
}

void quic_end_writing(struct quic_stream *stream) {
    stream->has_end = true;
    link_remove(&stream->waiting);
    stream_mark_ready(stream);
}

/* The stream's bytes are held until it closes, since ngtcp2 may still refer to them. */
void stream_note_abandoned(struct quic_stream *stream) {
    stream->abandoned = true;
    link_remove(&stream->ready);
    link_remove(&stream->waiting);
}

void quic_abandon_writing(struct quic_stream *stream, uint64_t code) {
    struct quic_connection *connection = stream->connection;
    if (stream->abandoned || connection->state != QUIC_OPEN)
        return;
    stream_note_abandoned(stream);
    connection_check(connection,
                     ngtcp2_conn_shutdown_stream_write(ngtcp2_of(connection), 0, stream->id, code));
}

bool stream_gather(const struct quic_stream *stream, ngtcp2_vec *vectors, size_t *count) {
    const struct slice_queue *held = &stream->held;
    size_t end = (size_t)held->first + held->count;
    /* The unsent part is short, so the search starts from the end. */
    size_t index = end;
    size_t found = 0;
    while (found < stream->unsent)
        found += held->slots[--index].length;

    size_t skipped = found - stream->unsent;
    *count = MIN(*count, end - index);
    for (size_t i = 0; i < *count; i++, skipped = 0) {
        struct text piece = text_skip(slice_text(&held->slots[index + i]), skipped);
        vectors[i] = (ngtcp2_vec){(uint8_t *)piece.data, piece.length};
    }
    return index + *count == end;
}
