/* A scope's rules, and the fixed reply that may end them. */
#include "pipeline/compile.h"

static bool check_rewrite(const void *given, struct problem *problem) {
    const edge_rewrite_options *options = given;
    if (!options->regex || !options->replacement || !options->replacement[0])
        return problem_set(problem, "a rewrite needs a regex and a replacement");
    return true;
}

#define OPTIONS_TYPE edge_rewrite_options
static const struct option rewrite_options[] = {
    OPTION(regex, STRING),
    OPTION(replacement, STRING),
    OPTION_RANGE(then, NUMBER, EDGE_REWRITE_CONTINUE, EDGE_REWRITE_PERMANENT),
};
static const struct schema rewrite_schema = {
    SCHEMA(edge_rewrite_add, SCOPES_WITH_RULES, rewrite_options),
    .check = check_rewrite,
};
#undef OPTIONS_TYPE

#define OPTIONS_TYPE edge_return_options
static const struct option return_options[] = {
    OPTION(body, STRING),
    OPTION(redirect, STRING),
    OPTION_RANGE(status, NUMBER, 200, 999),
};
static const struct schema return_schema = {
    SCHEMA(edge_return, SCOPES_WITH_RULES | SCOPE_RELAY, return_options),
};
#undef OPTIONS_TYPE

static bool check_assignment(const void *given, struct problem *problem) {
    const edge_assignment_options *options = given;
    return variable_check_name(options->name, problem) &&
           (options->value || problem_set(problem, "`value` is missing"));
}

#define OPTIONS_TYPE edge_assignment_options
static const struct option assignment_options[] = {OPTION(name, STRING), OPTION(value, STRING)};
static const struct schema assignment_schema = {
    SCHEMA(edge_assignment_add, SCOPES_WITH_RULES | SCOPE_RELAY, assignment_options),
    .check = check_assignment,
};
#undef OPTIONS_TYPE

static const struct schema break_schema = {
    .function = "edge_break_add",
    .size = sizeof(edge_break_options),
    .scopes = SCOPES_WITH_RULES,
};

bool compile_uri(struct compiler *compiler, struct text uri, const edge_origin *origin,
                 const struct template **path, const struct template **query) {
    bool has_query = text_contains(uri, '?');
    *path = compile_template(compiler, text_split(&uri, '?'), origin);
    *query = has_query ? compile_template(compiler, uri, origin) : NULL;
    return *path && (*query || !has_query);
}

static int redirect_status(const edge_rewrite_options *options) {
    struct text target = text_of(options->replacement);
    if (options->then == EDGE_REWRITE_PERMANENT)
        return 301;
    bool redirects =
        options->then == EDGE_REWRITE_REDIRECT || text_starts_with(target, TEXT("http://")) ||
        text_starts_with(target, TEXT("https://")) || text_starts_with(target, TEXT("$scheme"));
    return redirects ? 302 : 0;
}

static bool compile_rewrite(struct compiler *compiler, const edge_rewrite_options *options,
                            struct rewrite *rule) {
    struct text replacement = text_of(options->replacement);
    *rule = (struct rewrite){
        .pattern = compile_pattern(compiler, options->regex, false, options->origin),
        .keeps_query = !text_ends_with(replacement, TEXT("?")),
        .then = (int)options->then,
        .redirect_status = redirect_status(options),
    };
    replacement.length -= !rule->keeps_query;
    if (rule->redirect_status)
        rule->path = compile_template(compiler, replacement, options->origin);
    else if (!compile_uri(compiler, replacement, options->origin, &rule->path, &rule->query))
        return false;
    return rule->pattern && rule->path;
}

static const struct reply *compile_reply(struct compiler *compiler,
                                         const edge_return_options *options) {
    struct reply *reply = COMPILE_NEW(compiler, struct reply);
    if (!reply)
        return NULL;
    reply->status = options->status ? (int)options->status : options->redirect ? 302 : 200;
    reply->origin = options->origin;
    if (options->body)
        reply->body = compile_template(compiler, text_of(options->body), options->origin);
    if (options->redirect)
        reply->redirect = compile_template(compiler, text_of(options->redirect), options->origin);
    if (!field_value_is_valid(text_of(options->redirect)))
        compile_error(compiler, options->origin, "a redirect can't hold control characters");
    return reply;
}

static bool compile_assignment(struct compiler *compiler, const edge_assignment_options *options,
                               struct assignment *assignment) {
    struct text name = text_of(options->name);
    assignment->value = compile_template(compiler, text_of(options->value), options->origin);
    if (!compiler->for_relays && text_equal_caseless(name, TEXT("args")))
        return assignment->value != NULL;
    struct slot *slot = define_slot(compiler, name, options->origin);
    if (slot)
        slot->is_assigned = true;
    assignment->slot = slot;
    return assignment->value && slot;
}

/* False for a call that makes no rule. */
static bool compile_rule(struct compiler *compiler, const struct call *call, struct rule *rule) {
    *rule = (struct rule){.kind = RULE_BREAK, .origin = options_origin(call->options)};
    if (call->schema == &rewrite_schema) {
        rule->kind = RULE_REWRITE;
        return compile_rewrite(compiler, call->options, &rule->rewrite);
    }
    if (call->schema == &assignment_schema) {
        rule->kind = RULE_ASSIGNMENT;
        return compile_assignment(compiler, call->options, &rule->assignment);
    }
    if (call->schema == &condition_schema) {
        rule->kind = RULE_CONDITION;
        return compile_condition(compiler, call, &rule->condition);
    }
    if (call->schema == &return_schema) {
        rule->kind = RULE_REPLY;
        rule->reply = compile_reply(compiler, call->options);
        return rule->reply != NULL;
    }
    return call->schema == &break_schema;
}

void compile_rules(struct compiler *compiler, struct scope *scope) {
    const struct edge_scope *source = scope->source;
    bool is_branch = source->kind & (SCOPE_SITE_BRANCH | SCOPE_BRANCH);
    uint32_t reachable = 0;
    for (const struct call *call = source->first_call; call; call = call->next) {
        struct rule rule;
        if (!compile_rule(compiler, call, &rule))
            continue;
        if (rule.kind == RULE_REPLY && !is_branch)
            scope->reply = scope->reply ? scope->reply : rule.reply;
        else if (COMPILE_PUSH(compiler, &scope->rules, rule) && !scope->reply)
            reachable++;
    }
    /* What follows the first reply is compiled only to be checked. */
    scope->reachable_rules = reachable;
}

SCOPE_CALL(edge_rewrite_add, edge_rewrite_options, rewrite_schema)
SCOPE_CALL(edge_return, edge_return_options, return_schema)
SCOPE_CALL(edge_assignment_add, edge_assignment_options, assignment_schema)
SCOPE_CALL(edge_break_add, edge_break_options, break_schema)
