/* The phases in their order, and the functions that run them. */
#pragma once

#include "exchange/exchange.h"

enum phase {
    PHASE_IDENTIFY,
    PHASE_ARRIVAL,
    PHASE_SITE_RULES,
    PHASE_LOCATE,
    PHASE_LOCATION_RULES,
    PHASE_GUARDS,
    PHASE_ADMISSION,
    PHASE_BEFORE_HANDLER,
    PHASE_HANDLER,
    PHASE_RESPONSE,
    PHASE_FILTERS,
    PHASE_RESPONDING,
    PHASE_ABORTED,
};

enum step phase_run_list(struct exchange *exchange, const struct actions *list);

/* Runs one of the scope's lists, from the action that last waited. Most lists are empty. */
static inline enum step phase_run_actions(struct exchange *exchange, enum action_list which) {
    const struct actions *list = &exchange->scope->actions[which];
    return list->count ? phase_run_list(exchange, list) : STEP_NEXT;
}

/* For edge_explain(). The first describes what the phase that has just run has chosen. */
void explain_phase(const struct exchange *exchange);
void explain_location(const struct exchange *exchange);

/* Whether the location's fixed reply will answer, in place of its handler. */
static inline bool phase_has_reply(const struct exchange *exchange) {
    return exchange->scope->reply && exchange->scope->match != MATCH_NONE && !exchange->skips_reply;
}

/* A location's own redirect is sent only to clients that its guards let in. */
static inline enum step behind_guards(enum step step) {
    return step == STEP_RESPOND ? STEP_HOLD : step;
}

/* Checks the request, and finds its host, site and path. */
enum step phase_identify(struct exchange *exchange);
/* The same for a head that was too large. STEP_NEXT means that its site has no page for that. */
enum step phase_identify_large_head(struct exchange *exchange);
enum step phase_site_rules(struct exchange *exchange);
enum step phase_locate(struct exchange *exchange);
enum step phase_location_rules(struct exchange *exchange);
enum step phase_guards(struct exchange *exchange);

/* Moves the exchange to the site of its `host`. False when memory is out. */
MUST_USE bool exchange_find_site(struct exchange *exchange);
/* Once the site is known: finds the client, and whether the TLS handshake was for that site. */
void client_identify(struct exchange *exchange);
/* Why the client's connection is not good enough for its site, if that is so. */
enum refusal client_judge(const struct exchange *exchange);
/*
 * Walks back through the hops in a header such as X-Forwarded-For, to the first that is not among
 * `skipped`, which may be NULL. False if a hop on the way isn't an address, and `client` is
 * then the last one that was.
 */
bool client_walk_header(const struct fields *fields, struct text name,
                        const struct network_list *skipped, struct address *client);
/* Finds the client again, if the location trusts other proxies than its site does. */
void client_follow_scope(struct exchange *exchange);

/* Returns zero and sets `holds`, or returns LOOKUP_PENDING or the status to fail with. */
MUST_USE int condition_test(struct exchange *exchange, const struct predicate *condition,
                            bool *holds);
