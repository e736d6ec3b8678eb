/*
 * Refusing a location that was added with no parent, and whose path looks as if a guarded prefix
 * covered it. Only nested locations inherit guards, and a host's flat calls don't show the nesting.
 */
#include "pipeline/compile.h"

/* A call that only turns an inherited guard off leaves nothing to get around. */
static bool adds_guard(const struct scope *scope) {
    return (scope_sets_guard(scope->source) && scope->actions[GUARDS].count) ||
           scope->actions[ON_ADMISSION].count > scope->parent->actions[ON_ADMISSION].count;
}

static bool is_guarded(const struct scope *scope) {
    return adds_guard(scope) || (scope->other_methods && adds_guard(scope->other_methods->scope));
}

/* The innermost guarded prefix location, other than `own`, that the path starts with; or NULL. */
static const struct scope *guarded_prefix_of(const struct scope *outer, struct text path,
                                             const struct edge_scope *own) {
    for (struct text start = path; outer->locations;) {
        const struct scope *prefix =
            prefix_tree_find(&outer->locations->paths, start).longest_prefix;
        if (!prefix)
            break;
        const struct scope *inner =
            prefix->source == own ? NULL : guarded_prefix_of(prefix, path, own);
        if (inner || (prefix->source != own && is_guarded(prefix)))
            return inner ? inner : prefix;
        if (!prefix->match_text.length)
            break;
        start = text_head(path, prefix->match_text.length - 1);
    }
    return NULL;
}

/* What the paths that a regex is written for start with, as far as its first characters tell. */
static struct text start_of_regex(struct compiler *compiler, const char *regex) {
    size_t size = strlen(regex);
    struct buffer start = buffer_over(arena_zalloc(compiler->arena, size + 1), size);
    if (!start.data) {
        compile_out_of_memory(compiler);
        return TEXT("/");
    }
    for (const char *at = regex + 1; regex[0] == '^' && *at; at++) {
        bool is_escaped = at[0] == '\\' && at[1] && !ascii_is_alphanumeric(at[1]);
        at += is_escaped;
        bool is_optional = at[1] && strchr("?*{", at[1]);
        if (is_optional || (!is_escaped && strchr("\\.[](){}?*+|$^", *at)))
            break;
        buffer_append_byte(&start, *at);
    }
    return text_starts_with(buffer_text(&start), TEXT("/")) ? buffer_text(&start) : TEXT("/");
}

/* As "\.png$" and "^/(.*)\.png$" do, which say nothing about how a path starts. */
static bool takes_any_start(const char *regex) {
    if (regex[0] == '^') {
        const char *rest = regex + 1 + strspn(regex + 1, "/(");
        return rest[0] == '.' && (rest[1] == '*' || rest[1] == '+');
    }
    for (const char *at = regex; *at; at++)
        if (*at == '^' && at[-1] != '[')
            return false;
    return !strstr(regex, "\\A");
}

/* A guarded prefix inside `outer` that the site's regexes can take requests from, or NULL. */
static const struct scope *any_exposed_prefix(const struct scope *site,
                                              const struct edge_scope *outer) {
    FOR_EACH_CHILD (child, outer) {
        const edge_location_options *options = child->options;
        if (child->kind != SCOPE_LOCATION || !options->prefix ||
            (outer == site->source && options->skip_regexes == EDGE_ON))
            continue;
        const struct scope *found = guarded_prefix_of(site, text_of(options->prefix), NULL);
        if (!found || found->source != child)
            found = any_exposed_prefix(site, child);
        if (found)
            return found;
    }
    return NULL;
}

void check_flat_locations(struct compiler *compiler, const struct scope *site) {
    const struct edge_scope *source = site->source;
    FOR_EACH_CHILD (child, source) {
        const edge_location_options *options = child->options;
        const char *path = options->exact ? options->exact : options->prefix;
        if (options->parent || options->name)
            continue;
        struct text start = path ? text_of(path) : start_of_regex(compiler, options->regex);
        const struct scope *guarded = guarded_prefix_of(site, start, child);
        if (guarded && (path || !guarded->skips_regexes))
            compile_error(compiler, options->origin,
                          "the location \"%s\" would not get the guards of \"%s\"; set `parent` to "
                          "that location to get them, or to edge_default_site() to go without",
                          path ? path : options->regex, guarded->match_text.data);
        else if (!path && takes_any_start(options->regex) &&
                 (guarded = any_exposed_prefix(site, source)))
            compile_error(compiler, options->origin,
                          "the location \"%s\" would take requests past the guards of \"%s\"; set "
                          "`skip_regexes` on the outermost prefix, or `parent` to "
                          "edge_default_site() to allow that",
                          options->regex, guarded->match_text.data);
    }
}
