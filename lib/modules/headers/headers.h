/* The filters that edit a response's head: charset, expires and add_header, in that order. */
#pragma once

#include "config/compiler.h"
#include "exchange/exchange.h"
#include "modules/headers/exported.h"

extern const struct schema header_schema;

action_function expires_filter; /* Its data is the template. */

/* For a stored response that has been given a lifetime which starts now. */
void restart_age(struct exchange *exchange);

/* The statuses that nginx adds headers to, unless it is told "always". */
static inline bool status_takes_headers(int status) {
    return status == 200 || status == 201 || status == 204 || status == 206 || status == 304 ||
           status_is_redirect(status);
}
