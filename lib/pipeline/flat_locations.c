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
static struct text start_of_regex(const char *regex) {
    if (regex[0] != '^' || regex[1] != '/')
        return TEXT("/");
    size_t length = strcspn(regex + 1, "\\.[](){}?*+|$^");
    bool is_optional = regex[1 + length] && strchr("?*{", regex[1 + length]);
    return (struct text){regex + 1, MAX(length - is_optional, 1)};
}

void check_flat_locations(struct compiler *compiler, const struct scope *site) {
    const struct edge_scope *source = site->source;
    FOR_EACH_CHILD (child, source) {
        const edge_location_options *options = child->options;
        const char *path = options->exact ? options->exact : options->prefix;
        if (options->parent || options->name)
            continue;
        const struct scope *guarded =
            guarded_prefix_of(site, path ? text_of(path) : start_of_regex(options->regex), child);
        if (guarded && (path || !guarded->skips_regexes))
            compile_error(compiler, options->origin,
                          "the location \"%s\" would not get the guards of \"%s\"; set `parent` to "
                          "that location to get them, or to edge_default_site() to go without",
                          path ? path : options->regex, guarded->match_text.data);
    }
}
