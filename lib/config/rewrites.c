/* Rewrite rules, and the fixed reply that may end them. */
#include "config/compiler.h"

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
const struct schema rewrite_schema = {
    SCHEMA(edge_rewrite_add, SCOPE_SITE | SCOPE_LOCATION, rewrite_options),
    .check = check_rewrite,
};
#undef OPTIONS_TYPE

#define OPTIONS_TYPE edge_return_options
static const struct option return_options[] = {
    OPTION(body, STRING),
    OPTION(redirect, STRING),
    OPTION_RANGE(status, NUMBER, 200, 999),
};
const struct schema return_schema = {
    SCHEMA(edge_return, SCOPE_SITE | SCOPE_LOCATION, return_options),
};
#undef OPTIONS_TYPE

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
    if (options->body)
        reply->body = compile_template(compiler, text_of(options->body), options->origin);
    if (options->redirect)
        reply->redirect = compile_template(compiler, text_of(options->redirect), options->origin);
    if (!field_value_is_valid(text_of(options->redirect)))
        compile_error(compiler, options->origin, "a redirect can't hold control characters");
    return reply;
}

void compile_rewrites(struct compiler *compiler, const struct edge_scope *source,
                      struct scope *scope) {
    /* What follows the first reply can't be reached, and is compiled only to be checked. */
    for (const struct call *call = source->first_call; call; call = call->next) {
        struct rewrite rule;
        if (call->schema == &return_schema) {
            const struct reply *reply = compile_reply(compiler, call->options);
            scope->reply = scope->reply ? scope->reply : reply;
        } else if (call->schema == &rewrite_schema &&
                   compile_rewrite(compiler, call->options, &rule) && !scope->reply) {
            (void)COMPILE_PUSH(compiler, &scope->rewrites, rule);
        }
    }
}
