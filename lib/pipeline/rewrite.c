/* Running a scope's rewrite rules. */
#include "pipeline/phases.h"

#include "exchange/path.h"
#include "exchange/respond.h"
#include "exchange/variables.h"
#include "handlers/handlers.h"

static struct text join_query(struct exchange *exchange, struct text front, char separator,
                              struct text query) {
    if (!front.data || !query.length)
        return front;
    struct composition joined;
    composition_begin(&joined, exchange, 0);
    buffer_append(&joined.text, front);
    buffer_append_byte(&joined.text, separator);
    buffer_append(&joined.text, query);
    return composition_end(&joined);
}

static enum step redirect(struct exchange *exchange, const struct rewrite *rule) {
    struct text location = template_expand(exchange, rule->path, CONTEXT_URI);
    if (rule->keeps_query)
        location = join_query(exchange, location, text_contains(location, '?') ? '&' : '?',
                              exchange->query);
    return location.data ? respond_redirect(exchange, rule->redirect_status, location)
                         : respond_error(exchange, 500);
}

static int replace_uri(struct exchange *exchange, const struct rewrite *rule) {
    struct text query = rule->keeps_query ? exchange->query : TEXT_NONE;
    if (rule->query) {
        query =
            join_query(exchange, template_expand(exchange, rule->query, CONTEXT_QUERY), '&', query);
        if (!query.data)
            return 500;
    }
    int status = exchange_rewrite_path(exchange, rule->path);
    exchange->query = query;
    return status;
}

/* How a run of rules ended. */
struct rules_outcome {
    enum step step; /* Anything but STEP_NEXT settles the request. */
    bool changed;
    int then;
};

static struct rules_outcome run_rules(struct exchange *exchange) {
    struct rules_outcome outcome = {STEP_NEXT, false, EDGE_REWRITE_CONTINUE};
    VECTOR_FOR_EACH (const struct rewrite, rule, &exchange->scope->rewrites) {
        enum regex_result result = pattern_match(exchange, rule->pattern, exchange->path);
        if (result == REGEX_NO_MATCH)
            continue;
        if (result == REGEX_MATCH && rule->redirect_status)
            return (struct rules_outcome){.step = redirect(exchange, rule)};
        int status = result == REGEX_MATCH ? replace_uri(exchange, rule) : 500;
        if (status)
            return (struct rules_outcome){.step = respond_error(exchange, status)};
        outcome.changed = true;
        outcome.then = rule->then;
        if (rule->then != EDGE_REWRITE_CONTINUE)
            break;
    }
    return outcome;
}

enum step phase_site_rules(struct exchange *exchange) {
    exchange->scope = &exchange->site->scope;
    struct rules_outcome outcome = run_rules(exchange);
    if (outcome.step == STEP_NEXT && outcome.then == EDGE_REWRITE_CONTINUE &&
        exchange->scope->reply)
        return respond_with_reply(exchange, exchange->scope->reply);
    return outcome.step;
}

enum step phase_location_rules(struct exchange *exchange) {
    if (exchange->scope->match == MATCH_NONE)
        return STEP_NEXT;
    struct rules_outcome outcome = run_rules(exchange);
    if (!outcome.changed)
        return behind_guards(outcome.step);
    exchange->left_location = outcome.then == EDGE_REWRITE_BREAK;
    bool reaches_reply = outcome.then == EDGE_REWRITE_CONTINUE && exchange->scope->reply;
    return exchange->left_location || reaches_reply ? STEP_NEXT : STEP_RELOCATE;
}
