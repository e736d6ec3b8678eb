/* What the gateway's own files share. */
#pragma once

#include "gateway/gateway.h"
#include "spool/spool.h"

/* The transaction's callbacks. */
void gateway_note_failure(struct transaction *transaction, const char *what, const char *detail);
void gateway_relay_interim(struct transaction *transaction);

/* Whether the request's method allows sending it twice. */
bool gateway_may_repeat(const struct gateway *gateway);

/* Sets the transaction's `request_body`. */
void gateway_attach_request_body(struct gateway *gateway);
/* Takes in the whole of the request's body if that is called for, and then returns STEP_NEXT. */
enum step gateway_collect(struct gateway *gateway);
/* After that: puts in the configured body, or the trailers. Returns false if memory is short. */
MUST_USE bool gateway_settle_body(struct gateway *gateway);
void gateway_rewind_body(struct gateway *gateway);
/* Lets the next handler read the request's body from the start, if it has been kept. */
void gateway_hand_over_body(struct gateway *gateway);
void gateway_forget_body(struct gateway *gateway);

/* Whether a field of the server's is kept from the client. */
bool gateway_hides(const struct gateway *gateway, const struct field *field);

/* Sets the exchange's `response_body`. */
void gateway_attach_response_body(struct gateway *gateway);
/* Takes what the server has sent, if the client has fallen behind. */
void gateway_read_ahead(struct gateway *gateway);
void gateway_end_download(struct gateway *gateway);
/* Sets `pace` if the response has a rate. Its body is then read with the second function. */
MUST_USE bool gateway_begin_pacing(struct gateway *gateway);
MUST_USE enum body_status gateway_read_paced(struct gateway *gateway, size_t limit,
                                             struct slice *slice);
