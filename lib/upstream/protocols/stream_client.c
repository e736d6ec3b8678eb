/* Connecting, sending and failing, for HTTP/1 and the CGI-style protocols. */
#include "upstream/protocols/stream_client.h"

/* About 256 KiB, and then other connections get their turn. */
enum {
    WRITES_PER_TURN = 4
};

int stream_client_open(struct transaction *transaction, bool uses_pool) {
    const struct transaction_options *options = &transaction->options;
    const struct destination *destination = &transaction->destination;
    /* A request that can't be sent twice must not be lost to a connection that has just closed. */
    bool must_be_alive =
        transaction->request.body_length || !request_is_idempotent(&transaction->request);
    int error = 0;
    if (uses_pool && !transaction->avoids_pool)
        transaction->connection =
            pool_borrow(options->pools, destination, options->task, must_be_alive);
    if (!transaction->connection)
        transaction->connection = pool_connect(options->pools, destination, options->task, &error);
    if (transaction->connection)
        pool_charge(transaction->connection, options->holder);
    return error;
}

bool stream_client_is_connected(struct transaction *transaction) {
    struct channel *channel = &transaction->connection->channel;
    enum channel_status status = channel_check_connected(channel);
    if (status == CHANNEL_FAILED)
        transaction_fail(transaction, FAILURE_ERROR, "can't connect",
                         channel_read_failure(channel).text);
    return status == CHANNEL_READY;
}

bool stream_client_is_blocked(const struct transaction *transaction) {
    return channel_is_blocked(&transaction->connection->channel);
}

bool stream_client_has_input(const struct transaction *transaction) {
    return transaction->connection->channel.readable;
}

bool stream_client_send(struct transaction *transaction,
                        bool (*write)(struct transaction *, struct channel *)) {
    struct channel *channel = &transaction->connection->channel;
    /* A socket reports room only once there is plenty, so a write is tried before timing out. */
    channel->writable = channel->writable || transaction->sending.expired;
    if (channel_flush(channel))
        idle_timeout_end(&transaction->sending);
    if (channel->write_error) {
        transaction->request_is_sent = true;
        return false;
    }
    for (int writes = 0; !transaction->request_is_sent && !channel_is_blocked(channel); writes++) {
        if (writes == WRITES_PER_TURN)
            loop_defer(channel->loop, transaction->options.task);
        if (writes == WRITES_PER_TURN || !write(transaction, channel))
            break;
    }
    return true;
}

bool stream_client_fail_to_read(struct transaction *transaction, bool response_has_begun) {
    bool is_stale = transaction->connection->reused && !response_has_begun;
    return transaction_fail(transaction, is_stale ? FAILURE_STALE : FAILURE_ERROR,
                            response_has_begun ? "incomplete response" : "no response",
                            channel_read_failure(&transaction->connection->channel).text);
}
