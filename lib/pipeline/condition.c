/* Testing a condition. */
#include "pipeline/phases.h"

#include "exchange/file_lookup.h"
#include "exchange/variables.h"
#include "io/path.h"

static bool is_of_kind(const struct open_file *file, int kind) {
    /* A flag file, such as one for maintenance, is often readable only by root. */
    bool exists = !file->error || file->status.is_unreadable;
    switch (kind) {
    case EDGE_FILE_REGULAR:
        return open_file_is_regular(file) || file->status.is_unreadable;
    case EDGE_FILE_DIRECTORY:
        return open_file_is_directory(file);
    case EDGE_FILE_EXECUTABLE:
        return exists && file->status.is_executable;
    default:
        return exists;
    }
}

/* What a request puts in a path must not lead out of the directory written before it. */
static lookup_result place_file(struct exchange *exchange, const struct template *template,
                                struct text *path) {
    /* This stays empty if the scope has no root, or if variables have led the root astray. */
    struct text root = TEXT("");
    if (file_map(exchange, TEXT(""), &root) == 500)
        return 500;
    bool is_under_root = root.length && text_starts_with(*path, root);
    size_t fixed = MAX(is_under_root ? root.length : 0, template_folder(template).length);
    if (!path->length || path_strays(*path, fixed))
        return 404;
    if (!is_under_root && !path_is_absolute(*path))
        *path =
            arena_join(&exchange->arena, exchange->session.lease->snapshot->base_directory, *path);
    return path->data ? 0 : 500;
}

static lookup_result test_file(struct exchange *exchange, const struct predicate *condition,
                               struct text path, bool *holds) {
    struct open_file *file = NULL;
    lookup_result result = place_file(exchange, condition->value, &path);
    if (!result)
        result = file_look_up(exchange, path, &file);
    if (result)
        return result == 404 ? 0 : result;
    *holds = is_of_kind(file, condition->file);
    /* A failing disk must not be taken for a missing file. */
    return !file->error || open_file_error_is_lasting(file) ? 0 : open_file_failure_status(file);
}

static int test_value(struct exchange *exchange, const struct predicate *condition,
                      struct value value, bool *holds) {
    if (condition->file)
        return test_file(exchange, condition, value.text, holds);
    if (condition->pattern) {
        enum regex_result result = pattern_match(exchange, condition->pattern, value);
        *holds = result == REGEX_MATCH;
        if (!*holds)
            exchange->group_count = 0;
        return result == REGEX_FAILED ? 500 : 0;
    }
    if (condition->equals) {
        struct text other = template_expand(exchange, condition->equals, CONTEXT_PLAIN);
        *holds = text_equal(value.text, other);
        return other.data ? 0 : 500;
    }
    *holds = text_is_true(value.text);
    return 0;
}

int condition_test(struct exchange *exchange, const struct predicate *condition, bool *holds) {
    bool is_true = false;
    struct value value = template_evaluate(exchange, condition->value);
    int result = value.text.data ? test_value(exchange, condition, value, &is_true) : 500;
    *holds = is_true != condition->negated;
    return result;
}
