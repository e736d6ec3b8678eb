/*
 * An HTTP/3 connection for one request, without I/O: a CONNECT that becomes a session, or one whose
 * answer matters only for its head. Its owner drives `h3.quic`.
 */
#pragma once

#include "http/response_section.h"
#include "proto/webtransport/session.h"

struct webtransport_client_options {
    struct quic_options quic; /* Its `events` are left unset. */
    struct head_limits limits;
    /* These three must stay valid until the client is answered, has failed or has been left. */
    const struct request *request; /* NULL to connect without a request. */
    struct response *response;
    struct arena *arena;
    /* These are as in a session and a demux. `wake` also reports a new `stage` or `error`. */
    void (*wake)(void *user);
    void *user;
    void (*has_output)(struct webtransport_demux *demux);
};

enum webtransport_client_stage {
    CLIENT_CONNECTING,
    CLIENT_CONNECTED,
    CLIENT_ASKED,
    CLIENT_ANSWERED,
};

struct webtransport_client {
    struct h3_session h3;
    struct webtransport_demux demux;
    struct webtransport_session session;
    struct h3_stream stream;
    struct webtransport_client_options options;
    enum webtransport_client_stage stage;
    const char *error; /* Static. Why there is no answer, or why the session broke. */
    bool answer_is_invalid;
    struct response_section answer;
    bool is_left;
    bool is_done; /* The request's stream has closed. */
};

static inline bool webtransport_client_lacked_memory(const struct webtransport_client *client) {
    return text_equal(text_of(client->error), TEXT("out of memory"));
}

/* The client must not move, and needs releasing even if this fails, which sets `error`. */
MUST_USE bool webtransport_client_open(struct webtransport_client *client,
                                       struct quic_endpoint *endpoint, const struct address *peer,
                                       const struct webtransport_client_options *options,
                                       uint64_t now);
void webtransport_client_release(struct webtransport_client *client);

/* Call this before each burst, and after a burst that has ended the connection. */
void webtransport_client_advance(struct webtransport_client *client);
/* Keeps the first reason, and breaks the session. */
void webtransport_client_fail(struct webtransport_client *client, const char *reason);
/* The connection closes once the server has heard how the session ended. */
void webtransport_client_leave(struct webtransport_client *client);
