/* Making a subrequest's response a client's, as if the client's own exchange had run the handler.
 */
#pragma once

#include "exchange/exchange.h"

struct relay_to_client {
    struct body body;
    struct producer producer;
    struct exchange *client;
    struct exchange *subrequest; /* It must last until the client's exchange ends. */
    uint32_t earlier_attempts;
};

void relay_init(struct relay_to_client *relay, struct exchange *client,
                struct exchange *subrequest);
/* Brings the client's $upstream_addr and its like up to date. */
void relay_attempts(const struct relay_to_client *relay);
/* The head, and what the gateway said of it. */
MUST_USE bool relay_head(const struct relay_to_client *relay);
/* The head and the body, which is then pulled from the client's task. */
enum step relay_response(struct relay_to_client *relay);

/* Replaces the response's fields, and leaves room for those that are added on its way out. */
MUST_USE bool respond_with_fields(struct exchange *exchange, const struct fields *fields);
/* Does for a subrequest that has its response what pipeline_advance() would. */
void advance_producer(struct exchange *subrequest);
