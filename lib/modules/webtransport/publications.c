/* Sending a session what its topics deliver: as datagrams, or on one stream that keeps their order.
 */
#include "modules/webtransport/webtransport.h"

static void take_message(edge_webtransport *session, struct host_buffer *buffer) {
    struct text message = host_buffer_payload(buffer, TOPIC_LENGTH_BYTES);
    if (buffer->is_latest && session->datagram_bytes && message.length <= session->datagram_bytes)
        webtransport_send_datagram(session->exchange->webtransport, message);
    else
        host_buffer_reader_open(&session->topic_output, buffer, 0);
    block_release(&buffer->block);
}

/* Returns whether there may be more to send at once. */
static bool send_piece(edge_webtransport *session) {
    if (host_buffer_reader_is_empty(&session->topic_output)) {
        struct host_buffer *buffer = send_queue_pop_published(&session->sending);
        if (buffer)
            take_message(session, buffer);
        return buffer != NULL;
    }
    if (!session->topic_stream)
        session->topic_stream = webtransport_open(session->exchange->webtransport, QUIC_ONE_WAY);
    return session->topic_stream &&
           host_stream_write_some(session->topic_stream, &session->topic_output);
}

bool host_session_send_published(edge_webtransport *session) {
    while (send_piece(session))
        continue;
    bool is_refused = session->topic_stream && session->topic_stream->quic.is_stopped;
    return !is_refused && !send_queue_has_overflowed(&session->sending);
}
