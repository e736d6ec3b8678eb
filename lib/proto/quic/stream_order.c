/* The order in which streams send: by priority, in turns among equals, and starving none. */
#include "proto/quic/private.h"

enum {
    /* Most responses fit in one turn, and on a slow path no response waits long behind another. */
    BYTES_PER_TURN = 32 << 10,
    /*
     * The stream that has waited longest gets a short turn this often, whatever its priority. A
     * WebSocket would otherwise stand still for the whole of a more urgent download.
     */
    BYTES_BETWEEN_RELIEFS = 128 << 10,
    BYTES_PER_RELIEF = 2 << 10
};

static struct quic_stream *stream_of(struct link *ready) {
    return CONTAINER_OF(ready, struct quic_stream, ready);
}

static bool goes_before(const struct quic_stream *stream, const struct quic_stream *other) {
    if (stream->priority.rank != other->priority.rank)
        return stream->priority.rank < other->priority.rank;
    return stream->priority.is_sequential &&
           (!other->priority.is_sequential || stream->id < other->id);
}

/* The search starts from the end, which is the place of a stream among equals. */
static void enqueue(struct quic_stream *stream) {
    struct link *ready = &stream->connection->ready;
    struct link *next = ready;
    while (next->previous != ready && goes_before(stream, stream_of(next->previous)))
        next = next->previous;
    list_append(next, &stream->ready);
    stream->last_turn = stream->connection->turns++;
}

void stream_mark_ready(struct quic_stream *stream) {
    bool has_output = stream->unsent || (stream->has_end && !stream->end_is_sent);
    if (has_output && !stream->abandoned && !link_is_listed(&stream->ready))
        enqueue(stream);
}

void quic_set_priority(struct quic_stream *stream, struct quic_priority priority) {
    stream->priority = priority;
    link_remove(&stream->ready);
    stream_mark_ready(stream);
}

size_t streams_burst_limit(struct quic_connection *connection) {
    size_t unsent = 0;
    LIST_FOR_EACH (link, &connection->ready) {
        const struct quic_stream *stream = stream_of(link);
        unsent += stream->unsent;
        if (stream->unsent && link_is_listed(&stream->waiting) &&
            link->next != &connection->ready && goes_before(stream, stream_of(link->next)))
            return unsent;
    }
    return SIZE_MAX;
}

static void relieve_longest_wait(struct quic_connection *connection) {
    struct quic_stream *first = stream_of(connection->ready.next);
    struct quic_stream *oldest = first;
    LIST_FOR_EACH (link, &connection->ready)
        if (stream_of(link)->last_turn < oldest->last_turn)
            oldest = stream_of(link);
    connection->bytes_since_relief = 0;
    if (!goes_before(first, oldest))
        return;
    oldest->turn_bytes = BYTES_PER_TURN - BYTES_PER_RELIEF;
    link_remove(&oldest->ready);
    list_append(&first->ready, &oldest->ready);
}

/* Turns are needed because a stream that is refilled as fast as it is sent never runs out. */
void stream_note_sent(struct quic_stream *stream, size_t count) {
    struct quic_connection *connection = stream->connection;
    stream->unsent -= count;
    stream->turn_bytes += count;
    if (stream->turn_bytes >= BYTES_PER_TURN) {
        stream->turn_bytes = 0;
        link_remove(&stream->ready);
        enqueue(stream);
    }
    connection->bytes_since_relief += count;
    if (connection->bytes_since_relief >= BYTES_BETWEEN_RELIEFS)
        relieve_longest_wait(connection);
}
