/* The phases in their order, and those that decide where a request goes. */
#pragma once

#include "exchange/exchange.h"

enum phase {
    PHASE_IDENTIFY,
    PHASE_CHALLENGE,
    PHASE_ARRIVAL_HOOKS,
    PHASE_SITE_RULES,
    PHASE_LOCATE,
    PHASE_LOCATION_RULES,
    PHASE_GUARDS,
    PHASE_ACCESS_HOOKS,
    PHASE_WEBSOCKET,
    PHASE_REPLY,
    PHASE_TRY_FILES,
    PHASE_WEBTRANSPORT,
    PHASE_METRICS,
    PHASE_PROXY,
    PHASE_HOST,
    PHASE_STATIC,
    PHASE_FILTER,
    PHASE_RESPONDING,
    PHASE_ABORTED,
};

/* The two halves of a turn of pipeline_advance(). */
enum step phase_run(struct exchange *exchange);
void phase_leave(struct exchange *exchange, enum step step);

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
