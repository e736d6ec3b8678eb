/* The driver of the CGI-style protocols, which differ only in how they frame each direction. */
#include "upstream/protocols/cgi_client.h"

#include "proto/fastcgi/fastcgi.h"
#include "upstream/protocols/stream_client.h"

/* After this many pieces that give the owner nothing, other tasks get their turn. */
enum {
    PIECES_PER_TURN = 64
};

struct cgi_client {
    struct cgi_parser parser;
    struct fastcgi_reader records;
    struct buffer message; /* A stderr record so far. */
    struct slice unsent;   /* What was pulled from the request's body, and is yet to be framed. */
    uint64_t remaining;    /* Of the response's body, or LENGTH_UNKNOWN. */
    bool body_is_pulled;
    bool request_is_whole;
    bool response_has_begun;
    bool output_is_over;
};

static struct channel *channel_of(const struct transaction *transaction) {
    return &transaction->connection->channel;
}

static bool is_fastcgi(const struct transaction *transaction) {
    return transaction->options.protocol == &upstream_fastcgi;
}

static bool keeps_connection(const struct transaction *transaction) {
    return is_fastcgi(transaction) && !transaction->closes && transaction->options.pool;
}

static int open_connection(struct transaction *transaction) {
    const struct transaction_options *options = &transaction->options;
    if (!transaction->state)
        transaction->state = ARENA_NEW(options->arena, struct cgi_client);
    struct cgi_client *client = transaction->state;
    if (!client)
        return -ENOMEM;
    *client = (struct cgi_client){
        .message = buffer_growing(NULL, 0, options->arena->memory, FASTCGI_LARGEST_CONTENT),
        .body_is_pulled = transaction->request.body_length == 0};
    cgi_begin_response(&client->parser, options->arena, options->head_limits,
                       &transaction->response);
    return stream_client_open(transaction, keeps_connection(transaction));
}

static void write_head(const struct transaction *transaction, struct buffer *out) {
    const struct cgi_client_options *options = transaction->protocol_options;
    uint64_t length = transaction->request.body_length;
    char digits[LONGEST_NUMBER];
    struct cgi_request request = {&transaction->request.fields,
                                  length || transaction->states_length ? number_text(digits, length)
                                                                       : TEXT(""),
                                  options->suffix};
    if (is_fastcgi(transaction))
        fastcgi_write_head(&request, keeps_connection(transaction), out);
    else if (transaction->options.protocol == &upstream_uwsgi)
        uwsgi_write_head(&request, options->modifier1, options->modifier2, out);
    else
        scgi_write_head(&request, out);
}

/* Gives as much of the request's body as one write takes, which is nothing while it is awaited. */
static bool take_piece(struct transaction *transaction, struct slice *piece) {
    struct cgi_client *client = transaction->state;
    size_t most = is_fastcgi(transaction) ? FASTCGI_LARGEST_CONTENT : SIZE_MAX;
    if (!client->unsent.length && !client->body_is_pulled) {
        struct demand demand = {MIN(most, PAGE_BYTES),
                                channel_takes_files(channel_of(transaction))};
        slice_release(&client->unsent);
        enum body_status status = body_pull(&transaction->request_body, demand, &client->unsent);
        if (status == BODY_FAILED)
            return transaction_abandon(transaction);
        client->body_is_pulled = status == BODY_LAST;
    }
    if (client->unsent.length) {
        *piece = slice_cut(&client->unsent, most);
        idle_timeout_end(&transaction->receiving);
    }
    return true;
}

static bool write_parts(struct transaction *transaction, const struct buffer *before,
                        const struct slice *piece, const struct buffer *after) {
    struct slice parts[3];
    size_t count = 0;
    if (before->length)
        parts[count++] = slice_borrow(buffer_text(before));
    if (piece->length)
        parts[count++] = *piece;
    if (after->length)
        parts[count++] = slice_borrow(buffer_text(after));
    transaction->bytes_sent += before->length + piece->length + after->length;
    return !before->failed && (count == 0 || channel_write(channel_of(transaction), parts, count));
}

/* Returns whether there is more to send at once. */
static bool send_piece(struct transaction *transaction, struct channel *channel) {
    struct cgi_client *client = transaction->state;
    struct slice piece = {0};
    if (!take_piece(transaction, &piece))
        return false;
    bool is_last = client->body_is_pulled && !client->unsent.length;
    bool has_piece = piece.length > 0;

    char storage[FASTCGI_HEADER_BYTES];
    struct buffer after = buffer_over(storage, sizeof storage);
    struct buffer *before = &channel->loop->scratch;
    buffer_clear(before);
    if (!transaction->head_is_sent)
        write_head(transaction, before);
    transaction->head_is_sent = true;
    if (is_fastcgi(transaction) && has_piece)
        fastcgi_write_stdin(piece.length, before);
    if (is_fastcgi(transaction) && is_last)
        fastcgi_write_stdin(0, has_piece ? &after : before);

    /* A failed write doesn't fail the attempt, since the server's answer may be there to read. */
    bool written = write_parts(transaction, before, &piece, &after);
    slice_release(&piece);
    client->request_is_whole = written && is_last;
    transaction->request_is_sent = !written || is_last;
    if (before->failed)
        return transaction_fail(transaction, FAILURE_SHORTAGE, "can't send", "out of memory");
    return written && has_piece;
}

static void send_request(struct transaction *transaction) {
    struct cgi_client *client = transaction->state;
    if (!stream_client_send(transaction, send_piece))
        client->request_is_whole = false;
}

static bool fail_to_read(struct transaction *transaction) {
    const struct cgi_client *client = transaction->state;
    const char *error = client->records.error ? client->records.error : client->parser.error;
    if (client->parser.lacks_memory)
        return transaction_fail(transaction, FAILURE_SHORTAGE, "can't read the response", error);
    if (client->records.has_ended)
        error = client->parser.is_whole ? "the body is shorter than its Content-Length"
                                        : "the output ends before its head does";
    return error ? transaction_fail(transaction, FAILURE_INVALID, "invalid response", error)
                 : stream_client_fail_to_read(transaction, client->response_has_begun);
}

static bool run_out_of_memory(struct transaction *transaction) {
    return transaction_fail(transaction, FAILURE_SHORTAGE, "can't read the response",
                            "out of memory");
}

/* The owner gets whole records, so that where a read ends changes neither the log nor a match. */
static void take_message(struct transaction *transaction, struct text piece) {
    const struct cgi_client_options *options = transaction->protocol_options;
    struct cgi_client *client = transaction->state;
    buffer_append(&client->message, piece);
    if (client->message.failed) {
        run_out_of_memory(transaction);
    } else if (piece.length == client->records.remaining) {
        options->on_stderr(transaction, buffer_text(&client->message));
        buffer_clear(&client->message);
    }
}

/* Returns how much of the output has been used, for the head or else for `slice`. */
static size_t take_output(struct transaction *transaction, struct text output, size_t limit,
                          struct slice *slice) {
    struct cgi_client *client = transaction->state;
    if (!client->parser.is_whole) {
        struct text rest = output;
        if (!cgi_parse_head(&client->parser, &rest))
            fail_to_read(transaction);
        return output.length - rest.length;
    }
    /* Output beyond the stated length is cut off, as in nginx. */
    client->output_is_over = client->remaining == 0;
    output = text_head(output, (size_t)MIN(limit, client->remaining));
    if (output.length && !channel_keep(channel_of(transaction), output, slice))
        run_out_of_memory(transaction);
    if (client->remaining != LENGTH_UNKNOWN)
        client->remaining -= output.length;
    return output.length;
}

static void take_record(struct transaction *transaction, struct text *input, size_t limit,
                        struct slice *slice) {
    struct cgi_client *client = transaction->state;
    struct text data;
    enum fastcgi_event event = fastcgi_read(&client->records, input, &data);
    if (event == FASTCGI_OUTPUT)
        data.length = take_output(transaction, data, limit, slice);
    else if (event == FASTCGI_MESSAGE)
        take_message(transaction, data);
    else if (event == FASTCGI_ENDED)
        client->output_is_over = true;
    else if (event == FASTCGI_INVALID)
        fail_to_read(transaction);
    fastcgi_take(&client->records, input, data.length);
}

/*
 * uWSGI and SCGI end a body of no stated length by closing, which uWSGI does without TLS's
 * close_notify. FastCGI has a record for the end, so a connection that ends has been cut.
 */
static void take_end(struct transaction *transaction, enum channel_status status) {
    struct cgi_client *client = transaction->state;
    bool ends_body =
        status == CHANNEL_END && !is_fastcgi(transaction) && client->remaining == LENGTH_UNKNOWN;
    if (client->parser.is_whole && (client->remaining == 0 || ends_body))
        client->output_is_over = true;
    else
        fail_to_read(transaction);
}

/* Takes one piece of the response, and returns false if it is time to wait. */
static bool receive_piece(struct transaction *transaction, int pieces, size_t limit,
                          struct slice *slice) {
    struct cgi_client *client = transaction->state;
    struct channel *channel = channel_of(transaction);
    if (pieces == PIECES_PER_TURN) {
        loop_defer(channel->loop, transaction->options.task);
        return false;
    }
    struct text input;
    enum channel_status status = channel_peek(channel, &input);
    if (status != CHANNEL_READY) {
        if (status != CHANNEL_WAIT)
            take_end(transaction, status);
        return status != CHANNEL_WAIT;
    }
    client->response_has_begun = true;
    idle_timeout_end(&transaction->receiving);
    struct text rest = input;
    if (is_fastcgi(transaction))
        take_record(transaction, &rest, limit, slice);
    else
        rest = text_skip(rest, take_output(transaction, rest, limit, slice));
    channel_consume(channel, input.length - rest.length);
    transaction->bytes_received += input.length - rest.length;
    return true;
}

/* A FastCGI application may still write to stderr, so its end is awaited even after the body's. */
static bool is_over(const struct transaction *transaction) {
    const struct cgi_client *client = transaction->state;
    return client->output_is_over || (client->remaining == 0 && !is_fastcgi(transaction));
}

static enum body_status read_body(struct transaction *transaction, size_t limit,
                                  struct slice *slice) {
    const struct cgi_client *client = transaction->state;
    for (int pieces = 0; !transaction->failure && !is_over(transaction) && !slice->length; pieces++)
        if (!receive_piece(transaction, pieces, limit, slice))
            return BODY_WAIT;
    if (is_over(transaction) && client->remaining && client->remaining != LENGTH_UNKNOWN)
        fail_to_read(transaction);
    if (transaction->failure) {
        slice_release(slice);
        return BODY_FAILED;
    }
    transaction->response_is_whole = is_over(transaction);
    return transaction->response_is_whole ? BODY_LAST : BODY_MORE;
}

static bool receive_head(struct transaction *transaction) {
    struct cgi_client *client = transaction->state;
    struct slice nothing = {0};
    for (int pieces = 0; !transaction->failure && !client->parser.is_whole; pieces++) {
        if (client->output_is_over)
            return fail_to_read(transaction);
        if (!receive_piece(transaction, pieces, 0, &nothing))
            return false;
    }
    if (transaction->failure)
        return false;
    if (transaction->options.pool)
        pool_keep_ticket(transaction->connection, &transaction->destination);
    bool has_body = transaction->request.method != METHOD_HEAD &&
                    status_allows_body(transaction->response.status);
    client->remaining = has_body ? transaction->response.body_length : 0;
    if (client->remaining)
        return true;
    /* If the final record is here already then the connection can be kept. */
    if (read_body(transaction, 1, &nothing) == BODY_FAILED)
        return false;
    transaction->response_is_whole = true;
    return true;
}

static void close_connection(struct transaction *transaction, bool may_reuse) {
    struct cgi_client *client = transaction->state;
    if (may_reuse && keeps_connection(transaction) && client->records.has_ended &&
        client->request_is_whole && !transaction_is_sending(transaction))
        pool_return(transaction->connection, transaction->options.pool);
    else
        pool_discard(transaction->connection);
    transaction->connection = NULL;
    slice_release(&client->unsent);
    buffer_release(&client->message);
}

/* The functions tell the three protocols apart by the addresses of these tables. */
#define CGI_PROTOCOL                                                                   \
    {                                                                                  \
        .open = open_connection, .is_connected = stream_client_is_connected,           \
        .receive_head = receive_head, .close = close_connection, .send = send_request, \
        .is_blocked = stream_client_is_blocked, .has_input = stream_client_has_input,  \
        .read = read_body,                                                             \
    }
const struct upstream_protocol upstream_fastcgi = CGI_PROTOCOL;
const struct upstream_protocol upstream_uwsgi = CGI_PROTOCOL;
const struct upstream_protocol upstream_scgi = CGI_PROTOCOL;
