/* One request on a shared connection: all that HTTP/2 and HTTP/3 upstreams have in common. */
#pragma once

#include "upstream/shared_connection.h"

/* The `open` of struct upstream_protocol, given the driver. The macro supplies the other members.
 */
MUST_USE int client_stream_open(struct transaction *transaction,
                                const struct shared_driver *driver);
#define CLIENT_STREAM_OPERATIONS                                              \
    .is_multiplexed = true, .is_connected = client_stream_is_connected,       \
    .receive_head = client_stream_receive_head, .close = client_stream_close, \
    .send = client_stream_send, .is_blocked = client_stream_is_blocked,       \
    .has_input = client_stream_has_input, .read = client_stream_read

bool client_stream_is_connected(struct transaction *transaction);
bool client_stream_receive_head(struct transaction *transaction);
void client_stream_close(struct transaction *transaction, bool may_reuse);
void client_stream_send(struct transaction *transaction);
bool client_stream_is_blocked(const struct transaction *transaction);
bool client_stream_has_input(const struct transaction *transaction);
enum body_status client_stream_read(struct transaction *transaction, size_t limit,
                                    struct slice *slice);

/*
 * What the server does. These only take note and schedule, so a library's callbacks may call them.
 * Each does nothing with a NULL stream, as a driver has once the request has left.
 */

void client_stream_wake(struct client_stream *stream);
void client_stream_on_field(struct client_stream *stream, struct text name, struct text value);
/* Returns whether the head was interim, so that another is to follow. */
bool client_stream_on_head(struct client_stream *stream, bool ended);
/* The bytes are copied. The protocol's flow control must bound those not yet consumed. */
void client_stream_on_data(struct client_stream *stream, struct text bytes);
void client_stream_on_end(struct client_stream *stream);
/* Has no effect once the response is whole or has failed. `reason` is copied. */
void client_stream_fail(struct client_stream *stream, enum failure failure, const char *reason);
/* The server promises that it has not acted on the request. */
void client_stream_on_refused(struct client_stream *stream);
