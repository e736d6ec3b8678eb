/* The `include` directive: globs, cycles, and the limits on what it may pull in. */
#include "reader/parser.h"

/* The least that an include counts as, so includes of tiny files can't multiply for minutes. */
enum {
    INCLUDE_COST = 64
};

static bool is_open(const struct parser *parser, const struct source *source) {
    for (size_t i = 0; i < parser->open_source_count; i++) {
        const struct source *open = parser->open_sources[i];
        if (open == source ||
            (source->inode && open->device == source->device && open->inode == source->inode))
            return true;
    }
    return false;
}

static bool include_file(struct parser *parser, const char *path, struct position position) {
    const char *reason;
    const struct source *source = source_read(parser->sources, path, &reason);
    if (!source) {
        parser_fail(parser, position, "can't read \"%s\": %s", path, reason);
        return parser->diagnostics->counts[SEVERITY_ERROR] < MOST_DIAGNOSTICS;
    }
    if (is_open(parser, source))
        return parser_fail(parser, position, "\"%s\" includes itself: that is a cycle", path);
    if (parser->open_source_count > DEEPEST_NESTING)
        return parser_fail(parser, position, "includes can nest %d deep at most", DEEPEST_NESTING);
    parser->bytes += INCLUDE_COST;
    if (parser->bytes + source->length > LARGEST_CONFIG)
        return parser_fail(parser, position, "a config can be 64 MiB at most, with its includes");
    return parse_source(parser, source);
}

/* The config's folder may have a "[" or a "*" in its name. */
static const char *quote_for_glob(struct pool *pool, const char *directory) {
    struct builder quoted = {.pool = pool};
    for (; directory && *directory; directory++) {
        builder_add(&quoted, "\\", strchr("*?[\\", *directory) != NULL);
        builder_add(&quoted, directory, 1);
    }
    return builder_string(&quoted);
}

bool parse_include(struct parser *parser, const struct statement *include) {
    const struct word *name = &include->arguments[0];
    struct pool *pool = parser->pool;
    if (!strpbrk(name->text, "*?["))
        return include_file(parser, path_join(pool, parser->directory, name->text), name->position);

    const char *pattern = path_join(pool, quote_for_glob(pool, parser->directory), name->text);
    struct builder paths = {.pool = pool};
    const char *reason = source_list(parser->sources, pattern, &paths);
    if (reason)
        parser_fail(parser, name->position, "can't list \"%s\": %s", pattern, reason);
    const char *first = builder_string(&paths);
    const char *end = first + paths.length;
    bool parsed = true;
    for (const char *path = first; parsed && path < end; path += strlen(path) + 1)
        parsed = include_file(parser, path, name->position);
    return parsed;
}
