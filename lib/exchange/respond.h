/* Setting a response that the server makes itself. A step that these return is always valid. */
#pragma once

#include "exchange/exchange.h"

/* Drops the response that has been set, and cancels its producer. */
void respond_reset(struct exchange *exchange);

/* Neither text is copied. */
MUST_USE static inline bool respond_field(struct exchange *exchange, enum field_id id,
                                          struct text name, struct text value) {
    return fields_add(&exchange->response.fields, &exchange->arena,
                      (struct field){name, value, id});
}

/* Replaces the body and its length. The caller hands over its reference to `content`. */
MUST_USE bool respond_set_body(struct exchange *exchange, struct slice content);

/* Keeps the fields that have been set. The caller hands over its reference to `content`. */
enum step respond_with(struct exchange *exchange, int status, struct text type,
                       struct slice content);
/* Answers with the built-in page, keeping the fields that have been set. */
enum step respond_with_page(struct exchange *exchange, int status);
/* Answers with the built-in page, dropping whatever has been set. */
enum step respond_error(struct exchange *exchange, int status);
/* `location` is a URL, or a path on this site. */
enum step respond_redirect(struct exchange *exchange, int status, struct text location);
MUST_USE bool respond_set_location(struct exchange *exchange, struct text location);
/* Redirects to the request's own path with a slash added. */
enum step respond_add_slash(struct exchange *exchange);
enum step respond_with_reply(struct exchange *exchange, const struct reply *reply);
/*
 * Accepts the request's upgrade or CONNECT, with the fields that have been set. `body` is all that
 * is sent to the client from then on. The status is 101, which a stream's driver sends as 200.
 */
enum step respond_with_tunnel(struct exchange *exchange, struct body *body,
                              struct producer *producer);
/* Labels a Content-Type that names no charset, if it is among `types`. NULL stands for any type. */
MUST_USE bool respond_add_charset(struct exchange *exchange, struct text charset,
                                  const char *const *types);
/* For a filter that changes the body's bytes. */
MUST_USE bool respond_weaken_etags(struct exchange *exchange);
/* Adds Server and Date. The pipeline does this before the filters. */
MUST_USE bool respond_add_server_fields(struct exchange *exchange);
/* Gives no response, on purpose. */
enum step respond_hang_up(struct exchange *exchange);
/* Answers 405, for a handler that takes only GET and HEAD. */
enum step respond_only_to_reads(struct exchange *exchange);

/* Sends the request to a named location. */
static inline enum step exchange_enter(struct exchange *exchange, const struct scope *named) {
    exchange->scope = named;
    exchange->internal = true;
    return STEP_ENTER;
}

/* `name` has its "@". A name that the site lacks gets 500. */
enum step exchange_enter_by_name(struct exchange *exchange, struct text name);
