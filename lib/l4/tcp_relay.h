/* What the TCP proxy's files share. */
#pragma once

#include "l4/session.h"
#include "worker/tunnel.h"

enum tcp_stage {
    TCP_ADMISSION,
    TCP_HANDSHAKE,
    TCP_PREREAD,
    TCP_HOOKS,
    TCP_TARGET,
    TCP_DIAL,
};

/* A connection until a server has taken it. It outlasts that only if a log or a limit needs it. */
struct tcp_session {
    struct tcp_connection *client;
    enum tcp_stage stage;
    unsigned passes; /* How often relays have passed the connection on. */

    struct tls_preread preread;
    struct buffer preread_bytes;

    struct destination destination;
    struct upstream_connection *upstream; /* The connection that is being made, or NULL. */
    bool owes_proxy_header;
    struct tunnel_meter meter;
    struct relay_session session; /* It is last, since it clears itself. */
};

enum {
    /* A step's result when the connection has gone on to another driver, with or without the
     * session. */
    RELAY_HAS_LEFT = 2
};

/* Starts a session on a connection whose PROXY header has been read. It may close the connection.
 */
void tcp_session_start(struct tcp_connection *client, unsigned passes);
/* Ends and frees the session, and leaves the client's connection open. */
void tcp_session_free(struct tcp_session *tcp, int status);

/* Steps. The first tries servers until one connects, and then starts the tunnel. */
MUST_USE int tcp_dial(struct tcp_session *tcp);
MUST_USE int tcp_pass(struct tcp_session *tcp);
