/* How the modules that serve WebSockets and WebTransport sessions subscribe them to topics. */
#pragma once

#include "modules/host/exported.h"

/* A published message, as a format sees it. */
struct published {
    struct text bytes;
    struct text event_fields; /* The lines that an event has before its data. They may be none. */
    bool is_text;
};

enum topic_format_id {
    FORMAT_EVENT,
    FORMAT_WEBSOCKET,
    FORMAT_WEBSOCKET_DEFLATED,
    FORMAT_WEBTRANSPORT,
    TOPIC_FORMATS
};

/* How one kind of subscriber is sent a message. A worker encodes each message once for each kind.
 */
struct topic_format {
    enum topic_format_id id;
    /* Writes the first bytes to send, and returns whether the message's own bytes follow them. */
    bool (*encode)(const struct published *message, struct services *services, struct buffer *out);
};

/* The caller holds the lock of an open handle. These return an EDGE_* code. */
MUST_USE int topic_subscribe(struct send_queue *queue, const struct topic_format *format,
                             const char *name);
MUST_USE int topic_unsubscribe(struct send_queue *queue, const char *name);
