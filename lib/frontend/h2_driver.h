/* Serves HTTP/2 on a connection. Streams fill a batch from their own tasks; its task writes it. */
#pragma once

#include "frontend/stream.h"
#include "proto/h2/session.h"
#include "worker/tcp_connection.h"

/* Takes the connection over, and runs at once. */
void h2_driver_start(struct tcp_connection *tcp);

/* The rest is for the driver's own files. */

struct h2_connection {
    struct h2_session session;
    struct tcp_connection *tcp;
    struct idle_timeout sending;
    uint64_t flushes;       /* How often the socket has taken more after being blocked. */
    uint64_t linger_end;    /* Zero until the session has finished. */
    bool sends_only_resets; /* It is draining, and every stream that is left has been cut. */
};

/* The idleness of the session's busiest stream. */
enum idleness h2_streams_idleness(struct h2_session *session);

extern const struct h2_events h2_stream_events;
