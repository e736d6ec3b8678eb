/* The phases that decide where a request goes. */
#pragma once

#include "exchange/exchange.h"

/* A location's own redirect is for those whom its guards let in. */
static inline enum step behind_guards(enum step step) {
    return step == STEP_RESPOND ? STEP_HOLD : step;
}

/* Checks the request, and finds its host, site and path. */
enum step phase_identify(struct exchange *exchange);
enum step phase_site_rules(struct exchange *exchange);
enum step phase_locate(struct exchange *exchange);
enum step phase_location_rules(struct exchange *exchange);

/* Zero with the verdict, LOOKUP_PENDING, or the status to fail with. */
MUST_USE int condition_test(struct exchange *exchange, const struct predicate *condition,
                            bool *holds);
