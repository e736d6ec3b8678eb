/* Subscribing a stream of server-sent events to topics. */
#include "modules/topics/topics.h"

#include "http/base64.h"

static bool encode_event(const struct published *message, struct services *services,
                         struct buffer *out) {
    (void)services;
    buffer_append(out, message->event_fields);
    if (message->is_text) {
        event_write_data(message->bytes, out);
    } else {
        buffer_append(out, TEXT("data: "));
        base64_encode(message->bytes, out);
        buffer_append_byte(out, '\n');
    }
    buffer_append_byte(out, '\n');
    return false;
}

static int change_locked(edge_request *request, const char *topic, bool subscribes) {
    static const struct topic_format format = {FORMAT_EVENT, encode_event};
    if (!handle_is_open(&request->handle) || request->is_written)
        return request_refuse(request, EDGE_ERROR_CLOSED, "the request is over");
    if (request->verdict != VERDICT_RESPOND || !request->answer.keepalive_ms)
        return request_refuse(request, EDGE_ERROR_STATE, "call edge_respond_with_events() first");
    int status = subscribes ? topic_subscribe(&request->sending, &format, topic)
                            : topic_unsubscribe(&request->sending, topic);
    if (status == EDGE_OK)
        return status;
    return request_refuse(request, status,
                          status == EDGE_ERROR_INVALID ? "a topic's name has 1 to 255 bytes"
                          : status == EDGE_ERROR_FULL  ? "it has too many topics"
                                                       : "out of memory");
}

static int change(edge_request *request, const char *topic, bool subscribes) {
    if (!request)
        return EDGE_ERROR_INVALID;
    handle_lock(&request->handle);
    int status = change_locked(request, topic, subscribes);
    handle_unlock(&request->handle);
    return status;
}

int edge_request_subscribe(edge_request *request, const char *topic) {
    return change(request, topic, true);
}

int edge_request_unsubscribe(edge_request *request, const char *topic) {
    return change(request, topic, false);
}
