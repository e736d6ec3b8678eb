/* Static files: which file a path means, directories and their index files. */
#include "modules/static/static.h"

#include "exchange/path.h"
#include "exchange/respond.h"
#include "exchange/variables.h"
#include "http/dotfiles.h"
#include "io/path.h"

static int failure_of(const struct exchange *exchange, const struct open_file *file,
                      struct text mapped) {
    int status = open_file_failure_status(file);
    if (status == 404 && exchange_settings(exchange)->files->log_missing == EDGE_ON)
        exchange_log(exchange, EDGE_LOG_ERROR, "\"%.*s\" is not found", TEXT_ARGUMENTS(mapped));
    return status;
}

/* A result of 404 means that the next index name should be tried. */
static lookup_result try_index(struct exchange *exchange, struct text directory,
                               const struct template *template) {
    if (text_starts_with(template->source, TEXT("/")))
        return exchange_rewrite_path(exchange, template);
    struct text name = template_expand(exchange, template, CONTEXT_PLAIN);
    if (name.data && (uri_has_parent_segment(name) || text_contains(name, '\0')))
        return 404;
    if (!text_ends_with(directory, TEXT("/")))
        directory = arena_join(&exchange->arena, directory, TEXT("/"));
    struct text mapped =
        name.data && directory.data ? arena_join(&exchange->arena, directory, name) : TEXT_NONE;
    struct representation chosen;
    lookup_result result = mapped.data ? file_choose(exchange, mapped, &chosen) : 500;
    if (result)
        return result;
    return chosen.file->error ? open_file_failure_status(chosen.file)
                              : exchange_append_to_path(exchange, name);
}

/* The index file's own URI is routed afresh, so that the rules for it apply. */
static enum step serve_directory(struct exchange *exchange, struct text mapped,
                                 const struct directory_handler *handler) {
    const struct templates *names = &static_settings_of(exchange)->index;
    for (size_t i = 0; i < names->count; i++) {
        lookup_result result = try_index(exchange, mapped, names->items[i]);
        if (result != 404)
            return result ? lookup_step(exchange, result) : STEP_RESTART;
    }
    struct open_file *directory;
    lookup_result result = file_look_up(exchange, mapped, &directory);
    if (result || !open_file_is_directory(directory))
        return lookup_step(exchange, result ? result : failure_of(exchange, directory, mapped));
    if (handler)
        return handler->run(exchange, mapped, directory);
    exchange_log(exchange, EDGE_LOG_ERROR, "\"%.*s\" has no index file, and autoindex is off",
                 TEXT_ARGUMENTS(mapped));
    return lookup_step(exchange, 403);
}

static enum step refuse_secret(struct exchange *exchange, struct text mapped) {
    exchange_log(exchange, EDGE_LOG_ERROR,
                 "\"%.*s\" holds this server's keys or passwords, so it is not served",
                 TEXT_ARGUMENTS(mapped));
    EXPLAIN(exchange, EDGE_STEP_HANDLER, NULL, "%.*s holds keys or passwords",
            TEXT_ARGUMENTS(mapped));
    return respond_with_page(exchange, 404);
}

/*
 * An ACME storage is known by the two files that are written before any key. That also finds one
 * behind a link, and one that an earlier configuration or another server has left.
 */
static lookup_result find_acme_storage(struct exchange *exchange, struct text mapped, bool *found) {
    static const struct text markers[] = {TEXT_INIT("format"), TEXT_INIT("lock")};
    struct text name = path_name(mapped);
    *found = text_ends_with(name, TEXT(".pem")) || text_ends_with(name, TEXT(".order")) ||
             text_equal(name, TEXT("account.key")) || text_equal(name, TEXT("unfinished"));
    for (size_t i = 0; *found && i < COUNT_OF(markers); i++) {
        struct text path = arena_join(&exchange->arena, path_folder(mapped), markers[i]);
        struct open_file *marker;
        lookup_result result = path.data ? file_look_up(exchange, path, &marker) : 500;
        if (result)
            return result;
        if (!open_file_error_is_lasting(marker))
            return open_file_failure_status(marker);
        *found = open_file_is_regular(marker);
    }
    return 0;
}

static enum step serve_file(struct exchange *exchange, struct text mapped) {
    struct representation chosen;
    lookup_result result = file_choose(exchange, mapped, &chosen);
    if (result)
        return lookup_step(exchange, result);
    if (open_file_is_directory(chosen.file))
        return respond_add_slash(exchange);
    if (chosen.file->error)
        return respond_with_page(exchange, failure_of(exchange, chosen.file, mapped));
    bool is_in_storage;
    result = find_acme_storage(exchange, mapped, &is_in_storage);
    if (result)
        return lookup_step(exchange, result);
    if (is_in_storage ||
        snapshot_file_is_secret(exchange->session.lease->snapshot, &chosen.file->status, mapped))
        return refuse_secret(exchange, mapped);
    if (exchange->request.method == METHOD_POST)
        return respond_only_to_reads(exchange);
    return respond_with_file(exchange, &chosen, mapped);
}

lookup_result static_map_request(struct exchange *exchange, struct text *mapped) {
    const struct document_root *root = exchange->scope->files->root;
    *mapped = exchange->found_path;
    if (mapped->data)
        return 0;
    if (!root->replaces_path && !text_starts_with(exchange->path.text, root->alias_prefix)) {
        exchange_log(exchange, EDGE_LOG_ERROR,
                     "a rewrite has left the prefix that an alias replaces");
        return 500;
    }
    return file_map(exchange, root->replaces_path ? TEXT("") : exchange->path.text, mapped);
}

static bool has_segment(struct text path, struct text name) {
    while (path.length)
        if (text_equal(text_split(&path, '/'), name))
            return true;
    return false;
}

/* The variables in a root or an alias may hold the client's text, unlike what it spells out. */
static struct text find_in_variables(const struct exchange *exchange, struct text mapped,
                                     enum dotfiles kind) {
    struct text spelled = exchange->scope->files->root->directory->source;
    struct text rest = text_skip(mapped, file_configured_length(exchange, mapped));
    while (rest.length) {
        struct text name = dotfiles_find(text_split(&rest, '/'), kind);
        if (name.data && !has_segment(spelled, name))
            return name;
    }
    return TEXT_NONE;
}

/* An alias can start a name in the middle of a segment, as the prefix "/a" does in "/a.env". */
static struct text find_hidden_name(const struct exchange *exchange, struct text mapped) {
    int64_t setting = exchange_settings(exchange)->files->hide_dotfiles;
    if (setting == EDGE_OFF)
        return TEXT_NONE;
    enum dotfiles kind = setting == EDGE_HIDE_ALL ? DOTFILES_ALL : DOTFILES_SECRET;
    const struct document_root *root = exchange->scope->files->root;
    struct text path = exchange->path.text, name = dotfiles_find(path, kind);
    if (!name.data && root->alias_prefix.length && text_starts_with(path, root->alias_prefix))
        name = dotfiles_find(text_skip(path, root->alias_prefix.length), kind);
    if (name.data || (!root->replaces_path && template_literal(root->directory).data))
        return name;
    return find_in_variables(exchange, mapped, kind);
}

static enum step refuse_hidden(struct exchange *exchange, struct text name) {
    exchange_log(exchange, EDGE_LOG_ERROR, "the name \"%.*s\" is hidden by hide_dotfiles",
                 TEXT_ARGUMENTS(name));
    EXPLAIN(exchange, EDGE_STEP_HANDLER, NULL, "hide_dotfiles hides %.*s", TEXT_ARGUMENTS(name));
    return respond_with_page(exchange, 404);
}

enum step static_serve(struct exchange *exchange, const void *data) {
    /* A POST goes as far as the file, since a directory's index may be an application's. */
    if (exchange->request.method == METHOD_OTHER)
        return respond_only_to_reads(exchange);
    struct text mapped;
    lookup_result result = static_map_request(exchange, &mapped);
    if (result)
        return lookup_step(exchange, result);
    struct text hidden = find_hidden_name(exchange, mapped);
    if (hidden.data)
        return refuse_hidden(exchange, hidden);
    return text_ends_with(exchange->path.text, TEXT("/")) ? serve_directory(exchange, mapped, data)
                                                          : serve_file(exchange, mapped);
}

static const edge_origin *origin_of_root(const struct scope *scope) {
    for (const struct edge_scope *source = scope->source; source; source = source->parent)
        FOR_EACH_CALL (call, source, &files_schema) {
            const edge_files_options *files = call->options;
            if (files->root || files->alias)
                return files->origin;
        }
    return NULL;
}

enum step static_explain(struct exchange *exchange, const void *data) {
    enum step step = static_serve(exchange, data);
    if (step == STEP_WAIT || step == STEP_EXPLAINED)
        return step;
    const edge_origin *origin = origin_of_root(exchange->scope);
    const struct open_file *file = exchange->served.file;
    if (step == STEP_RESTART)
        EXPLAIN(exchange, EDGE_STEP_HANDLER, origin, "the index file %.*s",
                TEXT_ARGUMENTS(exchange->path.text));
    else if (file && file->name.path[0])
        EXPLAIN(exchange, EDGE_STEP_HANDLER, origin, "the file %s", file->name.path);
    else
        EXPLAIN(exchange, EDGE_STEP_HANDLER, origin, "static files");
    return step;
}
