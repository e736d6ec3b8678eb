/* The headers that a scope adds to responses and sets on proxied requests. */
#include "config/compiler.h"

static bool check_name_and_value(const char *name, const char *value, struct problem *problem) {
    if (!name || !value)
        return problem_set(problem, "a header needs a name and a value");
    if (!field_name_is_valid(text_of(name)))
        return problem_set(problem, "\"%s\" is not a header name: use letters, digits and \"-\"",
                           name);
    if (!field_value_is_valid(text_of(value)))
        return problem_set(problem, "the value of %s has a line break or a control character",
                           name);
    return true;
}

static bool check_header(const void *given, struct problem *problem) {
    const edge_header_options *options = given;
    return check_name_and_value(options->name, options->value, problem);
}

static bool check_proxy_header(const void *given, struct problem *problem) {
    const edge_proxy_header_options *options = given;
    return check_name_and_value(options->name, options->value, problem);
}

#define OPTIONS_TYPE edge_header_options
static const struct option header_options[] = {
    OPTION(name, STRING),
    OPTION(value, STRING),
    OPTION(successful_only, SWITCH),
};
const struct schema header_schema = {
    SCHEMA(edge_header_add, SCOPES_HTTP, header_options),
    .check = check_header,
};
#undef OPTIONS_TYPE

#define OPTIONS_TYPE edge_proxy_header_options
static const struct option proxy_header_options[] = {
    OPTION(name, STRING),
    OPTION(value, STRING),
};
const struct schema proxy_header_schema = {
    SCHEMA(edge_proxy_header_add, SCOPES_HTTP, proxy_header_options),
    .check = check_proxy_header,
};
#undef OPTIONS_TYPE

static void add_rule(struct compiler *compiler, struct header_rules *rules,
                     const edge_header_options *options) {
    struct header_rule rule = {
        .name = text_of(options->name),
        .id = field_identify(text_of(options->name)),
        .value = compile_template(compiler, text_of(options->value), options->origin),
        .successful_only = options->successful_only == EDGE_ON,
    };
    if (rule.value)
        (void)COMPILE_PUSH(compiler, rules, rule);
}

void compile_headers(struct compiler *compiler, const struct edge_scope *source,
                     struct scope *scope) {
    if (call_find(source->first_call, &header_schema))
        scope->response_headers = (struct header_rules){0};
    FOR_EACH_CALL (call, source, &header_schema) {
        const edge_header_options *options = call->options;
        if (field_is_hop_by_hop(field_identify(text_of(options->name))))
            compile_warning(compiler, options->origin,
                            "%s is not added: the connection's own headers are the server's to set",
                            options->name);
        else
            add_rule(compiler, &scope->response_headers, options);
    }

    if (call_find(source->first_call, &proxy_header_schema))
        scope->proxy_headers = (struct header_rules){0};
    FOR_EACH_CALL (call, source, &proxy_header_schema) {
        const edge_proxy_header_options *options = call->options;
        add_rule(
            compiler, &scope->proxy_headers,
            EDGE_HEADER(.origin = options->origin, .name = options->name, .value = options->value));
    }
}
