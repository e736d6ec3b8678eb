/* HTTP/2 as an upstream protocol: joins a client's session to a socket and to client streams. */
#include "upstream/client_stream.h"

#include "proto/h2/session.h"

struct h2_client {
    struct shared_connection shared;
    struct upstream_connection *socket;
    struct h2_session session;
    struct task task;
    bool is_connected;
    bool has_input;
};

struct h2_client_stream {
    struct h2_stream framing;
    struct h2_client *client;
    struct client_stream *owner; /* NULL once the request has left. */
};

static struct h2_client *client_of(const struct shared_connection *connection) {
    return CONTAINER_OF(connection, struct h2_client, shared);
}

static struct h2_client_stream *stream_of(struct h2_stream *framing) {
    return CONTAINER_OF(framing, struct h2_client_stream, framing);
}

static void on_field(struct h2_stream *framing, struct text name, struct text value) {
    client_stream_on_field(stream_of(framing)->owner, name, value);
}

static void on_head(struct h2_stream *framing, bool ended) {
    struct h2_client_stream *stream = stream_of(framing);
    const struct transaction *transaction = stream->owner ? stream->owner->transaction : NULL;
    if (transaction && transaction->options.pool && !stream->client->shared.has_answered)
        pool_keep_ticket(stream->client->socket, &transaction->destination);
    if (client_stream_on_head(stream->owner, ended))
        h2_expect_another_head(framing);
}

static void on_data(struct h2_stream *framing, struct text bytes) {
    client_stream_on_data(stream_of(framing)->owner, bytes);
}

static void on_end(struct h2_stream *framing) {
    client_stream_on_end(stream_of(framing)->owner);
}

static void on_writable(struct h2_stream *framing) {
    client_stream_wake(stream_of(framing)->owner);
}

static void report_reset(struct client_stream *owner, const struct h2_stream *framing) {
    struct problem reason;
    problem_set(&reason, "the stream was reset with %s", h2_error_name(framing->reset_code));
    if (framing->reset_code == H2_REFUSED_STREAM)
        client_stream_on_refused(owner);
    else if (framing->reset_code == H2_CANCEL)
        client_stream_fail(owner, FAILURE_CANCELLED, reason.message);
    else
        client_stream_fail(owner, framing->resetting ? FAILURE_INVALID : FAILURE_ERROR,
                           reason.message);
}

static void on_closed(struct h2_stream *framing) {
    struct h2_client_stream *stream = stream_of(framing);
    struct h2_session *session = &stream->client->session;
    if (stream->owner) {
        stream->owner->framing = NULL;
        client_stream_wake(stream->owner);
        if (!framing->input_ended)
            report_reset(stream->owner, framing);
    }
    memory_free(session->memory, stream);
    h2_stream_release(session);
}

/* Schedules the connection's task behind every ready request, so that it writes once for all. */
static struct h2_session *session_to_write(const struct client_stream *owner) {
    struct h2_client *client = client_of(owner->connection);
    loop_schedule(client->shared.pools->loop, &client->task);
    return &client->session;
}

static bool start(struct client_stream *owner, uint64_t stated_length, bool last) {
    const struct transaction *transaction = owner->transaction;
    struct h2_session *session = session_to_write(owner);
    struct h2_client_stream *stream = memory_alloc(session->memory, sizeof *stream);
    if (!stream)
        return false;
    *stream = (struct h2_client_stream){.client = client_of(owner->connection), .owner = owner};
    struct h2_request_head head = {&transaction->request, transaction->destination.tls != NULL,
                                   stated_length};
    if (h2_send_request(session, &stream->framing, head, last))
        owner->framing = &stream->framing;
    else
        memory_free(session->memory, stream);
    return owner->framing != NULL;
}

static size_t room(struct client_stream *owner) {
    return h2_room(&client_of(owner->connection)->session, owner->framing);
}

static bool send_body(struct client_stream *owner, struct slice slice, bool last,
                      const struct fields *trailers) {
    struct h2_stream *framing = owner->framing;
    framing->trailers = trailers;
    h2_send_body(session_to_write(owner), framing, slice, last);
    return true;
}

static void consume(struct client_stream *owner, size_t count) {
    h2_consume(session_to_write(owner), owner->framing, count);
}

static bool leave(struct client_stream *owner) {
    struct h2_stream *framing = owner->framing;
    stream_of(framing)->owner = NULL;
    h2_reset(session_to_write(owner), framing, H2_CANCEL);
    return true;
}

static size_t vacancies(const struct shared_connection *connection) {
    return h2_vacancies(&client_of(connection)->session);
}

static bool is_congested(const struct shared_connection *connection,
                         const struct request *request) {
    return request->body_length && h2_is_congested(&client_of(connection)->session);
}

/* Returns whether there may be more to write. A failure shows in the channel. */
static bool write_batch(struct h2_client *client, struct channel *channel) {
    struct h2_output output;
    bool more = h2_produce(&client->session, &channel->loop->scratch, &output);
    bool written = output.count == 0 || channel_write(channel, output.slices, output.count);
    h2_output_release(&output);
    return written && !channel_is_blocked(channel) && (more || h2_invite_writers(&client->session));
}

/* Returns whether the connection is still open. */
static bool receive(struct h2_client *client, struct channel *channel) {
    struct text input;
    enum channel_status status = channel_peek(channel, &input);
    if (status != CHANNEL_READY)
        return status == CHANNEL_WAIT;
    h2_receive(&client->session, input, channel->loop->now);
    channel_consume(channel, input.length);
    client->has_input = true;
    return true;
}

static void fail(struct h2_client *client, const struct channel *channel) {
    const struct h2_session *session = &client->session;
    struct error_text cause = channel_read_failure(channel);
    if (channel_lacked_resources(channel) || session->lacks_memory)
        shared_fail(&client->shared, FAILURE_SHORTAGE, "out of memory");
    else if (client->is_connected && !session->knows_peer && (client->has_input || channel->ended))
        shared_fail(&client->shared, FAILURE_ERROR, "the server doesn't answer in HTTP/2");
    else if (session->error)
        shared_fail(&client->shared, FAILURE_INVALID, session->error);
    else
        shared_fail(&client->shared, FAILURE_ERROR, cause.text);
}

/* After a failed write the connection is read to its end, since answers may be waiting there. */
static bool advance(struct h2_client *client, struct channel *channel) {
    struct h2_session *session = &client->session;
    if (!receive(client, channel))
        return false;
    channel_flush(channel);
    if (!channel->write_error && !channel_is_blocked(channel) && write_batch(client, channel))
        loop_defer(channel->loop, &client->task);
    shared_update(&client->shared, session->knows_peer,
                  h2_is_going_away(session) || channel->write_error);
    if (channel->readable || channel->ended || channel->read_error)
        loop_defer(channel->loop, &client->task);
    return !session->error && !channel_lacked_resources(channel);
}

static void run(struct task *task) {
    struct h2_client *client = CONTAINER_OF(task, struct h2_client, task);
    struct channel *channel = &client->socket->channel;
    enum channel_status status =
        client->is_connected ? CHANNEL_READY : channel_check_connected(channel);
    client->is_connected = status == CHANNEL_READY;
    if (status != CHANNEL_WAIT && !(client->is_connected && advance(client, channel)))
        fail(client, channel);
}

static void free_client(struct h2_client *client, const struct memory *memory) {
    h2_session_release(&client->session);
    if (client->socket)
        pool_discard(client->socket);
    task_cancel(&client->task);
    memory_free(memory, client);
}

static void close_connection(struct shared_connection *connection) {
    struct h2_client *client = client_of(connection);
    struct channel *channel = &client->socket->channel;
    if (client->is_connected && !channel->write_error && !channel_is_blocked(channel)) {
        h2_terminate(&client->session, H2_NO_ERROR, NULL);
        write_batch(client, channel);
    }
    free_client(client, channel->loop->memory);
}

static int open_connection(struct transaction *transaction, struct shared_connection **connection) {
    static const struct h2_events events = {NULL,   on_field,    on_head,  on_data,
                                            on_end, on_writable, on_closed};
    struct pools *pools = transaction->options.pools;
    const struct memory *memory = pools->loop->memory;
    struct h2_client *client = memory_zalloc(memory, sizeof *client);
    if (!client)
        return -ENOMEM;
    client->task.run = run;
    struct destination destination = transaction->destination;
    destination.protocols = TLS_PROTOCOL_HTTP2;
    int error = -ENOMEM;
    if (h2_client_init(&client->session, &pools->loop->recycler, &events))
        client->socket = pool_connect(pools, &destination, &client->task, &error);
    if (!client->socket) {
        free_client(client, memory);
        return error;
    }
    pool_share(client->socket);
    loop_schedule(pools->loop, &client->task);
    *connection = &client->shared;
    return 0;
}

static int open_stream(struct transaction *transaction) {
    static const struct shared_driver driver = {open_connection,  vacancies, is_congested,
                                                close_connection, start,     room,
                                                send_body,        consume,   leave};
    return client_stream_open(transaction, &driver);
}

const struct upstream_protocol upstream_http2 = {.open = open_stream, CLIENT_STREAM_OPERATIONS};
