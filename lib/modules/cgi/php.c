/*
 * A whole PHP site. It stands in front of static files in its scope and those inside, so a nested
 * location that only adds a guard or a header neither stops scripts nor shows their source.
 */
#include "modules/cgi/cgi.h"

#include "exchange/file_lookup.h"
#include "exchange/path.h"
#include "exchange/respond.h"
#include "exchange/variables.h"
#include "http/dotfiles.h"
#include "modules/static/exported.h"

#define EXTENSION TEXT(".php")
#define INDEX TEXT("index.php")

/* What a request remembers while its script's own path is routed. */
struct split_path {
    struct text script;
    struct text path_info;
};

struct text php_path_info(const struct exchange *exchange) {
    const struct split_path *split = exchange_state(exchange, MODULE_CGI);
    struct text path = exchange->path.text;
    bool is_current =
        split && split->script.data == path.data && split->script.length == path.length;
    return is_current ? split->path_info : TEXT_NONE;
}

/* Editors and people mark a copy as in "#a.php#", "a.php.save.1" and "a.php_bak-2024-05-01". */
static struct text without_copy_marks(struct text path) {
    static const char *const words[] = {"bak",  "backup", "copy", "dist", "old",
                                        "orig", "rej",    "save", "swp",  "tmp"};
    for (size_t before = 0; before != path.length;) {
        before = path.length;
        while (path.length && text_contains(TEXT("#~._- 0123456789"), path.data[path.length - 1]))
            path.length--;
        for (size_t i = 0; i < COUNT_OF(words); i++)
            if (text_ends_with_caseless(path, text_of(words[i])))
                path.length -= strlen(words[i]);
    }
    return path;
}

/* PHP that isn't run, or a copy of it. The digit of ".php7" goes with the marks. */
static bool is_source(struct text path) {
    static const char *const endings[] = {".php", ".phps", ".phtml", ".phar", ".inc"};
    struct text original = without_copy_marks(path);
    for (size_t i = 0; i < COUNT_OF(endings); i++)
        if (text_ends_with_caseless(original, text_of(endings[i])))
            return true;
    return false;
}

static enum step respond_missing(struct exchange *exchange, struct text mapped,
                                 const char *reason) {
    if (exchange_settings(exchange)->files->log_missing == EDGE_ON)
        exchange_log(exchange, EDGE_LOG_ERROR, "\"%.*s\" %s", TEXT_ARGUMENTS(mapped), reason);
    return respond_error(exchange, 404);
}

enum kind {
    KIND_ABSENT,
    KIND_FILE,
    KIND_DIRECTORY
};

/* PHP may be able to read a script that this process can't. */
static lookup_result inspect(struct exchange *exchange, struct text mapped, enum kind *kind) {
    struct open_file *file;
    lookup_result result = file_look_up(exchange, mapped, &file);
    *kind = KIND_ABSENT;
    if (result)
        return result == 404 ? 0 : result;
    if (open_file_is_directory(file))
        *kind = KIND_DIRECTORY;
    else if (open_file_is_regular(file) || (file->error == -EACCES && file->status.is_unreadable))
        *kind = KIND_FILE;
    else if (open_file_failure_status(file) != 404)
        return open_file_failure_status(file);
    return 0;
}

/* The file for the first `length` bytes of the path. */
static lookup_result map_path(struct exchange *exchange, size_t length, struct text *mapped) {
    struct text path = exchange->path.text;
    *mapped = exchange->found_path;
    if (mapped->data && length == path.length)
        return 0;
    bool is_replaced = exchange->scope->files->root->replaces_path;
    return file_map(exchange, is_replaced ? TEXT("") : text_head(path, length), mapped);
}

/* The end of the first segment after `start` that ends in ".php", or else of the path. */
static size_t end_of_candidate(struct text path, size_t start) {
    size_t end = start;
    do
        end += 1 + text_find(text_skip(path, end + 1), '/');
    while (end < path.length && !text_ends_with(text_head(path, end), EXTENSION));
    return MIN(end, path.length);
}

/* The script's own path is routed too, so that adding path info gets round none of its guards. */
static enum step route_script(struct exchange *exchange, size_t length) {
    struct split_path *split = exchange_new_state(exchange, MODULE_CGI, sizeof *split, NULL);
    if (!split)
        return respond_error(exchange, 503);
    split->path_info = text_skip(exchange->path.text, length);
    exchange->path = value_slice(exchange->path, 0, length);
    exchange->target_is_current = false;
    exchange->found_path = TEXT_NONE;
    split->script = exchange->path.text;
    return STEP_RELOCATE;
}

static enum step route_front_controller(struct exchange *exchange, const struct php_site *site) {
    /* The front controller may itself be a directory, which would lead back here for ever. */
    if (text_ends_with(exchange->path.text, EXTENSION))
        return respond_error(exchange, 404);
    int status = exchange_rewrite_path(exchange, site->front_controller);
    if (status)
        return respond_error(exchange, status);
    /* Outside the site's scope, the script would be served as a file. */
    bool is_inside = site->prefix.data && text_starts_with(exchange->path.text, site->prefix);
    return is_inside ? STEP_RELOCATE : php_handle(exchange, site);
}

static enum step run(struct exchange *exchange, const struct action *action) {
    return (exchange->explaining ? action->explain : action->run)(exchange, action->data);
}

/* The front controller answers in the end, so unlike the usual 403 this one isn't logged. */
static enum step pass_over(struct exchange *exchange, struct text mapped,
                           const struct open_file *directory) {
    (void)mapped, (void)directory;
    return respond_error(exchange, 403);
}

static enum step serve_directory(struct exchange *exchange, const struct php_site *site,
                                 struct text mapped) {
    bool has_slash = text_ends_with(exchange->path.text, TEXT("/"));
    struct text index = arena_join(&exchange->arena, mapped,
                                   text_ends_with(mapped, TEXT("/")) ? INDEX : TEXT("/index.php"));
    enum kind kind;
    lookup_result result = index.data ? inspect(exchange, index, &kind) : 503;
    if (result)
        return lookup_step(exchange, result);
    if (kind == KIND_FILE && !has_slash)
        return respond_add_slash(exchange);
    if (kind == KIND_FILE) {
        int status = exchange_append_to_path(exchange, INDEX);
        return status ? respond_error(exchange, status) : STEP_RELOCATE;
    }
    static const struct directory_handler unlisted = {pass_over};
    struct action files = site->files;
    files.data = files.data ? files.data : &unlisted;
    enum step step = run(exchange, &files);
    int status = step == STEP_RESPOND ? exchange->response.status : 0;
    if (status != 403 && status != 405)
        return step;
    respond_reset(exchange);
    return route_front_controller(exchange, site);
}

static enum step serve_file(struct exchange *exchange, const struct php_site *site,
                            struct text mapped) {
    if (!text_ends_with(mapped, EXTENSION))
        return is_source(mapped) ? respond_missing(exchange, mapped, "is PHP source, and is hidden")
                                 : run(exchange, &site->files);
    exchange->found_path = mapped;
    return run(exchange, &(struct action){cgi_handle, cgi_explain, &site->pass});
}

enum step php_handle(struct exchange *exchange, const void *data) {
    const struct php_site *site = data;
    if (exchange->action_state)
        return cgi_handle(exchange, &site->pass);
    struct text path = exchange->path.text;
    for (size_t end = 0;;) {
        end = end_of_candidate(path, end);
        struct text mapped = TEXT_NONE;
        enum kind kind = KIND_ABSENT;
        lookup_result result = map_path(exchange, end, &mapped);
        if (!result && !dotfiles_find(text_head(path, end), DOTFILES_ALL).data)
            result = inspect(exchange, mapped, &kind);
        if (result)
            return lookup_step(exchange, result);
        /* A script that doesn't exist gets 404, and so does a front controller that doesn't. */
        if (kind == KIND_ABSENT)
            return text_ends_with(text_head(path, end), EXTENSION)
                       ? respond_missing(exchange, mapped, "is not found")
                       : route_front_controller(exchange, site);
        if (kind == KIND_FILE)
            return end < path.length ? route_script(exchange, end)
                                     : serve_file(exchange, site, mapped);
        if (end == path.length)
            return serve_directory(exchange, site, mapped);
    }
}
