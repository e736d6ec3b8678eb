/* Collecting, ordering and printing diagnostics. */
#include "config/diagnostics.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

/* A message may quote an argument, and an argument may be of any length. */
enum {
    LONGEST_MESSAGE = 1024
};

struct source *diagnostics_add_source(struct diagnostics *diagnostics,
                                      const edge_resource *resource) {
    struct source *last = diagnostics->last_source;
    struct source *source = pool_allocate(diagnostics->pool, sizeof *source);
    source->resource = *resource;
    source->resource.name = pool_string(diagnostics->pool, resource->name);
    source->resource.bytes =
        pool_copy(diagnostics->pool, resource->bytes, (size_t)resource->length);
    source->index = last ? last->index + 1 : 0;
    *(last ? &last->next : &diagnostics->first_source) = source;
    return diagnostics->last_source = source;
}

static const struct source *find_source(const struct diagnostics *diagnostics, const char *name) {
    const struct source *source = name ? diagnostics->first_source : NULL;
    while (source &&
           (source->resource.kind != EDGE_RESOURCE_CONFIG || !equal(source->resource.name, name)))
        source = source->next;
    return source;
}

static bool comes_before(const struct diagnostic *left, const struct diagnostic *right) {
    if (!left->source || !right->source)
        return left->source != NULL;
    if (left->source != right->source)
        return left->source->index < right->source->index;
    if (left->position.line != right->position.line)
        return left->position.line < right->position.line;
    return left->position.column < right->position.column;
}

static void insert(struct diagnostics *diagnostics, struct diagnostic added) {
    struct diagnostic *items = diagnostics->items;
    size_t index = 0;
    for (; index < diagnostics->count && !comes_before(&added, &items[index]); index++)
        if (!comes_before(&items[index], &added) && equal(items[index].message, added.message))
            return;
    memmove(&items[index + 1], &items[index], (diagnostics->count++ - index) * sizeof *items);
    items[index] = added;
    items[index].message = pool_string(diagnostics->pool, added.message);
    diagnostics->counts[added.severity]++;
}

bool diagnose(struct diagnostics *diagnostics, enum severity severity, struct position position,
              const char *format, ...) {
    char message[LONGEST_MESSAGE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    if (diagnostics->counts[severity] < MOST_DIAGNOSTICS)
        insert(diagnostics, (struct diagnostic){severity,
                                                find_source(diagnostics, position.file),
                                                {NULL, position.line, position.column},
                                                make_printable(message)});
    return false;
}

void diagnose_from_library(void *user, const edge_diagnostic *diagnostic) {
    struct diagnostics *diagnostics = user;
    const edge_origin *origin = diagnostic->origin;
    const struct source *source = origin ? find_source(diagnostics, origin->file) : NULL;
    struct position position = NO_POSITION;
    if (source)
        position = excerpt_narrow(
            source->resource.bytes,
            (struct position){origin->file, (uint32_t)origin->line, (uint32_t)origin->column},
            diagnostic->message);
    enum severity severity = diagnostic->level == EDGE_LOG_ERROR     ? SEVERITY_ERROR
                             : diagnostic->level == EDGE_LOG_WARNING ? SEVERITY_WARNING
                                                                     : SEVERITY_NOTE;
    diagnose(diagnostics, severity, position, "%s", diagnostic->message);
}

/* Reads ":NUMBER", or returns zero. */
static uint32_t take_number(const char **text) {
    if (**text != ':')
        return 0;
    char *end;
    unsigned long number = strtoul(*text + 1, &end, 10);
    *text = end;
    return (uint32_t)number;
}

void diagnose_from_line(struct diagnostics *diagnostics, const char *line) {
    for (const struct source *source = diagnostics->first_source; source; source = source->next) {
        const char *rest = after_prefix(line, source->resource.name);
        if (!rest)
            continue;
        struct position position = {.file = source->resource.name, .line = take_number(&rest)};
        position.column = take_number(&rest);
        if (position.line && position.column && after_prefix(rest, ": ")) {
            diagnose(diagnostics, SEVERITY_ERROR, position, "%s", rest + strlen(": "));
            return;
        }
    }
    diagnose(diagnostics, SEVERITY_ERROR, NO_POSITION, "%s", line);
}

/* "FILE:LINE:COLUMN: ", or "" where there is no position to show. */
static const char *position_prefix(struct pool *pool, const struct diagnostic *item) {
    if (!item->source || item->source->generated)
        return "";
    return make_printable(pool_format(pool, "%s:%" PRIu32 ":%" PRIu32 ": ",
                                      item->source->resource.name, item->position.line,
                                      item->position.column));
}

static const char *describe(struct pool *pool, const struct diagnostic *item) {
    static const char *const labels[SEVERITY_COUNT] = {"", "warning: ", "note: "};
    const char *prefix = position_prefix(pool, item);
    bool has_excerpt = prefix[0] && item->severity != SEVERITY_NOTE;
    return pool_format(pool, "%s%s%s\n%s",
                       prefix[0] ? prefix : "edge-cli: ", labels[item->severity], item->message,
                       has_excerpt ? excerpt_at(pool, item->source->resource.bytes, item->position)
                                   : "");
}

const char *diagnostics_text(const struct diagnostics *diagnostics, enum severity mildest) {
    const char *parts[COUNT_OF(diagnostics->items) + 1];
    size_t count = 0;
    for (size_t i = 0; i < diagnostics->count; i++)
        if (diagnostics->items[i].severity <= mildest)
            parts[count++] = describe(diagnostics->pool, &diagnostics->items[i]);
    if (diagnostics->counts[SEVERITY_ERROR] == MOST_DIAGNOSTICS)
        parts[count++] =
            pool_format(diagnostics->pool, "edge-cli: stopped after %d errors\n", MOST_DIAGNOSTICS);
    size_t length = 0;
    for (size_t i = 0; i < count; i++)
        length += strlen(parts[i]);
    char *text = pool_allocate(diagnostics->pool, length + 1);
    for (size_t i = 0, written = 0; i < count; written += strlen(parts[i++]))
        memcpy(text + written, parts[i], strlen(parts[i]) + 1);
    return text;
}

const char *diagnostic_line(struct pool *pool, const struct diagnostic *diagnostic) {
    return pool_format(pool, "%s%s", position_prefix(pool, diagnostic), diagnostic->message);
}
