/* Joining the topics into one sorted table, and searching it. */
#include "reader/directives/table.h"

#include <ctype.h>
#include <stdlib.h>

#define FOR_EACH_TOPIC(X) \
    X(accepted)           \
    X(access)             \
    X(acme)               \
    X(blocks)             \
    X(cache)              \
    X(cgi)                \
    X(compression)        \
    X(conditions)         \
    X(content)            \
    X(visitors)           \
    X(error_pages)        \
    X(files)              \
    X(fleet)              \
    X(host)               \
    X(http)               \
    X(maps)               \
    X(observe)            \
    X(process)            \
    X(proxy) X(quic) X(routing) X(stream) X(tls) X(upstream)

#define DECLARE_TOPIC(name) extern const struct topic name##_topic;
#define POINT_AT_TOPIC(name) &name##_topic,
FOR_EACH_TOPIC(DECLARE_TOPIC)
static const struct topic *const topics[] = {FOR_EACH_TOPIC(POINT_AT_TOPIC)};

/* Longer than any directive's name. */
enum {
    LONGEST_NAME = 63
};

struct directive_table {
    size_t count;
    const struct directive *rows[];
};

static int compare_rows(const void *left, const void *right) {
    const struct directive *first = *(const struct directive *const *)left;
    const struct directive *second = *(const struct directive *const *)right;
    int order = strcmp(first->name, second->name);
    return order ? order : (int)first->contexts - (int)second->contexts;
}

static const struct directive *extend_to_stream(struct pool *pool, const struct directive *row) {
    unsigned contexts = row->contexts & IN_HTTP_SCOPES ? stream_contexts_of(row->name) : 0;
    if (!contexts)
        return row;
    struct directive *copy = pool_allocate(pool, sizeof *copy);
    *copy = *row;
    copy->contexts |= contexts;
    return copy;
}

static void add_row(struct directive_table *table, struct pool *pool, const struct directive *row) {
    if (!row->families)
        table->rows[table->count++] = extend_to_stream(pool, row);
    for (size_t i = 0; i < FAMILY_COUNT; i++) {
        if (!(row->families & 1U << i))
            continue;
        struct directive *copy = pool_allocate(pool, sizeof *copy);
        *copy = *row;
        copy->name = pool_format(pool, "%s%s", families[i].prefix, row->name + 1);
        copy->family = &families[i];
        /* An upstream's own settings are the proxy's, whichever protocol it speaks. */
        if (1U << i != FOR_PROXY)
            copy->contexts &= ~(unsigned)IN_UPSTREAM;
        table->rows[table->count++] = extend_to_stream(pool, copy);
    }
}

const struct directive_table *directives_new(struct pool *pool) {
    size_t most = 0;
    for (size_t i = 0; i < COUNT_OF(topics); i++)
        most += topics[i]->count * FAMILY_COUNT;
    struct directive_table *table = pool_allocate(pool, sizeof *table + most * sizeof *table->rows);
    for (size_t i = 0; i < COUNT_OF(topics); i++)
        for (size_t row = 0; row < topics[i]->count; row++)
            add_row(table, pool, &topics[i]->rows[row]);
    qsort(table->rows, table->count, sizeof *table->rows, compare_rows);
    return table;
}

static size_t first_not_before(const struct directive_table *table, const char *name) {
    size_t low = 0;
    for (size_t high = table->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (strcmp(table->rows[middle]->name, name) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static bool has_name(const struct directive_table *table, size_t index, const char *name) {
    return index < table->count && equal(table->rows[index]->name, name);
}

const struct directive *directives_find(const struct directive_table *table, const char *name,
                                        unsigned contexts) {
    const struct directive *found = NULL;
    for (size_t i = first_not_before(table, name); has_name(table, i, name); i++)
        if (!found || table->rows[i]->contexts & contexts)
            found = table->rows[i];
    return found;
}

unsigned directives_contexts(const struct directive_table *table, const char *name) {
    unsigned contexts = 0;
    for (size_t i = first_not_before(table, name); has_name(table, i, name); i++)
        contexts |= table->rows[i]->contexts;
    return contexts;
}

static size_t smaller(size_t left, size_t right) {
    return left < right ? left : right;
}

/* The Levenshtein distance, ignoring case. `written` is at most LONGEST_NAME long. */
static size_t distance(const char *written, const char *known) {
    size_t length = strlen(written);
    size_t costs[LONGEST_NAME + 1];
    for (size_t i = 0; i <= length; i++)
        costs[i] = i;
    for (; *known; known++) {
        size_t diagonal = costs[0]++;
        for (size_t i = 1; i <= length; i++) {
            size_t replaced = diagonal + (tolower((unsigned char)written[i - 1]) != *known);
            diagonal = costs[i];
            costs[i] = smaller(replaced, smaller(costs[i], costs[i - 1]) + 1);
        }
    }
    return costs[length];
}

struct nearest {
    const char *name;
    size_t distance;
};

static void consider(struct nearest *nearest, const char *written, const char *known) {
    /* The distance is at least the difference in length. */
    if (strlen(known) >= strlen(written) + nearest->distance ||
        strlen(written) >= strlen(known) + nearest->distance)
        return;
    size_t found = distance(written, known);
    if (found < nearest->distance)
        *nearest = (struct nearest){known, found};
}

const char *directives_nearest(const struct directive_table *table, const char *name) {
    size_t length = strlen(name);
    if (length > LONGEST_NAME)
        return NULL;
    /* Two swapped letters are two edits, which all but the shortest names may have. */
    struct nearest nearest = {NULL, length < 4 ? 2 : 3 + length / 8};
    for (size_t i = 0; i < table->count; i++)
        consider(&nearest, name, table->rows[i]->name);
    for (const char *const *known = unsupported_names; *known; known++)
        consider(&nearest, name, *known);
    return nearest.name;
}

const char *describe_contexts(struct pool *pool, unsigned contexts) {
    /* In the order of enum context. */
    static const char *const names[] = {"main",     "events",   "http",   "server",
                                        "location", "upstream", "stream", "stream server"};
    struct builder text = {.pool = pool};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (!(contexts & 1U << i))
            continue;
        builder_add_string(&text, text.length ? ", " : "");
        builder_add_string(&text, names[i]);
    }
    return builder_string(&text);
}

void directives_list(const struct directive_table *table, struct pool *pool,
                     edge_directive_sink *each, void *user) {
    static const char *const effects[] = {"applied", "no effect", "warning", "not supported"};
    for (size_t i = 0; i < table->count; i++) {
        const struct directive *row = table->rows[i];
        each(user,
             EDGE_OPTIONS(edge_directive_info, .name = row->name, .effect = effects[row->effect],
                          .contexts = describe_contexts(pool, row->contexts)));
    }
    for (const char *const *name = unsupported_names; *name; name++)
        each(user, EDGE_OPTIONS(edge_directive_info, .name = *name,
                                .effect = effects[EFFECT_REFUSED], .contexts = ""));
}
