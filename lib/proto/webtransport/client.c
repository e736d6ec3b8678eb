/* Asking for a session, and checking the answer. */
#include "proto/webtransport/client.h"

static struct webtransport_client *client_of(struct h3_stream *stream) {
    return CONTAINER_OF(stream, struct webtransport_client, stream);
}

static void wake(void *user) {
    struct webtransport_client *client = user;
    if (!client->is_left)
        client->options.wake(client->options.user);
    if (client->session.state != WEBTRANSPORT_OPEN)
        client->demux.has_output(&client->demux);
}

static void enter(struct webtransport_client *client, enum webtransport_client_stage stage) {
    client->stage = stage;
    wake(client);
}

void webtransport_client_fail(struct webtransport_client *client, const char *reason) {
    if (client->error ||
        (client->stage == CLIENT_ANSWERED && client->session.state != WEBTRANSPORT_OPEN))
        return;
    client->error = reason;
    webtransport_break(&client->session);
    wake(client);
}

static void refuse_answer(struct webtransport_client *client, const char *reason) {
    client->answer_is_invalid = client->answer_is_invalid || !client->error;
    webtransport_client_fail(client, reason);
}

static bool awaits_answer(const struct webtransport_client *client) {
    return client->stage == CLIENT_ASKED && !client->error && !client->is_left;
}

static void on_field(struct h3_stream *stream, struct text name, struct text value) {
    struct webtransport_client *client = client_of(stream);
    if (awaits_answer(client))
        response_section_add(&client->answer, name, value);
}

/* Nothing is written but capsules, which need no room. */
static void on_writable(struct h3_stream *stream) {
    (void)stream;
}

static void on_end(struct h3_stream *stream) {
    struct webtransport_client *client = client_of(stream);
    if (client->stage == CLIENT_ANSWERED)
        webtransport_receive_end(&client->session);
    else
        refuse_answer(client, "it ended without a final head");
}

static void on_head(struct h3_stream *stream, bool ended) {
    struct webtransport_client *client = client_of(stream);
    if (!awaits_answer(client))
        return;
    struct response_section *answer = &client->answer;
    response_section_end_head(answer);
    if (answer->lacks_memory) {
        webtransport_client_fail(client, answer->error);
    } else if (answer->error) {
        refuse_answer(client, answer->error);
    } else if (answer->stage == RESPONSE_IN_HEAD) {
        h3_expect_another_head(stream);
    } else {
        *client->options.response = answer->head;
        client->options.response->body_length = 0;
        enter(client, CLIENT_ANSWERED);
    }
    if (ended)
        on_end(stream);
}

static void on_oversized(struct h3_stream *stream) {
    refuse_answer(client_of(stream), "the head is too large");
}

/* A refusal's body is read as capsules. At worst that breaks a session that nobody uses. */
static void on_data(struct h3_stream *stream, struct text bytes) {
    quic_consume(&stream->quic, bytes.length);
    webtransport_receive(&client_of(stream)->session, bytes);
}

static void on_finished(struct h3_stream *stream) {
    const char *cause = stream->quic.connection->error;
    webtransport_client_fail(client_of(stream), cause ? cause : "the request was reset");
}

static void on_closed(struct h3_stream *stream) {
    client_of(stream)->is_done = true;
}

bool webtransport_client_open(struct webtransport_client *client, struct quic_endpoint *endpoint,
                              const struct address *peer,
                              const struct webtransport_client_options *options, uint64_t now) {
    static const struct h3_events events = {.field = on_field,
                                            .head = on_head,
                                            .oversized = on_oversized,
                                            .data = on_data,
                                            .end = on_end,
                                            .writable = on_writable,
                                            .finished = on_finished,
                                            .closed = on_closed};
    *client = (struct webtransport_client){
        .options = *options, .answer = {.arena = options->arena, .limits = options->limits}};
    *options->response = (struct response){0};
    webtransport_demux_init(&client->demux, &client->h3, endpoint->memory, options->has_output);
    /* The request is the connection's first stream. */
    webtransport_begin(&client->session, &client->demux, 0, wake, client);
    struct h3_options h3 = {options->quic, &events, &client->demux.extension, options->limits.bytes,
                            NULL};
    if (!h3_connect(&client->h3, endpoint, peer, h3, now))
        client->error = client->h3.quic.error;
    return !client->error;
}

void webtransport_client_release(struct webtransport_client *client) {
    client->is_left = true;
    h3_release(&client->h3);
    webtransport_release(&client->session);
    webtransport_demux_release(&client->demux);
}

static void ask(struct webtransport_client *client) {
    struct request request = *client->options.request;
    bool is_session = request_is_webtransport(&request);
    /* Our SETTINGS offer only the drafts with this name, whichever a relay's client has used. */
    if (is_session)
        request.upgrade = TEXT("webtransport");
    if (is_session && !client->h3.peer_has_webtransport)
        webtransport_client_fail(client, "the peer doesn't offer WebTransport");
    else if (!h3_open_request(&client->h3, &client->stream))
        webtransport_client_fail(client, "the peer allows no request");
    else if (!h3_send_request(&client->stream, &request, LENGTH_UNKNOWN, !is_session))
        webtransport_client_fail(client, "out of memory");
    else
        enter(client, CLIENT_ASKED);
}

static void end_request(struct webtransport_client *client) {
    struct h3_stream *stream = &client->stream;
    struct slice farewell;
    if (client->is_done || stream->is_finished)
        return;
    if (client->session.state == WEBTRANSPORT_BROKEN ||
        !webtransport_closing_capsule(&client->session, &farewell)) {
        h3_reset(stream, H3_REQUEST_CANCELLED);
        return;
    }
    if (!stream->quic.has_end)
        h3_send_body(stream, farewell, true);
    slice_release(&farewell);
}

static bool has_nothing_to_say(const struct webtransport_client *client) {
    const struct quic_stream *stream = &client->stream.quic;
    return client->stage < CLIENT_ASKED || client->is_done ||
           (quic_is_delivered(stream) && stream->connection->held == 0);
}

void webtransport_client_advance(struct webtransport_client *client) {
    struct quic_connection *quic = &client->h3.quic;
    if (quic->state != QUIC_OPEN) {
        webtransport_client_fail(client, quic->error ? quic->error : "the connection has closed");
        return;
    }
    /* The server's SETTINGS show that it has accepted the handshake, and say what may be asked. */
    if (client->stage == CLIENT_CONNECTING && client->h3.knows_peer && !client->error &&
        !client->is_left) {
        enter(client, CLIENT_CONNECTED);
        if (client->options.request)
            ask(client);
    }
    if (client->stage >= CLIENT_ASKED && client->session.state != WEBTRANSPORT_OPEN)
        end_request(client);
    if (client->is_left && has_nothing_to_say(client))
        quic_close(quic, H3_NO_ERROR, NULL);
    quic_keep_alive(quic, true);
}

void webtransport_client_leave(struct webtransport_client *client) {
    client->is_left = true;
    webtransport_break(&client->session);
    client->demux.has_output(&client->demux);
}
