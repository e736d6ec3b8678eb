/* Sending a request and reading its response, on the transaction's task. */
#include "upstream/client_stream.h"

/* About 256 KiB, and then other requests get their turn. */
enum {
    OFFERS_PER_TURN = 4
};

/* Servers take heads up to these sizes by default. Past them, some end the whole connection. */
#define LARGEST_USUAL_FIELD (8 * KIB)
#define LARGEST_USUAL_HEAD (16 * KIB)

static const struct memory *memory_of(const struct client_stream *stream) {
    return stream->transaction->options.pools->loop->memory;
}

void client_stream_wake(struct client_stream *stream) {
    if (stream)
        loop_schedule(stream->transaction->options.pools->loop, stream->transaction->options.task);
}

void client_stream_on_field(struct client_stream *stream, struct text name, struct text value) {
    if (stream)
        response_section_add(&stream->response, name, value);
}

bool client_stream_on_head(struct client_stream *stream, bool ended) {
    if (!stream)
        return false;
    stream->connection->has_answered = true;
    response_section_end_head(&stream->response);
    if (ended)
        response_section_end(&stream->response);
    client_stream_wake(stream);
    return stream->response.stage == RESPONSE_IN_HEAD && !stream->response.error;
}

void client_stream_on_data(struct client_stream *stream, struct text bytes) {
    if (stream && !stream->failure && response_section_add_body(&stream->response, bytes.length) &&
        !inbox_add(&stream->inbox, memory_of(stream), bytes, stream->response.head.body_length))
        client_stream_fail(stream, FAILURE_SHORTAGE, "out of memory");
    client_stream_wake(stream);
}

void client_stream_on_end(struct client_stream *stream) {
    if (stream && !stream->failure)
        response_section_end(&stream->response);
    client_stream_wake(stream);
}

void client_stream_fail(struct client_stream *stream, enum failure failure, const char *reason) {
    client_stream_wake(stream);
    if (!stream || stream->failure || stream->response.stage == RESPONSE_ENDED)
        return;
    stream->failure = failure;
    stream->reason = arena_copy(stream->response.arena, text_of(reason)).data;
}

void client_stream_on_refused(struct client_stream *stream) {
    if (!stream || stream->failure)
        return;
    /* A refusal that follows part of an answer contradicts itself. */
    bool is_unprocessed = stream->transaction->is_unprocessed = !stream->response.field_bytes;
    bool is_stale = is_unprocessed && !stream->connection->is_private;
    client_stream_fail(stream, is_stale ? FAILURE_STALE : FAILURE_ERROR, "the stream was refused");
    shared_retire(stream->connection);
}

static bool has_failed(const struct client_stream *stream) {
    return stream->failure || stream->response.error;
}

static bool report_failure(struct client_stream *stream) {
    struct transaction *transaction = stream->transaction;
    const struct response_section *response = &stream->response;
    if (response->lacks_memory)
        return transaction_fail(transaction, FAILURE_SHORTAGE, "can't read the response",
                                response->error);
    if (response->error)
        return transaction_fail(transaction, FAILURE_INVALID, "invalid response", response->error);
    /* Otherwise a client could have each server in turn marked down, with one request. */
    if (stream->has_large_head && stream->failure == FAILURE_ERROR && transaction->head_is_sent &&
        !response->field_bytes && !transaction->is_unprocessed)
        return transaction_fail(transaction, FAILURE_ABANDONED,
                                "no response, perhaps because the request's head is large",
                                stream->reason);
    return transaction_fail(transaction, stream->failure,
                            !transaction->head_is_sent ? "can't connect"
                            : response->field_bytes    ? "incomplete response"
                                                       : "no response",
                            stream->reason);
}

static void measure_head(struct client_stream *stream) {
    const struct request *request = &stream->transaction->request;
    size_t bytes = request->method_name.length + request->target.length + request->authority.length;
    size_t largest = bytes;
    VECTOR_FOR_EACH (const struct field, field, &request->fields) {
        bytes += field->name.length + field->value.length;
        largest = MAX(largest, field->name.length + field->value.length);
    }
    stream->head_bytes = bytes;
    stream->has_large_head = largest > LARGEST_USUAL_FIELD || bytes > LARGEST_USUAL_HEAD;
}

int client_stream_open(struct transaction *transaction, const struct shared_driver *driver) {
    const struct transaction_options *options = &transaction->options;
    if (!transaction->state)
        transaction->state = ARENA_NEW(options->arena, struct client_stream);
    struct client_stream *stream = transaction->state;
    if (!stream)
        return -ENOMEM;
    *stream = (struct client_stream){
        .transaction = transaction,
        .response = {.arena = options->arena,
                     .limits = options->head_limits,
                     .answers_head = transaction->request.method == METHOD_HEAD},
        .stale_tries = transaction->avoids_pool ? stream->stale_tries + 1 : 0,
    };
    measure_head(stream);
    int error = shared_attach(stream, driver);
    if (!error) {
        stream->member = transaction->destination.member;
        member_begin_use(stream->member);
    }
    return error;
}

void client_stream_close(struct transaction *transaction, bool may_reuse) {
    (void)may_reuse; /* Nothing of one stream is left on the connection for another to read. */
    struct client_stream *stream = transaction->state;
    shared_detach(stream);
    inbox_release(&stream->inbox, memory_of(stream));
    member_end_use(stream->member);
    transaction->bytes_received = stream->response.field_bytes + stream->response.body_bytes;
}

/* The server allows fewer streams than had gathered for the connection, or is going away. */
static bool move_on(struct client_stream *stream) {
    const struct shared_driver *driver = stream->connection->driver;
    shared_detach(stream);
    int error = shared_attach(stream, driver);
    return !error || transaction_fail_to_connect(stream->transaction, error);
}

bool client_stream_is_connected(struct transaction *transaction) {
    struct client_stream *stream = transaction->state;
    if (has_failed(stream))
        return report_failure(stream);
    const struct shared_connection *connection = stream->connection;
    if (!connection->is_ready)
        return false;
    if (!connection->is_going_away && connection->driver->vacancies(connection))
        return true;
    /* A connection that has taken no request at all says that a new one wouldn't either. */
    if (!connection->has_started)
        return connection->is_going_away &&
               transaction_fail(transaction, FAILURE_ERROR, "can't connect",
                                "the server is going away");
    if (move_on(stream) && stream->connection->is_ready)
        client_stream_wake(stream);
    return false;
}

static bool fail_to_send(struct transaction *transaction) {
    return transaction_fail(transaction, FAILURE_SHORTAGE, "can't send", "out of memory");
}

static bool send_head(struct client_stream *stream) {
    struct transaction *transaction = stream->transaction;
    const struct request *request = &transaction->request;
    shared_note_start(stream);
    transaction->head_is_sent = true;
    transaction->request_is_sent = !request->body_length && !request->trailers.count;
    transaction->bytes_sent = stream->head_bytes;
    uint64_t length =
        transaction_states_length(transaction) ? request->body_length : LENGTH_UNKNOWN;
    return stream->connection->driver->start(stream, length, transaction->request_is_sent) ||
           fail_to_send(transaction);
}

/* Returns whether there may be more to send at once. */
static bool send_offer(struct client_stream *stream) {
    struct transaction *transaction = stream->transaction;
    const struct shared_driver *driver = stream->connection->driver;
    size_t room = driver->room(stream);
    stream->wants_room = !room;
    if (!room)
        return false;
    idle_timeout_end(&transaction->sending);
    struct slice slice;
    enum body_status status =
        body_pull(&transaction->request_body, (struct demand){.limit = room}, &slice);
    if (status == BODY_WAIT || status == BODY_FAILED) {
        slice_release(&slice);
        return status == BODY_FAILED && transaction_abandon(transaction);
    }
    idle_timeout_end(&transaction->receiving);
    transaction->bytes_sent += slice.length;
    bool last = transaction->request_is_sent = status == BODY_LAST;
    const struct fields *trailers = &transaction->request.trailers;
    return driver->send_body(stream, slice, last, last && trailers->count ? trailers : NULL)
               ? !last
               : fail_to_send(transaction);
}

void client_stream_send(struct transaction *transaction) {
    struct client_stream *stream = transaction->state;
    if (!transaction->head_is_sent && !send_head(stream))
        return;
    if (!stream->framing || stream->is_stopped)
        transaction->request_is_sent = true;
    for (int offers = 0; !transaction->request_is_sent && send_offer(stream);) {
        if (++offers < OFFERS_PER_TURN)
            continue;
        loop_defer(transaction->options.pools->loop, transaction->options.task);
        return;
    }
}

bool client_stream_is_blocked(const struct transaction *transaction) {
    const struct client_stream *stream = transaction->state;
    return stream->wants_room && !transaction->request_is_sent;
}

bool client_stream_receive_head(struct transaction *transaction) {
    struct client_stream *stream = transaction->state;
    struct response_section *section = &stream->response;
    while (stream->interims_passed < section->interims.count) {
        idle_timeout_end(&transaction->receiving);
        transaction->response = section->interims.items[stream->interims_passed++];
        if (!transaction_pass_interim(transaction))
            return false;
    }
    /* A fault that is known with the head can still be retried, or get an error page. */
    if (has_failed(stream))
        return report_failure(stream);
    if (section->stage == RESPONSE_IN_HEAD)
        return false;
    idle_timeout_end(&transaction->receiving);
    transaction->response = section->head;
    transaction->response_has_arrived = section->stage == RESPONSE_ENDED;
    transaction->response_is_whole =
        section->stage == RESPONSE_ENDED && !section->body_bytes && !section->trailers.count;
    transaction->trailers = section->trailers.count ? &section->trailers : NULL;
    if (transaction->response_is_whole && !section->answers_head)
        transaction->response.body_length = 0;
    return true;
}

/* The last byte waits for the stream's end, or a response that then fails would look whole. */
static size_t ready_bytes(const struct client_stream *stream) {
    const struct response_section *section = &stream->response;
    bool holds_back =
        section->stage != RESPONSE_ENDED && section->body_bytes == section->head.body_length;
    size_t queued = stream->inbox.queue.bytes;
    return queued && holds_back ? queued - 1 : queued;
}

bool client_stream_has_input(const struct transaction *transaction) {
    return ready_bytes(transaction->state) > 0;
}

enum body_status client_stream_read(struct transaction *transaction, size_t limit,
                                    struct slice *slice) {
    struct client_stream *stream = transaction->state;
    struct response_section *section = &stream->response;
    size_t ready = ready_bytes(stream);
    if (ready)
        *slice = slice_queue_pop(&stream->inbox.queue, MIN(ready, limit));
    if (ready && stream->framing)
        stream->connection->driver->consume(stream, slice->length);
    if (section->stage == RESPONSE_ENDED && !stream->inbox.queue.bytes) {
        transaction->response_is_whole = true;
        transaction->trailers = section->trailers.count ? &section->trailers : NULL;
        return BODY_LAST;
    }
    if (ready || !has_failed(stream))
        return ready ? BODY_MORE : BODY_WAIT;
    report_failure(stream);
    return BODY_FAILED;
}
