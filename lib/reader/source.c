/* Reading config files, and evening out the ways that editors save them. */
#include "reader/source.h"

static size_t source_bucket(const char *name) {
    uint32_t hash = 2166136261U; /* FNV-1a */
    for (; *name; name++)
        hash = (hash ^ (unsigned char)*name) * 16777619U;
    return hash % SOURCE_BUCKETS;
}

static const struct source *source_find(const struct sources *sources, const char *name) {
    const struct source *source = sources->buckets[source_bucket(name)];
    while (source && !equal(source->name, name))
        source = source->next_in_bucket;
    return source;
}

/* A lone CR ends a line only where no LF does; elsewhere it is a blank, as in nginx. */
static size_t unify_line_ends(char *text) {
    bool has_line_feeds = strchr(text, '\n') != NULL;
    char *end = text;
    for (const char *byte = text; *byte; byte++) {
        if (*byte == '\r' && !has_line_feeds)
            *end++ = '\n';
        else if (*byte != '\r' || byte[1] != '\n')
            *end++ = *byte;
    }
    *end = '\0';
    return (size_t)(end - text);
}

static void show_host(const struct sources *sources, int kind, const char *name, const char *bytes,
                      size_t length) {
    const edge_config_options *options = sources->pool->setup->options;
    if (options->on_source)
        options->on_source(options->user, EDGE_OPTIONS(edge_resource, .kind = kind, .name = name,
                                                       .bytes = bytes, .length = (int64_t)length));
}

struct source *source_add(struct sources *sources, const char *name, const char *text,
                          size_t length) {
    char *copy = pool_copy(sources->pool, text, length);
    copy += after_prefix(copy, "\xEF\xBB\xBF") ? 3 : 0;
    struct source **bucket = &sources->buckets[source_bucket(name)];
    struct source *source = pool_allocate(sources->pool, sizeof *source);
    *source = (struct source){.name = pool_string(sources->pool, name),
                              .text = copy,
                              .length = unify_line_ends(copy),
                              .next_in_bucket = *bucket};
    *bucket = source;
    *(sources->last ? &sources->last->next : &sources->first) = source;
    sources->last = source;
    show_host(sources, EDGE_RESOURCE_CONFIG, name, source->text, source->length);
    return source;
}

/* Returns what is wrong, or NULL. */
static const char *check_contents(const struct reader_file *file) {
    const char *text = file->bytes;
    if (file->length > LARGEST_CONFIG)
        return "a config can be 64 MiB at most";
    if (file->length >= 2 && (memcmp(text, "\xFF\xFE", 2) == 0 ||
                              memcmp(text, "\xFE\xFF", 2) == 0 || !text[0] != !text[1]))
        return "it is in UTF-16 or UTF-32; save it as UTF-8";
    if (file->length && memchr(text, '\0', file->length))
        return "it has a NUL byte, so it isn't UTF-8 text";
    return NULL;
}

const struct source *source_read(struct sources *sources, const char *path, const char **reason) {
    const struct source *known = source_find(sources, path);
    if (known)
        return known;
    const struct reader_setup *setup = sources->pool->setup;
    struct reader_file file = {0};
    *reason = setup->fetch(setup->user, EDGE_RESOURCE_CONFIG, path, &file);
    if (*reason || (*reason = check_contents(&file)))
        return NULL;
    struct source *source = source_add(sources, path, file.bytes, file.length);
    source->device = file.device;
    source->inode = file.inode;
    return source;
}

const char *source_list(struct sources *sources, const char *pattern, struct builder *paths) {
    const struct reader_setup *setup = sources->pool->setup;
    struct reader_file file = {0};
    const char *reason = setup->fetch(setup->user, EDGE_RESOURCE_LISTING, pattern, &file);
    if (reason)
        return reason;
    if (file.length)
        builder_add(paths, file.bytes, file.length);
    show_host(sources, EDGE_RESOURCE_LISTING, pattern, builder_string(paths), paths->length);
    return NULL;
}

const char *path_join(struct pool *pool, const char *directory, const char *path) {
    if (!directory || !directory[0] || path_is_whole(pool, path))
        return path;
    bool has_slash = directory[strlen(directory) - 1] == '/';
    return pool_format(pool, "%s%s%s", directory, has_slash ? "" : "/", path);
}
