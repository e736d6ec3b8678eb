/* What all upstream protocols have in common: the order of the steps, timeouts and failures. */
#include "upstream/transaction.h"

void transaction_init(struct transaction *transaction) {
    const struct transaction_options *options = &transaction->options;
    idle_timeout_init(&transaction->sending, options->pools->loop, options->task);
    idle_timeout_init(&transaction->receiving, options->pools->loop, options->task);
}

void transaction_close(struct transaction *transaction, bool may_reuse) {
    if (transaction->is_open)
        transaction->options.protocol->close(transaction, may_reuse);
    transaction->is_open = false;
    idle_timeout_end(&transaction->sending);
    idle_timeout_end(&transaction->receiving);
}

void transaction_release(struct transaction *transaction) {
    transaction_close(transaction, false);
    idle_timeout_release(&transaction->sending);
    idle_timeout_release(&transaction->receiving);
}

bool transaction_fail(struct transaction *transaction, enum failure failure, const char *what,
                      const char *detail) {
    if (transaction->failure)
        return false;
    const struct upstream_connection *connection = transaction->connection;
    bool is_shortage = connection && channel_lacked_resources(&connection->channel);
    transaction->failure = is_shortage ? FAILURE_SHORTAGE : failure;
    transaction->options.on_failure(transaction, what, detail);
    return false;
}

bool transaction_abandon(struct transaction *transaction) {
    if (!transaction->failure)
        transaction->failure = FAILURE_ABANDONED;
    return false;
}

bool transaction_pass_interim(struct transaction *transaction) {
    if (transaction->interim_count == MOST_INTERIM_RESPONSES)
        return transaction_fail(transaction, FAILURE_INVALID, "invalid response",
                                "too many interim responses");
    transaction->interim_count++;
    if (transaction->options.on_interim)
        transaction->options.on_interim(transaction);
    return true;
}

bool fields_bind_connection(const struct fields *fields, enum field_id id) {
    VECTOR_FOR_EACH (const struct field, field, fields)
        if (field->id == id && (text_starts_with_caseless(field->value, TEXT("NTLM")) ||
                                text_starts_with_caseless(field->value, TEXT("Negotiate"))))
            return true;
    return false;
}

bool transaction_fail_to_connect(struct transaction *transaction, int error) {
    return transaction_fail(transaction,
                            error_is_shortage(error) ? FAILURE_SHORTAGE : FAILURE_ERROR,
                            "can't connect", io_error(error).text);
}

bool transaction_has_socket_to_spare(struct transaction *transaction) {
    const struct transaction_options *options = &transaction->options;
    if (!options->holder || socket_budget_allows(&options->pools->budget, options->holder))
        return true;
    counter_add(&options->pools->loop->counters, COUNTER_REFUSED_UPSTREAM_SOCKETS, 1);
    return transaction_fail(transaction, FAILURE_SHORTAGE, "can't connect",
                            "the descriptor limit leaves no more sockets for this client");
}

void transaction_open(struct transaction *transaction) {
    /* If one pooled connection has been closed then the others probably have too. */
    transaction->avoids_pool = transaction->failure == FAILURE_STALE;
    transaction->failure = FAILURE_NONE;
    transaction->is_connected = transaction->head_is_sent = transaction->request_is_sent = false;
    transaction->is_answered = transaction->is_unprocessed = false;
    transaction->bytes_sent = transaction->bytes_received = 0;
    transaction->trailers = NULL;
    transaction->response_has_arrived = transaction->response_is_whole = false;
    if (!transaction->options.protocol->is_multiplexed &&
        !transaction_has_socket_to_spare(transaction))
        return;
    int error = transaction->options.protocol->open(transaction);
    transaction->is_open = !error;
    if (error)
        transaction_fail_to_connect(transaction, error);
}

static bool finish_connecting(struct transaction *transaction) {
    transaction->is_connected = transaction->options.protocol->is_connected(transaction);
    if (transaction->is_connected)
        idle_timeout_end(&transaction->sending);
    else if (!idle_timeout_wait(&transaction->sending, transaction->options.connect_timeout_ms))
        transaction_fail(transaction, FAILURE_TIMEOUT, "timed out connecting", NULL);
    return transaction->is_connected;
}

static bool is_blocked(const struct transaction *transaction) {
    const struct upstream_protocol *protocol = transaction->options.protocol;
    return protocol->is_blocked && protocol->is_blocked(transaction);
}

bool transaction_is_sending(const struct transaction *transaction) {
    return transaction->is_open && (!transaction->request_is_sent || is_blocked(transaction));
}

void transaction_send(struct transaction *transaction) {
    if (!transaction_is_sending(transaction))
        return;
    transaction->options.protocol->send(transaction);
    /*
     * A server that has had enough of a stream says so. Until then, one that is answering may only
     * be waiting for its answer to be read, and the response's own timeouts limit the wait.
     */
    if (transaction->is_answered && transaction->options.protocol->is_multiplexed) {
        idle_timeout_end(&transaction->sending);
        return;
    }
    if (!is_blocked(transaction) ||
        idle_timeout_wait(&transaction->sending, transaction->options.send_timeout_ms))
        return;
    /* A server that is answering is free to have stopped reading, unless this is a tunnel. */
    if (transaction->is_answered && transaction->response.status >= 200)
        transaction->request_is_sent = true;
    else
        transaction_fail(transaction, FAILURE_TIMEOUT, "timed out taking the request", NULL);
}

static bool wait_for_response(struct transaction *transaction) {
    return idle_timeout_wait(&transaction->receiving, transaction->options.read_timeout_ms) ||
           transaction_fail(transaction, FAILURE_TIMEOUT, "timed out answering", NULL);
}

static bool receive_head(struct transaction *transaction) {
    transaction_send(transaction);
    if (!transaction->failure && transaction->options.protocol->receive_head(transaction))
        return true;
    if (!transaction_is_sending(transaction))
        wait_for_response(transaction);
    return false;
}

bool transaction_advance(struct transaction *transaction) {
    if (!transaction->failure && !transaction->is_answered &&
        (transaction->is_connected || finish_connecting(transaction)))
        transaction->is_answered = transaction->options.only_connects || receive_head(transaction);
    return transaction->is_answered;
}

enum body_status transaction_read(struct transaction *transaction, size_t limit,
                                  struct slice *slice) {
    if (!transaction->is_open)
        return BODY_FAILED;
    enum body_status status = transaction->options.protocol->read(transaction, limit, slice);
    if (status == BODY_WAIT)
        return wait_for_response(transaction) ? BODY_WAIT : BODY_FAILED;
    idle_timeout_end(&transaction->receiving);
    return status;
}

size_t transaction_splice(struct transaction *transaction, struct channel *to) {
    const struct upstream_protocol *protocol = transaction->options.protocol;
    size_t count = transaction->is_open && protocol->splice ? protocol->splice(transaction, to) : 0;
    if (count)
        idle_timeout_end(&transaction->receiving);
    return count;
}
