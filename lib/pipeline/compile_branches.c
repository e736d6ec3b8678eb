/*
 * Compiling conditions and limit_except, whose scopes replace their location's for some requests.
 */
#include "pipeline/compile.h"

static bool check_condition(const void *given, struct problem *problem) {
    const edge_condition_options *options = given;
    if (!options->value)
        return problem_set(problem, "`value` is missing");
    if (!!options->equals + !!options->regex + !!options->file > 1)
        return problem_set(problem, "set at most one of `equals`, `regex` and `file`");
    return options->caseless != EDGE_ON || options->regex ||
           problem_set(problem, "`caseless` goes with `regex`");
}

#define OPTIONS_TYPE edge_condition_options
static const struct option condition_options[] = {
    OPTION(value, STRING),
    OPTION(equals, STRING),
    OPTION(regex, STRING),
    OPTION(reserved, RESERVED),
    OPTION_RANGE(file, NUMBER, EDGE_FILE_ANY, EDGE_FILE_EXECUTABLE),
    OPTION(caseless, SWITCH),
    OPTION(negated, SWITCH),
};
const struct schema condition_schema = {
    SCHEMA(edge_condition_add, SCOPE_SITE | SCOPE_LOCATION, condition_options),
    .check = check_condition,
};
#undef OPTIONS_TYPE

static bool check_other_methods(const void *given, struct problem *problem) {
    const char *const *methods = ((const edge_other_methods_options *)given)->except;
    if (string_list_length(methods) == 0)
        return problem_set(problem, "`except` needs at least one method");
    for (; *methods; methods++)
        if (!field_name_is_valid(text_of(*methods)))
            return problem_set(problem, "\"%s\" is not a method such as GET", *methods);
    return true;
}

#define OPTIONS_TYPE edge_other_methods_options
static const struct option other_methods_options[] = {OPTION(except, LIST),
                                                      OPTION(reserved, RESERVED)};
static const struct schema other_methods_schema = {
    SCHEMA(edge_other_methods, SCOPE_LOCATION, other_methods_options),
    .check = check_other_methods,
};
#undef OPTIONS_TYPE

static struct scope *new_branch(struct compiler *compiler, const struct call *call) {
    struct scope *branch = call->opened ? COMPILE_NEW(compiler, struct scope) : NULL;
    if (branch)
        branch->source = call->opened;
    return branch;
}

bool compile_condition(struct compiler *compiler, const struct call *call,
                       struct predicate *condition) {
    const edge_condition_options *options = call->options;
    const edge_origin *origin = options->origin;
    *condition = (struct predicate){
        .value = compile_template(compiler, text_of(options->value), origin),
        .file = (int)options->file,
        .negated = options->negated == EDGE_ON,
        .branch = new_branch(compiler, call),
    };
    if (options->equals)
        condition->equals = compile_template(compiler, text_of(options->equals), origin);
    if (options->regex)
        condition->pattern =
            compile_pattern(compiler, options->regex, options->caseless == EDGE_ON, origin);
    return condition->branch != NULL;
}

static void compile_branch(struct compiler *compiler, const struct scope *parent,
                           struct scope *branch) {
    branch->match = parent->match;
    branch->match_text = parent->match_text;
    if (!compile_scope(compiler, branch->source, parent, branch))
        return;
    /* A condition's proxy_pass doesn't end the rules, so the request goes on to meet the reply. */
    if (branch->source->kind == SCOPE_BRANCH || !branch->handler)
        branch->reply = parent->reply;
    if (!branch->handler) {
        branch->handler = parent->handler;
        branch->actions[BEFORE_HANDLER] = parent->actions[BEFORE_HANDLER];
    }
    if (branch->source->kind == SCOPE_BRANCH && scope_sets_guard(branch->source))
        compile_error(compiler, branch->origin, "a condition can't change its location's guards");
}

static void compile_other_methods(struct compiler *compiler, const struct call *call,
                                  struct scope *location) {
    const edge_other_methods_options *options = call->options;
    if (location->other_methods) {
        compile_error(compiler, options->origin,
                      "this location has a scope for other methods already");
        return;
    }
    struct other_methods *others = COMPILE_NEW(compiler, struct other_methods);
    struct scope *branch = new_branch(compiler, call);
    if (!others || !branch)
        return;
    compile_branch(compiler, location, branch);
    *others = (struct other_methods){options->except, branch};
    location->other_methods = others;
}

void compile_branches(struct compiler *compiler, struct scope *scope) {
    const struct edge_scope *source = scope->source;
    VECTOR_FOR_EACH (const struct rule, rule, &scope->rules)
        if (rule->kind == RULE_CONDITION)
            compile_branch(compiler, scope, rule->condition.branch);
    FOR_EACH_CALL (call, source, &other_methods_schema)
        compile_other_methods(compiler, call, scope);
}

edge_scope *edge_condition_add(edge_scope *scope, const edge_condition_options *options) {
    enum scope_kind kind = scope && scope->kind == SCOPE_SITE ? SCOPE_SITE_BRANCH : SCOPE_BRANCH;
    return draft_open_scope(scope, kind, &condition_schema, options);
}

edge_scope *edge_other_methods(edge_scope *location, const edge_other_methods_options *options) {
    return draft_open_scope(location, SCOPE_OTHER_METHODS, &other_methods_schema, options);
}
