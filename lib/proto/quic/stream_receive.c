/* Streams' lifetimes, and what the peer does to them. */
#include "proto/quic/private.h"

static bool is_open(const struct quic_stream *stream) {
    return stream->connection->state == QUIC_OPEN;
}

static void adopt(struct quic_connection *connection, struct quic_stream *stream, int64_t id) {
    stream->connection = connection;
    stream->id = id;
    list_append(&connection->streams, &stream->link);
    connection->stream_count++;
}

size_t quic_vacancies(const struct quic_connection *connection) {
    if (connection->state != QUIC_OPEN)
        return 0;
    return (size_t)MIN(ngtcp2_conn_get_streams_bidi_left2(ngtcp2_of(connection)), INT32_MAX);
}

struct quic_stream *quic_find_stream(const struct quic_connection *connection, int64_t id) {
    return ngtcp2_conn_get_stream_user_data2(ngtcp2_of(connection), id);
}

bool quic_has_granted(const struct quic_connection *connection, uint64_t id) {
    return id / 4 < connection->transport->streams_granted;
}

bool quic_open(struct quic_connection *connection, struct quic_stream *stream,
               enum quic_direction direction) {
    if (connection->state != QUIC_OPEN)
        return false;
    int64_t id = 0;
    int result = direction == QUIC_ONE_WAY
                     ? ngtcp2_conn_open_uni_stream(ngtcp2_of(connection), &id, stream)
                     : ngtcp2_conn_open_bidi_stream(ngtcp2_of(connection), &id, stream);
    if (result == 0)
        adopt(connection, stream, id);
    else if (result != NGTCP2_ERR_STREAM_ID_BLOCKED)
        connection_check(connection, result);
    return result == 0;
}

void quic_move(struct quic_stream *from, struct quic_stream *to) {
    struct quic_connection *connection = from->connection;
    link_remove(&from->link);
    from->events = to->events;
    *to = *from;
    list_append(&connection->streams, &to->link);
    connection_check(connection,
                     ngtcp2_conn_set_stream_user_data(ngtcp2_of(connection), to->id, to));
}

static int on_limit_raised(ngtcp2_conn *ngtcp2, uint64_t limit, void *user) {
    (void)ngtcp2, (void)limit;
    struct quic_connection *connection = user;
    connection->events->may_open(connection);
    return 0;
}

static int on_open(ngtcp2_conn *ngtcp2, int64_t id, void *user) {
    struct quic_connection *connection = user;
    struct quic_transport *transport = connection->transport;
    struct quic_stream *stream = connection->events->open(connection, id);
    if (!stream)
        return NGTCP2_ERR_CALLBACK_FAILURE;
    adopt(connection, stream, id);
    if (!quic_is_one_way(id))
        transport->streams_seen = MAX(transport->streams_seen, (uint64_t)id / 4 + 1);
    return ngtcp2_conn_set_stream_user_data(ngtcp2, id, stream);
}

static int on_data(ngtcp2_conn *ngtcp2, uint32_t flags, int64_t id, uint64_t offset,
                   const uint8_t *bytes, size_t length, void *user, void *stream_user) {
    (void)id, (void)offset, (void)user;
    struct quic_stream *stream = stream_user;
    stream->unconsumed += length;
    if (stream->connection->streams_are_independent)
        ngtcp2_conn_extend_max_offset(ngtcp2, length);
    if (is_open(stream))
        stream->events->data(stream, text_of_bytes(bytes, length),
                             flags & NGTCP2_STREAM_DATA_FLAG_FIN);
    return 0;
}

static void return_connection_credit(struct quic_stream *stream, size_t count) {
    stream->unconsumed -= count;
    if (!stream->connection->streams_are_independent)
        ngtcp2_conn_extend_max_offset(ngtcp2_of(stream->connection), count);
}

void quic_consume(struct quic_stream *stream, size_t count) {
    count = MIN(count, stream->unconsumed);
    if (!count || !is_open(stream))
        return;
    ngtcp2_conn *ngtcp2 = ngtcp2_of(stream->connection);
    return_connection_credit(stream, count);
    connection_check(stream->connection,
                     ngtcp2_conn_extend_max_stream_offset(ngtcp2, stream->id, count));
}

void quic_stop_reading(struct quic_stream *stream, uint64_t code) {
    if (!is_open(stream))
        return;
    return_connection_credit(stream, stream->unconsumed);
    connection_check(stream->connection, ngtcp2_conn_shutdown_stream_read(
                                             ngtcp2_of(stream->connection), 0, stream->id, code));
}

static int on_reset(ngtcp2_conn *ngtcp2, int64_t id, uint64_t size, uint64_t code, void *user,
                    void *stream_user) {
    (void)ngtcp2, (void)id, (void)size, (void)user;
    struct quic_stream *stream = stream_user;
    stream->events->reset(stream, code);
    return 0;
}

/* ngtcp2 answers STOP_SENDING with a reset by itself. */
static int on_stopped(ngtcp2_conn *ngtcp2, int64_t id, uint64_t code, void *user,
                      void *stream_user) {
    (void)ngtcp2, (void)id, (void)user;
    struct quic_stream *stream = stream_user;
    stream_note_abandoned(stream);
    stream->is_stopped = true;
    stream->stop_code = code;
    stream->events->stopped(stream);
    return 0;
}

static void release_output(struct quic_stream *stream) {
    slice_queue_release(&stream->held, &stream->connection->endpoint->recycled);
    slice_release(&stream->spare);
}

static int on_acknowledged(ngtcp2_conn *ngtcp2, int64_t id, uint64_t offset, uint64_t length,
                           void *user, void *stream_user) {
    (void)ngtcp2, (void)id, (void)offset;
    struct quic_connection *connection = user;
    struct quic_stream *stream = stream_user;
    slice_queue_drop(&stream->held, (size_t)length);
    /* A stream that stays open, as the control stream does, then holds nothing while idle. */
    if (!stream->held.bytes && !stream->has_end)
        release_output(stream);
    stream->acknowledged += length;
    connection->acknowledged += length;
    connection->held -= (size_t)length;
    stream->events->acknowledged(stream);
    return 0;
}

static int on_window(ngtcp2_conn *ngtcp2, int64_t id, uint64_t limit, void *user, void *stream) {
    (void)ngtcp2, (void)id, (void)limit, (void)user;
    stream_mark_ready(stream);
    return 0;
}

static void close_stream(struct quic_stream *stream) {
    struct quic_connection *connection = stream->connection;
    stream_note_abandoned(stream);
    link_remove(&stream->link);
    connection->stream_count--;
    connection->held -= stream->held.bytes;
    release_output(stream);
    stream->events->closed(stream);
}

/* Notes that the peer may open another stream in this stream's place. */
static void retire(struct quic_stream *stream) {
    struct quic_transport *transport = stream->connection->transport;
    return_connection_credit(stream, stream->unconsumed);
    if (!quic_is_ours(stream) && quic_is_one_way(stream->id))
        ngtcp2_conn_extend_max_streams_uni(transport->ngtcp2, 1);
    else if (!quic_is_ours(stream))
        transport->streams_owed++;
    close_stream(stream);
}

static int on_closed(ngtcp2_conn *ngtcp2, uint32_t flags, int64_t id, uint64_t code, void *user,
                     void *stream_user) {
    (void)ngtcp2, (void)flags, (void)id, (void)code, (void)user;
    struct quic_stream *stream = stream_user;
    stream->is_over = true;
    stream_note_abandoned(stream);
    if (!stream->is_retained)
        retire(stream);
    return 0;
}

void quic_stop_retaining(struct quic_stream *stream) {
    stream->is_retained = false;
    if (stream->is_over)
        retire(stream);
}

void streams_close_all(struct quic_connection *connection) {
    for (struct link *link; (link = list_pop(&connection->streams));)
        close_stream(CONTAINER_OF(link, struct quic_stream, link));
}

/* Grants streams in batches, since granting each as it closes would often cost a packet. */
void streams_grant(struct quic_connection *connection) {
    struct quic_transport *transport = connection->transport;
    if (transport->streams_owed <= transport->streams_granted - transport->streams_seen)
        return;
    ngtcp2_conn_extend_max_streams_bidi(transport->ngtcp2, transport->streams_owed);
    transport->streams_granted += transport->streams_owed;
    transport->streams_owed = 0;
}

void streams_set_callbacks(ngtcp2_callbacks *callbacks) {
    callbacks->stream_open = on_open;
    callbacks->recv_stream_data = on_data;
    callbacks->stream_reset = on_reset;
    callbacks->recv_stop_sending = on_stopped;
    callbacks->acked_stream_data_offset = on_acknowledged;
    callbacks->extend_max_stream_data = on_window;
    callbacks->stream_close = on_closed;
    callbacks->extend_max_local_streams_bidi = on_limit_raised;
    callbacks->extend_max_local_streams_uni = on_limit_raised;
}
