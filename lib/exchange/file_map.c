/* From a request's path to a path in the file system, under the scope's root or alias. */
#include "exchange/file_lookup.h"

#include "exchange/variables.h"
#include "io/path.h"

struct text exchange_document_root(struct exchange *exchange) {
    struct text root =
        template_expand(exchange, exchange->scope->files->root->directory, CONTEXT_PLAIN);
    struct text base = exchange->session.lease->snapshot->base_directory;
    if (!root.data || !base.length || path_is_absolute(root) ||
        exchange->scope->files->root->is_in_memory)
        return root;
    return arena_join(&exchange->arena, base, root);
}

/* Whether the variables in a root or an alias have led it somewhere else. */
static bool root_strays(const struct template *template, struct text directory, struct text base) {
    if (template_literal(template).data)
        return false;
    struct text own =
        text_starts_with(directory, base) ? text_skip(directory, base.length) : directory;
    struct text fixed = template_folder(template);
    own = path_is_absolute(fixed) ? directory : own;
    return path_strays(own, fixed.length);
}

/* A whole path may come from a map or a rule of the configuration's, but not from the client. */
static bool may_be_absolute(const struct template *template) {
    const struct template_part *first = template->parts.items;
    return first && (first->kind == PART_LITERAL ||
                     (first->slot && (first->slot->map || first->slot->is_assigned)));
}

struct text exchange_expand_file_name(struct exchange *exchange, const struct template *template) {
    struct text name = template_expand(exchange, template, CONTEXT_PLAIN);
    bool is_absolute = path_is_absolute(name);
    if (!name.length || name.length > LONGEST_FILE_PATH ||
        path_strays(name, template_folder(template).length) ||
        (is_absolute && !may_be_absolute(template)))
        return TEXT_NONE;
    struct text base = exchange->session.lease->snapshot->base_directory;
    return arena_join(&exchange->arena, is_absolute ? TEXT("") : base, name);
}

lookup_result file_map(struct exchange *exchange, struct text path, struct text *mapped) {
    const struct document_root *root = exchange->scope->files->root;
    if (!root)
        return 404;
    struct text directory = exchange_document_root(exchange);
    if (!directory.data)
        return 500;
    struct text prefix = root->alias_prefix;
    struct text tail = text_starts_with(path, prefix) ? text_skip(path, prefix.length) : path;
    if (root_strays(root->directory, directory, exchange->session.lease->snapshot->base_directory))
        return 404;

    /* With no slash between them, the tail would name a sibling of the directory. */
    if (tail.length && tail.data[0] != '/' && !text_ends_with(directory, TEXT("/"))) {
        if (prefix.length && !text_ends_with(prefix, TEXT("/")))
            return 404;
        directory = arena_join(&exchange->arena, directory, TEXT("/"));
    }
    struct text whole = directory.data ? arena_join(&exchange->arena, directory, tail) : TEXT_NONE;
    if (path_strays(whole, directory.length))
        return 404;
    *mapped = whole;
    return whole.data ? 0 : 500;
}

size_t file_configured_length(const struct exchange *exchange, struct text mapped) {
    const struct document_root *root = exchange->scope->files->root;
    struct text base = exchange->session.lease->snapshot->base_directory;
    struct text fixed = root ? template_literal(root->directory) : TEXT("");
    fixed = fixed.data ? fixed : template_folder(root->directory);
    if (path_is_absolute(fixed) && text_starts_with(mapped, fixed))
        return fixed.length;
    if (!text_starts_with(mapped, base))
        return 0;
    return base.length +
           (text_starts_with(text_skip(mapped, base.length), fixed) ? fixed.length : 0);
}
