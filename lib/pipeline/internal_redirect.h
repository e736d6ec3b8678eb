/* Sending a request elsewhere once it has a response: to an error page, or where an upstream says.
 */
#pragma once

#include "exchange/exchange.h"

struct internal_redirect {
    int status;         /* To send in place of the target's, or zero. */
    struct fields kept; /* Carried over from the dropped responses. */
    int page_reroutes;  /* The exchange's `reroutes` on reaching the latest error page, or zero. */

    struct body stand_in; /* Replaces a request body that the new handler can't have. */
    struct exchange *exchange;
    int failure; /* The status if the handler reads a used-up body. */
};

/* False once the error page has sent the request on, to a location the client may have chosen. */
static inline bool redirect_is_at_error_page(const struct exchange *exchange) {
    return exchange->redirect && exchange->redirect->page_reroutes == exchange->reroutes;
}

/*
 * Call these two when the exchange has just been given a response. STEP_RESPOND means that the
 * response is final. Any other step says where the request goes next.
 */
enum step redirect_after_upstream(struct exchange *exchange);
enum step redirect_after_page(struct exchange *exchange);
/* Answers with the site's error page for the refusal, or else with a 400 that gives the reason. */
enum step redirect_for_refusal(struct exchange *exchange, enum refusal refusal);

/* Gives a redirected exchange's final response its status and the carried-over fields. */
MUST_USE bool redirect_finish(struct exchange *exchange);
