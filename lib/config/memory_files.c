/* Taking the host's files into a draft, and indexing them for a snapshot. */
#include "config/memory_files.h"

#include "config/compiler.h"
#include "io/system.h"

static bool is_plain_path(struct text path) {
    if (!path_is_in_memory(path) || text_ends_with(path, TEXT("/")) ||
        !text_equal(text_split(&path, '/'), MEMORY_PREFIX) || !path.length)
        return false;
    while (path.length) {
        struct text name = text_split(&path, '/');
        if (!name.length || text_equal(name, TEXT(".")) || text_equal(name, TEXT("..")))
            return false;
    }
    return true;
}

static bool check_file(const void *given, struct problem *problem) {
    const edge_file_options *options = given;
    if (!is_plain_path(text_of(options->path)))
        return problem_set(problem, "\"%s\" is not a path such as memory:/site/index.html",
                           options->path ? options->path : "");
    return !options->text != !options->bytes ||
           problem_set(problem, "give \"%s\" either `text`, or `bytes` and `length`",
                       options->path);
}

#define OPTIONS_TYPE edge_file_options
static const struct option file_options[] = {
    OPTION(path, STRING),
    OPTION(text, POINTER),
    OPTION(bytes, POINTER),
    OPTION(reserved, RESERVED),
    OPTION_RANGE(length, NUMBER, 1, INT32_MAX),
    /* The end of the year 9999, past which HTTP has no dates. */
    OPTION_RANGE(modified, NUMBER, 1, INT64_C(253402300799)),
    OPTION(lent, SWITCH),
};
static const struct schema file_schema = {
    SCHEMA(edge_file_add, SCOPE_SERVER, file_options),
    .check = check_file,
};
#undef OPTIONS_TYPE

/* A file's bytes may be a private key. */
static void wipe_copy(void *object) {
    const edge_file_options *options = object;
    memory_wipe((void *)options->bytes, (size_t)options->length);
}

static bool copy_bytes(struct arena *arena, edge_file_options *options) {
    options->bytes = arena_copy(arena, (struct text){options->bytes, (size_t)options->length}).data;
    return options->bytes && arena_on_release(arena, wipe_copy, options);
}

int edge_file_add(edge_server *server, const edge_file_options *options) {
    return server ? draft_add_file(edge_server_scope(server)->draft, options) : EDGE_ERROR_INVALID;
}

int draft_add_file(struct draft *draft, const edge_file_options *given) {
    int status;
    edge_file_options *options = draft_accept(draft, &file_schema, given, &status);
    if (!options)
        return status;
    if (options->text) {
        options->bytes = options->text;
        options->length = options->length ? options->length : (int64_t)strlen(options->text);
    }
    if (!options->modified)
        options->modified = (int64_t)(system_wall_time(NULL) / SECOND);
    if (options->lent == EDGE_ON || copy_bytes(&draft->arena, options))
        return draft_record(&draft->root, &file_schema, options);
    return draft_fail_for_memory(draft);
}

struct text draft_find_file(const struct draft *draft, struct text path) {
    FOR_EACH_CALL (call, &draft->root, &file_schema) {
        const edge_file_options *options = call->options;
        if (text_equal(text_of(options->path), path))
            return (struct text){options->bytes, (size_t)options->length};
    }
    return TEXT_NONE;
}

/* Returns false if the path is taken already. */
static bool index_path(struct compiler *compiler, struct text path,
                       const struct memory_file *file) {
    const struct memory_file *other = table_find(&compiler->snapshot->memory_files, path);
    if (other)
        return !other->content.data && !file->content.data;
    compile_put(compiler, &compiler->snapshot->memory_files, path, file);
    return true;
}

static void index_file(struct compiler *compiler, const edge_file_options *options) {
    static const struct memory_file directory = {0};
    struct memory_file *file = COMPILE_NEW(compiler, struct memory_file);
    if (!file)
        return;
    struct text content = {options->bytes, (size_t)options->length};
    *file = (struct memory_file){content, table_hash(content, 0), options->modified};
    struct text path = text_of(options->path);
    bool was_free = index_path(compiler, path, file);
    while (was_free && text_contains(path, '/')) {
        path = text_head(path, text_find_last(path, '/'));
        was_free = index_path(compiler, path, &directory);
    }
    if (!was_free)
        compile_error(compiler, options->origin, "there is a file or directory \"%.*s\" already",
                      TEXT_ARGUMENTS(path));
}

void compile_memory_files(struct compiler *compiler, const struct edge_scope *root) {
    if (compile_table(compiler, &compiler->snapshot->memory_files))
        FOR_EACH_CALL (call, root, &file_schema)
            index_file(compiler, call->options);
}

const struct memory_file *snapshot_find_file(const struct snapshot *snapshot, struct text path) {
    bool wants_directory = text_ends_with(path, TEXT("/"));
    const struct memory_file *file =
        table_find(&snapshot->memory_files, text_head(path, path.length - wants_directory));
    return file && wants_directory && file->content.data ? NULL : file;
}
