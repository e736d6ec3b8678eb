/* What the upstream protocols share that have a stream socket to themselves for each request. */
#pragma once

#include "upstream/transaction.h"

/* Sets the transaction's `connection`. Returns zero or a negated errno value. */
MUST_USE int stream_client_open(struct transaction *transaction, bool uses_pool);

/* These three are members of struct upstream_protocol. */
bool stream_client_is_connected(struct transaction *transaction);
bool stream_client_is_blocked(const struct transaction *transaction);
bool stream_client_has_input(const struct transaction *transaction);

/*
 * Flushes the channel, and calls `write` while there is room and it returns true for having more.
 * Returns false if the server has stopped taking the request.
 */
MUST_USE bool stream_client_send(struct transaction *transaction,
                                 bool (*write)(struct transaction *, struct channel *));
/* Fails the attempt because its connection has ended or broken, and returns false. */
bool stream_client_fail_to_read(struct transaction *transaction, bool response_has_begun);
