/* HTTP/1 as an upstream protocol: one request at a time on a pooled connection. */
#include "upstream/protocols/stream_client.h"

#include "loop/h1_body.h"

enum {
    KEEP_ALIVE_MARGIN_MS = 1000,
};

struct h1_client {
    struct h1_parser parser;
    bool request_is_whole;
    bool response_has_begun;
};

static struct channel *channel_of(const struct transaction *transaction) {
    return &transaction->connection->channel;
}

static bool closes(const struct transaction *transaction) {
    return transaction->closes || !transaction->options.pool;
}

static void expect_head(struct transaction *transaction) {
    struct h1_client *client = transaction->state;
    transaction->response = (struct response){0};
    h1_begin_response(&client->parser, transaction->options.arena, transaction->options.head_limits,
                      &transaction->response, transaction->request.method == METHOD_HEAD);
}

static int open_connection(struct transaction *transaction) {
    const struct transaction_options *options = &transaction->options;
    if (!transaction->state)
        transaction->state = ARENA_NEW(options->arena, struct h1_client);
    struct h1_client *client = transaction->state;
    if (!client)
        return -ENOMEM;
    client->request_is_whole = client->response_has_begun = false;
    expect_head(transaction);
    return stream_client_open(transaction, !closes(transaction));
}

static enum h1_framing request_framing(const struct transaction *transaction) {
    const struct request *request = &transaction->request;
    if (transaction->is_answered && transaction->response.status == 101)
        return H1_UNTIL_CLOSE;
    if (request->body_length == LENGTH_UNKNOWN || transaction->expects_trailers)
        return H1_CHUNKED;
    return transaction_states_length(transaction) ? H1_LENGTH : H1_NO_BODY;
}

/* Returns whether there is more to send at once. */
static bool send_batch(struct transaction *transaction, struct channel *channel) {
    struct h1_client *client = transaction->state;
    struct body *body = &transaction->request_body;
    enum h1_framing framing = request_framing(transaction);
    bool has_body = transaction->request.body_length || framing == H1_UNTIL_CLOSE;
    bool may_splice = transaction->head_is_sent && framing == H1_LENGTH && body->splice;
    size_t spliced = may_splice ? body->splice(body, channel) : 0;
    if (spliced) {
        transaction->bytes_sent += spliced;
        idle_timeout_end(&transaction->receiving);
        return true;
    }
    struct h1_batch batch;
    h1_batch_gather(&batch, has_body ? body : NULL, channel_takes_files(channel));
    if (batch.status == BODY_FAILED) {
        h1_batch_release(&batch);
        return transaction_abandon(transaction);
    }
    if (batch.bytes)
        idle_timeout_end(&transaction->receiving);

    struct buffer *head = &channel->loop->scratch;
    buffer_clear(head);
    if (!transaction->head_is_sent)
        h1_write_request_head(&transaction->request,
                              (struct h1_delivery){framing, .close = closes(transaction)}, head);
    transaction->head_is_sent = true;
    transaction->bytes_sent += head->length + batch.bytes;
    batch.trailers = transaction->request.trailers.count ? &transaction->request.trailers : NULL;
    batch.framing_bytes = 0;
    /* A failed write doesn't fail the attempt, since the server's answer may be there to read. */
    bool written = h1_batch_write(&batch, channel, head, framing == H1_CHUNKED);
    transaction->bytes_sent += batch.framing_bytes;
    client->request_is_whole = written && batch.status == BODY_LAST;
    transaction->request_is_sent = !written || batch.status == BODY_LAST;
    if (head->failed)
        return transaction_fail(transaction, FAILURE_SHORTAGE, "can't send", "out of memory");
    if (client->request_is_whole && framing == H1_UNTIL_CLOSE)
        channel_end_writing(channel);
    return written && batch.status == BODY_MORE;
}

static void send_request(struct transaction *transaction) {
    struct h1_client *client = transaction->state;
    if (!stream_client_send(transaction, send_batch))
        client->request_is_whole = false;
}

static bool fail_to_read(struct transaction *transaction) {
    const struct h1_client *client = transaction->state;
    const char *error = client->parser.error;
    if (client->parser.error_status == 503)
        return transaction_fail(transaction, FAILURE_SHORTAGE, "can't read the response", error);
    if (error)
        return transaction_fail(transaction, FAILURE_INVALID, "invalid response", error);
    return stream_client_fail_to_read(transaction, client->response_has_begun);
}

/* Returns whether a head, interim or final, is whole. */
static bool read_head(struct transaction *transaction) {
    struct h1_client *client = transaction->state;
    struct channel *channel = channel_of(transaction);
    struct text input;
    enum channel_status status;
    while ((status = channel_peek(channel, &input)) == CHANNEL_READY) {
        client->response_has_begun = true;
        idle_timeout_end(&transaction->receiving);
        struct text rest = input;
        enum h1_result result = h1_parse_head(&client->parser, &rest);
        channel_consume(channel, input.length - rest.length);
        transaction->bytes_received += input.length - rest.length;
        if (result != H1_MORE)
            return result == H1_DONE || fail_to_read(transaction);
    }
    return status != CHANNEL_WAIT && fail_to_read(transaction);
}

static bool was_offered(struct text offers, struct text protocol) {
    while (offers.length)
        if (text_equal_caseless(text_trim(text_split(&offers, ',')), protocol))
            return protocol.length > 0;
    return false;
}

/* The new protocol starts after the request's body, however early the server agrees to it. */
static bool switch_protocols(struct transaction *transaction) {
    struct h1_client *client = transaction->state;
    if (!was_offered(transaction->request.upgrade, transaction->response.upgrade))
        return transaction_fail(transaction, FAILURE_INVALID, "invalid response",
                                "a switch that was not asked for");
    if (transaction->request.body_length && transaction_is_sending(transaction))
        return false;
    if (transaction->request.body_length && !client->request_is_whole)
        return transaction_fail(transaction, FAILURE_ERROR,
                                "switched protocols without taking the body", NULL);
    h1_switch_protocols(&client->parser);
    transaction->request_is_sent = false;
    return true;
}

/* A bad size line that is found with the head can still be retried, or get an error page. */
static bool check_first_chunk(struct transaction *transaction, struct h1_parser *parser) {
    struct channel *channel = channel_of(transaction);
    struct text input;
    if (parser->framing != H1_CHUNKED || channel_peek(channel, &input) != CHANNEL_READY)
        return true;
    struct text rest = input;
    struct text line = text_head(input, text_split(&rest, '\n').length + 1);
    struct text data;
    rest = line;
    bool is_valid = h1_parse_body(parser, &rest, 0, &data) != H1_INVALID;
    channel_consume(channel, line.length - rest.length);
    transaction->bytes_received += line.length - rest.length;
    return is_valid || fail_to_read(transaction);
}

static bool receive_head(struct transaction *transaction) {
    struct h1_parser *parser = &((struct h1_client *)transaction->state)->parser;
    const struct response *response = &transaction->response;
    while (!parser->head_is_whole) {
        if (!read_head(transaction))
            return false;
        if (response->status >= 200 || response->status == 101)
            break;
        if (!transaction_pass_interim(transaction))
            return false;
        expect_head(transaction);
    }
    if (response->status == 101 ? !switch_protocols(transaction)
                                : !check_first_chunk(transaction, parser))
        return false;
    transaction->is_personal =
        transaction->connection->client_number ||
        fields_bind_connection(&transaction->request.fields, FIELD_AUTHORIZATION) ||
        fields_bind_connection(&response->fields, FIELD_WWW_AUTHENTICATE);
    transaction->response_is_whole = parser->body_is_whole;
    transaction->response_has_arrived =
        parser->framing == H1_LENGTH && parser->remaining <= channel_of(transaction)->unread.length;
    if (transaction->options.pool)
        pool_keep_ticket(transaction->connection, &transaction->destination);
    return true;
}

static enum body_status read_body(struct transaction *transaction, size_t limit,
                                  struct slice *slice) {
    struct h1_parser *parser = &((struct h1_client *)transaction->state)->parser;
    enum body_status status = h1_body_read(channel_of(transaction), parser, limit, slice);
    if (status == BODY_FAILED)
        fail_to_read(transaction);
    transaction->response_is_whole = status == BODY_LAST;
    if (status == BODY_LAST && parser->trailers.count)
        transaction->trailers = &parser->trailers;
    return status;
}

static size_t splice_body(struct transaction *transaction, struct channel *to) {
    struct h1_client *client = transaction->state;
    return h1_body_splice(channel_of(transaction), &client->parser, to);
}

static bool is_reusable(const struct transaction *transaction) {
    const struct h1_client *client = transaction->state;
    return transaction->response_is_whole && client->parser.keep_alive && !closes(transaction) &&
           client->request_is_whole && !transaction_is_sending(transaction) &&
           (!transaction->is_personal || transaction->destination.client_number);
}

/* In seconds, from the Keep-Alive field. Without one it is longer than any that matters. */
static uint64_t announced_idle_timeout(const struct response *response) {
    struct text rest = fields_get(&response->fields, FIELD_KEEP_ALIVE);
    while (rest.length) {
        struct text value = text_split(&rest, ',');
        uint64_t seconds;
        if (text_equal_caseless(text_trim(text_split(&value, '=')), TEXT("timeout")) &&
            text_to_number(text_trim(value), &seconds))
            return MIN(seconds, INT32_MAX);
    }
    return INT32_MAX;
}

static void return_to_pool(struct transaction *transaction) {
    const struct h1_client *client = transaction->state;
    const struct response *response = &transaction->response;
    transaction->connection->may_get_stray_body =
        client->parser.framing == H1_NO_BODY &&
        (transaction->request.method == METHOD_HEAD || !status_allows_body(response->status));
    /* The server's idle timer started before ours, and a request needs time to get there. */
    int64_t announced = (int64_t)announced_idle_timeout(response) * 1000;
    int64_t longest = announced - MIN(announced / 2, KEEP_ALIVE_MARGIN_MS);
    edge_pool_options limits = *transaction->options.pool;
    limits.idle_timeout_ms = MIN(limits.idle_timeout_ms, longest);
    limits.idle_connections = longest ? limits.idle_connections : EDGE_OFF;
    if (transaction->is_personal)
        pool_tie(transaction->connection, &transaction->destination, &limits);
    else
        pool_return(transaction->connection, &limits);
}

static void close_connection(struct transaction *transaction, bool may_reuse) {
    const struct h1_client *client = transaction->state;
    transaction->bytes_received += client->parser.body_input_bytes;
    if (may_reuse && is_reusable(transaction))
        return_to_pool(transaction);
    else if (transaction->connection)
        pool_discard(transaction->connection);
    transaction->connection = NULL;
}

const struct upstream_protocol upstream_http1 = {
    .open = open_connection,
    .is_connected = stream_client_is_connected,
    .receive_head = receive_head,
    .close = close_connection,
    .send = send_request,
    .is_blocked = stream_client_is_blocked,
    .has_input = stream_client_has_input,
    .read = read_body,
    .splice = splice_body,
};
