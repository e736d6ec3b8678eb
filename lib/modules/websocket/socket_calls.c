/* The host's side of a WebSocket: each call checks what it is given, and queues a frame. */
#include "modules/websocket/websocket.h"

struct host_buffer *websocket_frame(edge_websocket *socket, enum websocket_opcode opcode,
                                    const struct payload *payload) {
    char storage[WEBSOCKET_LONGEST_HEADER];
    struct buffer header = buffer_over(storage, sizeof storage);
    websocket_write_header(opcode, payload->bytes.length, &header);
    struct host_buffer *buffer = host_buffer_new(&socket->handle.memory, header.length, payload);
    if (buffer)
        memcpy(buffer->own, storage, header.length);
    return buffer;
}

static bool is_open(const edge_websocket *socket) {
    return handle_is_open(&socket->handle) && !socket->close_code;
}

static int queue_frame(edge_websocket *socket, enum websocket_opcode opcode,
                       const struct payload *payload) {
    if (!is_open(socket))
        return EDGE_ERROR_CLOSED;
    if (!host_buffer_queue_admits(&socket->queue, payload))
        return EDGE_ERROR_FULL;
    struct host_buffer *buffer = websocket_frame(socket, opcode, payload);
    if (!buffer)
        return EDGE_ERROR_MEMORY;
    host_buffer_queue_push(&socket->queue, buffer);
    handle_wake(&socket->handle);
    return EDGE_OK;
}

static int send_message(edge_websocket *socket, const edge_message *message, bool is_ping) {
    struct payload payload;
    bool is_text;
    if (!socket || payload_from_message(&payload, message, &is_text) ||
        (is_ping ? payload.bytes.length > WEBSOCKET_LONGEST_CONTROL
                 : is_text && !utf8_is_valid(payload.bytes)))
        return EDGE_ERROR_INVALID;
    payload.is_latest = payload.is_latest && !is_ping;
    enum websocket_opcode opcode = is_text ? WEBSOCKET_TEXT : WEBSOCKET_BINARY;
    handle_lock(&socket->handle);
    int status = queue_frame(socket, is_ping ? WEBSOCKET_PING : opcode, &payload);
    handle_unlock(&socket->handle);
    return status;
}

int edge_websocket_send(edge_websocket *socket, const edge_message *message) {
    return send_message(socket, message, false);
}

int edge_websocket_ping(edge_websocket *socket, const edge_message *message) {
    return send_message(socket, message, true);
}

int websocket_begin_closing(edge_websocket *socket, int code, struct text reason) {
    handle_lock(&socket->handle);
    bool is_first = is_open(socket);
    if (is_first) {
        struct buffer kept = buffer_over(socket->close_reason, WEBSOCKET_LONGEST_REASON);
        buffer_append(&kept, reason);
        socket->close_code = code;
        send_queue_seal(&socket->sending);
        handle_wake(&socket->handle);
    }
    handle_unlock(&socket->handle);
    return is_first ? EDGE_OK : EDGE_ERROR_CLOSED;
}

int edge_websocket_close(edge_websocket *socket, int code, const char *reason) {
    struct text text = text_of(reason);
    if (!socket || !websocket_code_is_valid(code) || text.length > WEBSOCKET_LONGEST_REASON ||
        !utf8_is_valid(text))
        return EDGE_ERROR_INVALID;
    return websocket_begin_closing(socket, code, text);
}

static int set_paused(edge_websocket *socket, bool is_paused) {
    if (!socket)
        return EDGE_ERROR_INVALID;
    handle_lock(&socket->handle);
    int status = is_open(socket) ? EDGE_OK : EDGE_ERROR_CLOSED;
    socket->is_paused = is_paused;
    handle_wake(&socket->handle);
    handle_unlock(&socket->handle);
    return status;
}

int edge_websocket_pause(edge_websocket *socket) {
    return set_paused(socket, true);
}

int edge_websocket_resume(edge_websocket *socket) {
    return set_paused(socket, false);
}

static int change_topic(edge_websocket *socket, const char *topic, bool subscribes) {
    if (!socket)
        return EDGE_ERROR_INVALID;
    handle_lock(&socket->handle);
    int status = !is_open(socket) ? EDGE_ERROR_CLOSED
                 : subscribes
                     ? topic_subscribe(&socket->sending, websocket_topic_format(socket), topic)
                     : topic_unsubscribe(&socket->sending, topic);
    handle_unlock(&socket->handle);
    return status;
}

int edge_websocket_subscribe(edge_websocket *socket, const char *topic) {
    return change_topic(socket, topic, true);
}

int edge_websocket_unsubscribe(edge_websocket *socket, const char *topic) {
    return change_topic(socket, topic, false);
}

int edge_websocket_backlog(edge_websocket *socket, edge_backlog *backlog) {
    return socket ? send_queue_describe(&socket->sending, backlog) : EDGE_ERROR_INVALID;
}

int edge_websocket_log(edge_websocket *socket, int level, const char *message) {
    if (!socket || !message || level < EDGE_LOG_ERROR || level > EDGE_LOG_DEBUG)
        return EDGE_ERROR_INVALID;
    if (!handle_is_calling(&socket->handle))
        return EDGE_ERROR_STATE;
    exchange_log(socket->exchange, level, "%s", message);
    return EDGE_OK;
}

edge_websocket *edge_websocket_retain(edge_websocket *socket) {
    return handle_retain(socket);
}

void edge_websocket_release(edge_websocket *socket) {
    handle_release(socket);
}

void edge_websocket_set_data(edge_websocket *socket, void *data) {
    handle_set_data(socket, data);
}

void *edge_websocket_data(edge_websocket *socket) {
    return handle_data(socket);
}

const char *edge_websocket_subprotocol(edge_websocket *socket) {
    return socket ? socket->subprotocol : "";
}
