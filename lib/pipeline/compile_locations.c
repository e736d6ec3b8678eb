/* Locations: what they match, where they may stand, and the tables that find them. */
#include "pipeline/compile.h"

static bool check_location(const void *given, struct problem *problem) {
    const edge_location_options *options = given;
    if (!!options->exact + !!options->prefix + !!options->regex + !!options->name != 1)
        return problem_set(problem, "set exactly one of `exact`, `prefix`, `regex` and `name`");
    if (options->caseless == EDGE_ON && !options->regex)
        return problem_set(problem, "`caseless` goes with `regex`");
    if (options->skip_regexes == EDGE_ON && !options->prefix)
        return problem_set(problem, "`skip_regexes` goes with `prefix`");
    if (options->proxy_pass && (options->status || options->body || options->redirect))
        return problem_set(problem, "a location can have `proxy_pass` or a fixed reply, not both");
    return true;
}

#define OPTIONS_TYPE edge_location_options
static const struct option location_options[] = {
    OPTION(parent, POINTER),  OPTION(exact, STRING),
    OPTION(prefix, STRING),   OPTION(regex, STRING),
    OPTION(name, STRING),     OPTION(root, STRING),
    OPTION(alias, STRING),    OPTION(proxy_pass, STRING),
    OPTION(body, STRING),     OPTION(redirect, STRING),
    OPTION(caseless, SWITCH), OPTION(skip_regexes, SWITCH),
    OPTION(handler, POINTER), OPTION(handler_user, POINTER),
    OPTION(internal, SWITCH), OPTION_RANGE(status, NUMBER, 200, 999),
};
const struct schema location_schema = {
    SCHEMA(edge_location_add, SCOPE_SITE | SCOPE_LOCATION, location_options),
    .check = check_location,
};
#undef OPTIONS_TYPE

static struct text without_at_sign(struct text name) {
    return text_skip(name, text_starts_with(name, TEXT("@")));
}

const struct scope *find_named_location(struct compiler *compiler, struct text name) {
    return site_find_named(compiler->site, name);
}

static void declare_named_location(struct compiler *compiler,
                                   const edge_location_options *options) {
    struct site *site = compiler->site;
    struct text name = without_at_sign(text_of(options->name));
    if (find_named_location(compiler, text_of(options->name))) {
        compile_error(compiler, options->origin, "there is a location \"@%s\" already", name.data);
        return;
    }
    if (!site->named_locations) {
        site->named_locations = COMPILE_NEW(compiler, struct table);
        if (!site->named_locations || !compile_table(compiler, site->named_locations))
            return;
    }
    struct scope *scope = COMPILE_NEW(compiler, struct scope);
    if (scope)
        compile_put(compiler, site->named_locations, name, scope);
}

void declare_named_locations(struct compiler *compiler, const struct edge_scope *source) {
    FOR_EACH_CHILD (child, source)
        if (((const edge_location_options *)child->options)->name)
            declare_named_location(compiler, child->options);
}

static void describe_match(struct scope *scope, const edge_location_options *options) {
    scope->match = options->exact    ? MATCH_EXACT
                   : options->prefix ? MATCH_PREFIX
                   : options->regex  ? MATCH_REGEX
                                     : MATCH_NAME;
    const char *const texts[] = {[MATCH_EXACT] = options->exact,
                                 [MATCH_PREFIX] = options->prefix,
                                 [MATCH_REGEX] = options->regex,
                                 [MATCH_NAME] = options->name};
    scope->match_text = text_of(texts[scope->match]);
    scope->skips_regexes = options->skip_regexes == EDGE_ON;
    scope->internal = options->internal == EDGE_ON;
}

static bool check_nesting(struct compiler *compiler, const struct scope *parent,
                          const struct scope *scope, const edge_origin *origin) {
    if (parent->match == MATCH_NONE)
        return true;
    if (scope->match == MATCH_NAME)
        return compile_error(compiler, origin, "a named location belongs directly in its site");
    if (parent->match == MATCH_EXACT || parent->match == MATCH_NAME)
        return compile_error(compiler, origin, "an exact or named location can't hold others");
    if (scope->match == MATCH_REGEX)
        return true;
    if (parent->match == MATCH_REGEX)
        return compile_error(compiler, origin, "a regex location can hold only regex locations");
    return text_starts_with(scope->match_text, parent->match_text) ||
           compile_error(compiler, origin,
                         "the location \"%s\" must start with its parent's \"%s\"",
                         scope->match_text.data, parent->match_text.data);
}

static struct prefix_node *node_for(struct compiler *compiler, struct locations *locations,
                                    struct text path) {
    struct prefix_node *node = prefix_tree_add(&locations->paths, path, compiler->arena);
    if (!node)
        compile_out_of_memory(compiler);
    return node;
}

static void index_by_path(struct compiler *compiler, struct locations *locations,
                          const struct scope *scope) {
    struct text path = scope->match_text;
    struct prefix_node *node = node_for(compiler, locations, path);
    if (!node)
        return;
    const struct scope **place = scope->match == MATCH_EXACT ? &node->exact : &node->prefix;
    if (*place)
        compile_error(compiler, scope->origin, "there is a location \"%s\" already", path.data);
    *place = scope;

    bool proxies = scope_is_gateway(node->exact) || scope_is_gateway(node->prefix);
    if (proxies && path.length > 1 && text_ends_with(path, TEXT("/"))) {
        const struct scope *target = node->exact ? node->exact : node->prefix;
        node = node_for(compiler, locations, text_head(path, path.length - 1));
        if (node)
            node->with_slash = target;
    }
}

static void index_by_regex(struct compiler *compiler, struct locations *locations,
                           struct scope *scope, const edge_location_options *options) {
    scope->pattern =
        compile_pattern(compiler, options->regex, options->caseless == EDGE_ON, options->origin);
    if (scope->pattern)
        (void)COMPILE_PUSH(compiler, &locations->regexes,
                           (struct regex_location){scope->pattern->regex, scope});
}

static void compile_location(struct compiler *compiler, const struct edge_scope *source,
                             struct scope *parent) {
    const edge_location_options *options = source->options;
    struct scope *scope =
        options->name && parent->match == MATCH_NONE
            ? (struct scope *)find_named_location(compiler, text_of(options->name))
            : COMPILE_NEW(compiler, struct scope);
    if (!scope)
        return;
    describe_match(scope, options);
    if (!check_nesting(compiler, parent, scope, options->origin) ||
        !compile_scope(compiler, source, parent, scope))
        return;
    if (scope->match == MATCH_REGEX)
        index_by_regex(compiler, parent->locations, scope, options);
    else if (scope->match != MATCH_NAME)
        index_by_path(compiler, parent->locations, scope);
}

void compile_locations(struct compiler *compiler, struct scope *scope) {
    const struct edge_scope *source = scope->source;
    if (source->kind == SCOPE_SERVER || !source->first_child)
        return;
    scope->locations = COMPILE_NEW(compiler, struct locations);
    if (!scope->locations)
        return;
    FOR_EACH_CHILD (child, source)
        compile_location(compiler, child, scope);
    warn_of_locations(compiler, scope);
    if (source == source->draft->default_site)
        check_flat_locations(compiler, scope);
}
