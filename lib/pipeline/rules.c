/* Running a scope's rules. */
#include "pipeline/phases.h"

#include "exchange/file_lookup.h"
#include "exchange/path.h"
#include "exchange/respond.h"
#include "exchange/variables.h"
#include "pipeline/internal_redirect.h"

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

/* How far a scope's rules have got. */
struct rules_run {
    const struct scope *owner;
    uint32_t next;
    bool changed;        /* A rule has changed the path. */
    int then;            /* Anything but EDGE_REWRITE_CONTINUE ends the run. */
    bool is_conditional; /* A rule inside a condition settled the request. */
};

static enum step run_rewrite(struct exchange *exchange, const struct rule *rule,
                             struct rules_run *run) {
    const struct rewrite *rewrite = &rule->rewrite;
    enum regex_result result = pattern_match(exchange, rewrite->pattern, exchange->path);
    bool is_logged = exchange_settings(exchange)->routing->log_rewrites == EDGE_ON;
    if (is_logged)
        exchange_log(exchange, EDGE_LOG_INFO, "the rewrite at %s:%lld %s \"%.*s\"",
                     rule->origin && rule->origin->file ? rule->origin->file : "",
                     rule->origin ? (long long)rule->origin->line : 0,
                     result == REGEX_MATCH ? "matches" : "does not match",
                     TEXT_ARGUMENTS(exchange->path.text));
    if (result == REGEX_NO_MATCH) {
        exchange->group_count = 0;
        return STEP_NEXT;
    }
    if (result == REGEX_MATCH && rewrite->redirect_status) {
        EXPLAIN(exchange, EDGE_STEP_RULE, rule->origin, "rewrite to a redirect");
        return redirect(exchange, rewrite);
    }
    int status = result == REGEX_MATCH ? replace_uri(exchange, rewrite) : 500;
    if (status)
        return respond_error(exchange, status);
    EXPLAIN(exchange, EDGE_STEP_RULE, rule->origin, "rewrite to %.*s%s%.*s",
            TEXT_ARGUMENTS(exchange->path.text), exchange->query.length ? "?" : "",
            TEXT_ARGUMENTS(exchange->query));
    if (is_logged)
        exchange_log(exchange, EDGE_LOG_INFO, "rewritten to \"%.*s\", with the query \"%.*s\"",
                     TEXT_ARGUMENTS(exchange->path.text), TEXT_ARGUMENTS(exchange->query));
    run->changed = true;
    run->then = rewrite->then;
    return STEP_NEXT;
}

static bool assign(struct exchange *exchange, const struct rule *rule) {
    const struct assignment *assignment = &rule->assignment;
    if (assignment->slot) {
        struct value value = template_evaluate(exchange, assignment->value);
        EXPLAIN(exchange, EDGE_STEP_RULE, rule->origin, "set $%s to \"%.*s\"",
                assignment->slot->name.data, TEXT_ARGUMENTS(value.text));
        return value.text.data && variable_set(exchange, assignment->slot, value);
    }
    exchange->query = template_expand(exchange, assignment->value, CONTEXT_QUERY);
    exchange->target_is_current = false;
    EXPLAIN(exchange, EDGE_STEP_RULE, rule->origin, "set the query to \"%.*s\"",
            TEXT_ARGUMENTS(exchange->query));
    return exchange->query.data != NULL;
}

static enum step run_rule(struct exchange *exchange, const struct rule *rule,
                          struct rules_run *run);

static enum step run_condition(struct exchange *exchange, const struct rule *rule,
                               struct rules_run *run) {
    bool holds;
    lookup_result result = condition_test(exchange, &rule->condition, &holds);
    if (result)
        return lookup_step(exchange, result);
    EXPLAIN(exchange, EDGE_STEP_RULE, rule->origin, "the condition on %.*s %s",
            TEXT_ARGUMENTS(rule->condition.value->source), holds ? "holds" : "doesn't hold");
    if (!holds)
        return STEP_NEXT;
    const struct scope *branch = rule->condition.branch;
    if (branch->match != MATCH_NONE)
        exchange->scope = branch;
    enum step step = STEP_NEXT;
    for (size_t i = 0; i < branch->rules.count && step == STEP_NEXT && !run->then; i++)
        step = run_rule(exchange, &branch->rules.items[i], run);
    run->is_conditional = step != STEP_NEXT;
    return step;
}

/* Anything but STEP_NEXT and STEP_WAIT settles the request. */
static enum step run_rule(struct exchange *exchange, const struct rule *rule,
                          struct rules_run *run) {
    switch (rule->kind) {
    case RULE_REWRITE:
        return run_rewrite(exchange, rule, run);
    case RULE_ASSIGNMENT:
        return assign(exchange, rule) ? STEP_NEXT : respond_error(exchange, 500);
    case RULE_CONDITION:
        return run_condition(exchange, rule, run);
    case RULE_REPLY:
        return respond_with_reply(exchange, rule->reply);
    case RULE_BREAK:
        EXPLAIN(exchange, EDGE_STEP_RULE, rule->origin, "break");
        run->then = EDGE_REWRITE_BREAK;
    }
    return STEP_NEXT;
}

/* Rules change the request, so they can't start again after a wait as other phases do. */
static enum step suspend(struct exchange *exchange, const struct rules_run *run) {
    struct rules_run *waiting = ARENA_NEW(&exchange->arena, struct rules_run);
    if (!waiting)
        return respond_error(exchange, 503);
    *waiting = *run;
    exchange->action_state = waiting;
    return STEP_WAIT;
}

static enum step run_rules(struct exchange *exchange, struct rules_run *run) {
    struct rules_run *waiting = exchange->action_state;
    *run = waiting ? *waiting : (struct rules_run){.owner = exchange->scope};
    exchange->action_state = NULL;
    for (; run->next < run->owner->reachable_rules && !run->then; run->next++) {
        enum step step = run_rule(exchange, &run->owner->rules.items[run->next], run);
        if (step != STEP_NEXT)
            return step == STEP_WAIT ? suspend(exchange, run) : step;
    }
    return STEP_NEXT;
}

enum step phase_site_rules(struct exchange *exchange) {
    exchange->scope = &exchange->site->scope;
    struct rules_run run;
    enum step step = run_rules(exchange, &run);
    if (step == STEP_NEXT && !run.then && exchange->scope->reply)
        return respond_with_reply(exchange, exchange->scope->reply);
    return step;
}

static bool has_method(const struct exchange *exchange, const char *const *methods) {
    struct text method = exchange_method(exchange);
    bool is_head = exchange->request.method == METHOD_HEAD;
    for (; *methods; methods++)
        if (text_equal(text_of(*methods), method) || (is_head && strcmp(*methods, "GET") == 0))
            return true;
    return false;
}

static enum step leave_location_rules(struct exchange *exchange, const struct rules_run *run) {
    const struct reply *reply = run->then ? NULL : exchange->scope->reply;
    if (reply && redirect_is_at_error_page(exchange))
        return respond_with_reply(exchange, reply);
    exchange->skips_reply = !reply;
    exchange->left_location = run->changed && run->then == EDGE_REWRITE_BREAK;
    return run->changed && !exchange->left_location && !reply ? STEP_RELOCATE : STEP_NEXT;
}

enum step phase_location_rules(struct exchange *exchange) {
    if (exchange->scope->match == MATCH_NONE)
        return STEP_NEXT;
    const struct other_methods *others = exchange->scope->other_methods;
    if (others && !has_method(exchange, others->except)) {
        exchange->scope = others->scope;
        EXPLAIN(exchange, EDGE_STEP_RULE, others->scope->origin, "%.*s is one of the other methods",
                TEXT_ARGUMENTS(exchange->request.method_name));
    }
    struct rules_run run;
    enum step step = run_rules(exchange, &run);
    if (step == STEP_NEXT)
        return leave_location_rules(exchange, &run);
    return run.is_conditional || redirect_is_at_error_page(exchange) ? step : behind_guards(step);
}
