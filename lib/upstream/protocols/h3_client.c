/* HTTP/3 as an upstream protocol: joins a client's session to a socket and to client streams. */
#include "upstream/client_stream.h"

#include "proto/h3/session.h"
#include "upstream/protocols/quic_socket.h"

struct h3_client {
    struct shared_connection shared;
    struct quic_socket socket;
    struct h3_session session;
    struct h3_extension extension;
};

struct h3_client_stream {
    struct h3_stream framing;
    struct client_stream *owner; /* NULL once the request has left. */
};

static struct h3_client *client_of(const struct shared_connection *connection) {
    return CONTAINER_OF(connection, struct h3_client, shared);
}

static struct h3_client_stream *stream_of(struct h3_stream *framing) {
    return CONTAINER_OF(framing, struct h3_client_stream, framing);
}

static void on_field(struct h3_stream *framing, struct text name, struct text value) {
    client_stream_on_field(stream_of(framing)->owner, name, value);
}

static void on_head(struct h3_stream *framing, bool ended) {
    if (client_stream_on_head(stream_of(framing)->owner, ended))
        h3_expect_another_head(framing);
}

static void on_oversized(struct h3_stream *framing) {
    client_stream_fail(stream_of(framing)->owner, FAILURE_INVALID, "the head is too large");
}

static void on_data(struct h3_stream *framing, struct text bytes) {
    client_stream_on_data(stream_of(framing)->owner, bytes);
}

static void on_end(struct h3_stream *framing) {
    client_stream_on_end(stream_of(framing)->owner);
}

static void on_writable(struct h3_stream *framing) {
    struct client_stream *owner = stream_of(framing)->owner;
    if (owner)
        owner->is_stopped = framing->quic.is_stopped;
    client_stream_wake(owner);
}

/* If the whole connection has ended, run() reports why. */
static void on_finished(struct h3_stream *framing) {
    struct client_stream *owner = stream_of(framing)->owner;
    if (!owner)
        return;
    stream_of(framing)->owner = NULL;
    owner->framing = NULL;
    if (h3_is_unprocessed(framing))
        client_stream_on_refused(owner);
    else if (framing->quic.connection->state == QUIC_OPEN)
        client_stream_fail(owner, FAILURE_ERROR, "the stream was reset");
}

static void on_closed(struct h3_stream *framing) {
    memory_free(framing->quic.connection->endpoint->memory, stream_of(framing));
}

/* Schedules the connection's task behind every ready request, so that it writes once for all. */
static struct h3_stream *framing_to_write(const struct client_stream *owner) {
    quic_socket_schedule(&client_of(owner->connection)->socket);
    return owner->framing;
}

static bool start(struct client_stream *owner, uint64_t stated_length, bool last) {
    struct h3_client *client = client_of(owner->connection);
    const struct memory *memory = client->socket.loop->memory;
    struct h3_client_stream *stream = memory_zalloc(memory, sizeof *stream);
    if (!stream || !h3_open_request(&client->session, &stream->framing)) {
        memory_free(memory, stream);
        return false;
    }
    stream->owner = owner;
    owner->framing = &stream->framing;
    return h3_send_request(framing_to_write(owner), &owner->transaction->request, stated_length,
                           last);
}

static size_t room(struct client_stream *owner) {
    return quic_room(&((struct h3_stream *)owner->framing)->quic);
}

static bool send_body(struct client_stream *owner, struct slice slice, bool last,
                      const struct fields *trailers) {
    /* QUIC holds a slice until it is acknowledged, and counts only its length, so unpin it. */
    struct h3_stream *framing = framing_to_write(owner);
    bool kept = slice_unpin(&slice);
    if (kept)
        h3_send_body(framing, slice, last && !trailers);
    slice_release(&slice);
    return kept && (!trailers || h3_send_trailers(framing, trailers));
}

static void consume(struct client_stream *owner, size_t count) {
    quic_consume(&framing_to_write(owner)->quic, count);
}

/* A stream that has ended both ways only waits for acknowledgements, and closes by itself. */
static bool leave(struct client_stream *owner) {
    struct h3_stream *framing = framing_to_write(owner);
    bool cancels = owner->response.stage != RESPONSE_ENDED ||
                   !(framing->quic.end_is_sent || framing->quic.abandoned);
    stream_of(framing)->owner = NULL;
    if (cancels)
        h3_reset(framing, H3_REQUEST_CANCELLED);
    return cancels;
}

static size_t vacancies(const struct shared_connection *connection) {
    return quic_vacancies(&client_of(connection)->session.quic);
}

/* In QUIC a head needs credit too, so even a request without a body would wait. */
static bool is_congested(const struct shared_connection *connection,
                         const struct request *request) {
    (void)request;
    return quic_is_out_of_credit(&client_of(connection)->session.quic);
}

/* Servers needn't reset the requests that their GOAWAY leaves out (RFC 9114, 5.2). */
static void withdraw_unprocessed(struct h3_session *session) {
    for (struct h3_stream *each = NULL; (each = h3_next_request(session, each));)
        if (h3_is_unprocessed(each))
            h3_reset(each, H3_REQUEST_CANCELLED);
}

static void run(struct task *task) {
    struct h3_client *client = CONTAINER_OF(task, struct h3_client, socket.task);
    struct quic_socket *socket = &client->socket;
    struct h3_session *session = &client->session;
    bool is_reachable = quic_socket_receive(socket);
    if (session->peer_is_going_away)
        withdraw_unprocessed(session);
    /* A slow answer must not let the connection time out, but an unused connection may. */
    if (session->quic.state == QUIC_OPEN)
        quic_keep_alive(&session->quic, session->unfinished > 0);
    timer_set(&socket->loop->timers, &socket->timer, quic_socket_send(socket));
    if (is_reachable && session->quic.state == QUIC_OPEN) {
        shared_update(&client->shared, session->knows_peer, session->peer_is_going_away);
        if (socket->is_readable)
            loop_defer(socket->loop, task);
        return;
    }
    const char *reason = session->quic.error ? session->quic.error
                         : is_reachable      ? "the connection has closed"
                                             : "its port is closed";
    bool is_shortage = text_equal(text_of(reason), TEXT("out of memory"));
    shared_fail(&client->shared, is_shortage ? FAILURE_SHORTAGE : FAILURE_ERROR, reason);
}

static void close_connection(struct shared_connection *connection) {
    struct h3_client *client = client_of(connection);
    if (client->session.quic.state == QUIC_OPEN)
        quic_close(&client->session.quic, H3_NO_ERROR, NULL);
    quic_socket_send(&client->socket);
    h3_release(&client->session);
    quic_socket_close(&client->socket);
    memory_free(client->socket.loop->memory, client);
}

static bool refuse_stream(struct h3_extension *extension, struct quic_stream *stream,
                          struct text bytes, bool ended) {
    (void)extension, (void)bytes, (void)ended;
    quic_close(stream->connection, H3_STREAM_CREATION_ERROR, "a stream belongs to no session");
    return false;
}

static void ignore_datagram(struct h3_extension *extension, int64_t stream_id, struct text bytes) {
    (void)stream_id, (void)bytes;
    h3_charge_idle_frame(&CONTAINER_OF(extension, struct h3_client, extension)->session);
}

static void on_may_open(struct h3_extension *extension) {
    quic_socket_schedule(&CONTAINER_OF(extension, struct h3_client, extension)->socket);
}

static bool open_session(struct h3_client *client, const struct transaction *transaction) {
    static const struct h3_events events = {NULL,    NULL,   on_field,    on_head,     on_oversized,
                                            on_data, on_end, on_writable, on_finished, on_closed};
    struct quic_socket *socket = &client->socket;
    client->extension = (struct h3_extension){refuse_stream, ignore_datagram, on_may_open};
    struct h3_options options = {quic_socket_options(transaction), &events, &client->extension,
                                 transaction->options.head_limits.bytes, NULL};
    options.quic.streams_are_independent = true;
    return h3_connect(&client->session, &socket->endpoint, &socket->peer, options,
                      socket->loop->now);
}

static int open_connection(struct transaction *transaction, struct shared_connection **connection) {
    const struct memory *memory = transaction->options.pools->loop->memory;
    struct h3_client *client = memory_zalloc(memory, sizeof *client);
    int error = client ? quic_socket_open(&client->socket, &client->session.quic, transaction, run)
                       : -ENOMEM;
    if (error) {
        memory_free(memory, client);
        return error;
    }
    if (open_session(client, transaction)) {
        quic_socket_schedule(&client->socket);
        *connection = &client->shared;
        return 0;
    }
    /* A failure after TLS has been set up is the configuration's, and has a reason to log. */
    if (client->session.quic.tls)
        transaction_fail(transaction, FAILURE_ERROR, "can't connect", client->session.quic.error);
    h3_release(&client->session);
    quic_socket_close(&client->socket);
    memory_free(memory, client);
    return -ENOMEM;
}

static int open_stream(struct transaction *transaction) {
    static const struct shared_driver driver = {open_connection,  vacancies, is_congested,
                                                close_connection, start,     room,
                                                send_body,        consume,   leave};
    return client_stream_open(transaction, &driver);
}

const struct upstream_protocol upstream_http3 = {
    .open = open_stream, .is_over_quic = true, CLIENT_STREAM_OPERATIONS};
