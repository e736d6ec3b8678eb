/* Roots, media types and the open-file cache's settings. */
#include "config/memory_files.h"
#include "pipeline/compile.h"

#include "http/coding.h"
#include "http/conditional.h"
#include "http/media_types.h"

static bool check_media_type(const char *type, struct problem *problem) {
    return field_value_is_valid(text_of(type)) ||
           problem_set(problem, "a media type can't hold control characters");
}

static bool check_files(const void *given, struct problem *problem) {
    const edge_files_options *options = given;
    bool serves = options->root || options->alias || options->index ||
                  string_list_length(options->precompressed);
    if (!check_module(MODULE_STATIC, serves, problem))
        return false;
    if (options->root && options->alias)
        return problem_set(problem, "a scope can have a root or an alias, not both");
    if ((options->root && !options->root[0]) || (options->alias && !options->alias[0]))
        return problem_set(problem,
                           "a root or an alias can't be empty; \".\" is the base directory");
    for (const char *const *name = options->index; name && *name; name++)
        if (!**name)
            return problem_set(problem, "an index file's name can't be empty");
    enum coding coding;
    for (const char *const *name = options->precompressed; name && *name; name++)
        if (!coding_find(text_of(*name), &coding) || coding == CODING_IDENTITY)
            return problem_set(problem, "unknown coding \"%s\": use br, zstd or gzip", *name);
    return check_media_type(options->default_type, problem);
}

#define OPTIONS_TYPE edge_files_options
static const struct option files_options[] = {
    OPTION(root, STRING),
    OPTION(alias, STRING),
    OPTION(index, LIST),
    OPTION(default_type, STRING),
    OPTION(precompressed, LIST),
    OPTION(symlinks_from, STRING),
    OPTION_RANGE(symlinks, NUMBER, EDGE_SYMLINKS_FOLLOW, EDGE_SYMLINKS_SAME_OWNER),
    OPTION(inherit_types, SWITCH),
    OPTION(always_precompressed, SWITCH),
    OPTION(etags, SWITCH),
    OPTION_RANGE(ranges, NUMBER_OR_OFF, 1, INT64_MAX),
    OPTION(log_missing, SWITCH),
    OPTION_RANGE(modified_since, NUMBER_OR_OFF, EDGE_MODIFIED_SINCE_EXACT,
                 EDGE_MODIFIED_SINCE_BEFORE),
    OPTION(sendfile, SWITCH),
    OPTION(flv, SWITCH),
    OPTION_RANGE(hide_dotfiles, NUMBER_OR_OFF, EDGE_HIDE_SECRETS, EDGE_HIDE_ALL),
};
const struct schema files_schema = {
    SCHEMA(edge_set_files, SCOPES_HTTP, files_options),
    .check = check_files,
    .defaults = EDGE_FILES(.index = EDGE_LIST("index.html"), .symlinks = EDGE_SYMLINKS_FOLLOW,
                           .ranges = MOST_RANGES),
};
#undef OPTIONS_TYPE

#define OPTIONS_TYPE edge_file_cache_options
static const struct option file_cache_options[] = {
    OPTION_RANGE(entries, NUMBER_OR_OFF, 1, 10000000),
    OPTION_MILLISECONDS(valid_ms, NUMBER_OR_OFF),
    OPTION_MILLISECONDS(inactive_ms, NUMBER),
    OPTION(errors, SWITCH),
};
const struct schema file_cache_schema = {
    SCHEMA(edge_set_file_cache, SCOPES_HTTP, file_cache_options),
    .defaults = EDGE_FILE_CACHE(.entries = 1000, .valid_ms = EDGE_OFF, .inactive_ms = 60000,
                                .errors = EDGE_OFF),
};
#undef OPTIONS_TYPE

static bool check_type(const void *given, struct problem *problem) {
    const edge_type_options *options = given;
    if (!options->extension || !options->type || !options->extension[0] || !options->type[0])
        return problem_set(problem, "a type needs an extension and a media type");
    if (options->extension[0] == '.')
        return problem_set(problem, "write the extension \"%s\" without its dot",
                           options->extension);
    return check_media_type(options->type, problem);
}

#define OPTIONS_TYPE edge_type_options
static const struct option type_options[] = {OPTION(extension, STRING), OPTION(type, STRING)};
static const struct schema type_schema = {
    SCHEMA(edge_type_add, SCOPES_HTTP, type_options),
    .check = check_type,
};
#undef OPTIONS_TYPE

/* A root or an alias can't use $document_root, since that variable is made from it. */
static bool check_is_independent(struct compiler *compiler, const struct template *directory,
                                 const edge_origin *origin) {
    VECTOR_FOR_EACH (const struct template_part, part, &directory->parts)
        if (part->variable && (part->variable->flags & VARIABLE_USES_ROOT))
            return compile_error(
                compiler, origin,
                "a root or an alias can't use $document_root or $request_filename");
    return true;
}

static const struct document_root *compile_root(struct compiler *compiler,
                                                const struct scope *scope,
                                                const edge_files_options *options) {
    if (options->alias && (scope->match == MATCH_NONE || scope->match == MATCH_NAME)) {
        compile_error(compiler, options->origin,
                      "an alias needs a prefix, exact or regex location");
        return NULL;
    }
    struct document_root *root = COMPILE_NEW(compiler, struct document_root);
    if (!root)
        return NULL;
    struct text directory = text_of(options->alias ? options->alias : options->root);
    directory.length -=
        options->root && directory.length > 1 && text_ends_with(directory, TEXT("/"));
    root->directory = compile_template(compiler, directory, options->origin);
    root->is_in_memory = path_is_in_memory(directory);
    root->replaces_path = options->alias && scope->match == MATCH_REGEX;
    if (options->alias && !root->replaces_path)
        root->alias_prefix = scope->match_text;
    bool usable =
        root->directory && check_is_independent(compiler, root->directory, options->origin);
    return usable ? root : NULL;
}

static struct media_types *new_types(struct compiler *compiler,
                                     const struct media_types *inherited) {
    struct media_types *types = COMPILE_NEW(compiler, struct media_types);
    if (!types || !compile_table(compiler, &types->by_extension))
        return NULL;
    types->inherited = inherited;
    return types;
}

static void set_defaults(struct compiler *compiler, struct file_settings *files) {
    struct media_types *types = new_types(compiler, NULL);
    for (const struct media_type *row = common_media_types; types && row->extension; row++)
        compile_put(compiler, &types->by_extension, text_of(row->extension), row->type);
    files->types = types;
}

static void add_types(struct compiler *compiler, const struct edge_scope *source,
                      struct file_settings *files) {
    struct media_types *types = new_types(compiler, files->types);
    if (!types)
        return;
    FOR_EACH_CALL (call, source, &type_schema) {
        const edge_type_options *options = call->options;
        compile_put(compiler, &types->by_extension,
                    compile_lower(compiler, text_of(options->extension)), options->type);
    }
    files->types = types;
}

static void apply_call(struct compiler *compiler, const struct scope *scope,
                       const edge_files_options *options, struct file_settings *files) {
    if (options->root || options->alias)
        files->root = compile_root(compiler, scope, options);
    if (options->symlinks || options->symlinks_from)
        files->symlinks_from =
            options->symlinks_from
                ? compile_template(compiler, text_of(options->symlinks_from), options->origin)
                : NULL;
    if (options->flv)
        files->is_flv = options->flv == EDGE_ON;
    if (options->inherit_types == EDGE_OFF)
        files->types = NULL;
}

static void compile_file_settings(struct compiler *compiler, const struct edge_scope *source,
                                  struct scope *scope) {
    bool has_types = call_find(source->first_call, &type_schema) != NULL;
    bool drops_flv = scope->files && scope->files->is_flv && source->kind == SCOPE_LOCATION;
    if (scope->files && !has_types && !drops_flv && !call_find(source->first_call, &files_schema))
        return;
    struct file_settings *files = COMPILE_NEW(compiler, struct file_settings);
    if (!files)
        return;
    if (scope->files)
        *files = *scope->files;
    else
        set_defaults(compiler, files);
    files->is_flv = files->is_flv && !drops_flv;
    FOR_EACH_CALL (call, source, &files_schema)
        apply_call(compiler, scope, call->options, files);
    if (has_types)
        add_types(compiler, source, files);
    scope->files = files;
}

void compile_files(struct compiler *compiler, struct scope *scope) {
    const struct edge_scope *source = scope->source;
    compile_file_settings(compiler, source, scope);

    struct snapshot *snapshot = compiler->snapshot;
    const edge_file_cache_options *cache = scope->settings.file_cache;
    bool serves = source->kind != SCOPE_SERVER && scope->files && scope->files->root;
    if (serves && cache->entries != EDGE_OFF) {
        snapshot->file_cache_entries = MAX(snapshot->file_cache_entries, (size_t)cache->entries);
        snapshot->file_cache_inactive_ms =
            MAX(snapshot->file_cache_inactive_ms, cache->inactive_ms);
    }
}

SCOPE_CALL(edge_set_files, edge_files_options, files_schema)
SCOPE_CALL(edge_set_file_cache, edge_file_cache_options, file_cache_schema)
SCOPE_CALL(edge_type_add, edge_type_options, type_schema)
