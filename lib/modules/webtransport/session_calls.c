/* The host's calls on a session. Each checks its input, and stores it for the worker. */
#include "modules/webtransport/webtransport.h"

enum {
    MOST_OWN_STREAMS = 1024
};

int edge_webtransport_send(edge_webtransport *session, const edge_message *datagram) {
    struct payload payload;
    bool is_text;
    if (!session || payload_from_message(&payload, datagram, &is_text))
        return EDGE_ERROR_INVALID;
    handle_lock(&session->handle);
    int status =
        host_session_is_open(session)
            ? host_buffer_queue_send(&session->datagrams, &session->handle, &payload, false)
            : EDGE_ERROR_CLOSED;
    handle_unlock(&session->handle);
    return status;
}

size_t edge_webtransport_datagram_bytes(edge_webtransport *session) {
    return session ? session->datagram_bytes : 0;
}

static int request_close(edge_webtransport *session, uint32_t code, struct text reason) {
    if (!host_session_is_open(session))
        return EDGE_ERROR_CLOSED;
    session->close_code = code;
    send_queue_seal(&session->sending);
    session->close_reason =
        host_buffer_new(&session->handle.memory, 0, &(struct payload){.bytes = reason});
    handle_wake(&session->handle);
    return session->close_reason ? EDGE_OK : EDGE_ERROR_MEMORY;
}

int edge_webtransport_close(edge_webtransport *session, uint32_t code, const char *reason) {
    struct text text = text_of(reason);
    if (!session || text.length > WEBTRANSPORT_LONGEST_REASON || !utf8_is_valid(text))
        return EDGE_ERROR_INVALID;
    handle_lock(&session->handle);
    int status = request_close(session, code, text);
    handle_unlock(&session->handle);
    return status;
}

static int queue_stream(edge_webtransport *session, enum quic_direction direction,
                        edge_stream **stream) {
    if (!host_session_is_open(session))
        return EDGE_ERROR_CLOSED;
    if (session->own_streams == MOST_OWN_STREAMS)
        return EDGE_ERROR_FULL;
    *stream = host_stream_new(session, direction, true);
    if (!*stream)
        return EDGE_ERROR_MEMORY;
    /* No other thread can reach the stream yet, so its lock is not needed. */
    (*stream)->handle.references++;
    session->own_streams++;
    list_append(&session->opening[direction], &(*stream)->link);
    handle_wake(&session->handle);
    return EDGE_OK;
}

int edge_stream_open(edge_webtransport *session, int kind, edge_stream **stream) {
    if (stream)
        *stream = NULL;
    if (!session || !stream || (kind != EDGE_STREAM_TWO_WAY && kind != EDGE_STREAM_ONE_WAY))
        return EDGE_ERROR_INVALID;
    handle_lock(&session->handle);
    int status =
        queue_stream(session, kind == EDGE_STREAM_ONE_WAY ? QUIC_ONE_WAY : QUIC_TWO_WAY, stream);
    handle_unlock(&session->handle);
    return status;
}

static bool encode_published(const struct published *message, struct services *services,
                             struct buffer *out) {
    (void)services;
    buffer_append_integer(out, TOPIC_LENGTH_BYTES, message->bytes.length);
    return true;
}

static int change_topic(edge_webtransport *session, const char *topic, bool subscribes) {
    static const struct topic_format format = {FORMAT_WEBTRANSPORT, encode_published};
    if (!session)
        return EDGE_ERROR_INVALID;
    int status = EDGE_ERROR_CLOSED;
    handle_lock(&session->handle);
    if (host_session_is_open(session))
        status = subscribes ? topic_subscribe(&session->sending, &format, topic)
                            : topic_unsubscribe(&session->sending, topic);
    handle_unlock(&session->handle);
    return status;
}

int edge_webtransport_subscribe(edge_webtransport *session, const char *topic) {
    return change_topic(session, topic, true);
}

int edge_webtransport_unsubscribe(edge_webtransport *session, const char *topic) {
    return change_topic(session, topic, false);
}

int edge_webtransport_backlog(edge_webtransport *session, edge_backlog *backlog) {
    return session ? send_queue_describe(&session->sending, backlog) : EDGE_ERROR_INVALID;
}

edge_webtransport *edge_webtransport_retain(edge_webtransport *session) {
    return handle_retain(session);
}

void edge_webtransport_release(edge_webtransport *session) {
    handle_release(session);
}

void edge_webtransport_set_data(edge_webtransport *session, void *data) {
    handle_set_data(session, data);
}

void *edge_webtransport_data(edge_webtransport *session) {
    return handle_data(session);
}
