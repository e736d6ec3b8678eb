/* Error pages. */
#include "reader/directives/values.h"

SCOPE_SETTER(routing)

/* "=" alone leaves the status to the target, and so does "=0". */
static bool read_new_status(const struct use *use, const struct word *word, int64_t *status) {
    if (equal(word->text, "=") || equal(word->text, "=0")) {
        *status = EDGE_OFF;
        return true;
    }
    return (read_number(word->text + 1, status) && *status >= 200 && *status <= 999) ||
           refuse_value(use, word, "\"=\" alone, or with a status from 200 to 999");
}

static void add_page(const struct use *use, const struct word *word, int64_t new_status) {
    const struct word *target = &use->arguments[use->count - 1];
    int64_t status;
    if (!read_number(word->text, &status) || status < 300 || status > 599) {
        refuse_value(use, word, "statuses from 300 to 599");
        return;
    }
    edge_error_page_add(use->scope,
                        EDGE_ERROR_PAGE(.origin = ORIGIN(target), .status = status,
                                        .target = target->template, .new_status = new_status));
}

static void apply_error_page(const struct use *use) {
    size_t statuses = use->count - 1;
    int64_t new_status = 0;
    if (statuses > 1 && use->arguments[statuses - 1].text[0] == '=' &&
        !read_new_status(use, &use->arguments[--statuses], &new_status))
        return;
    for (size_t i = 0; i < statuses; i++)
        add_page(use, &use->arguments[i], new_status);
}

static const struct directive rows[] = {
    {"error_page", IN_HTTP_SCOPES, TAKES(2, MANY), .repeats = true, .apply = apply_error_page},
    {"recursive_error_pages", IN_HTTP_SCOPES, TAKES(1),
     FIELD(routing, recursive_error_pages, parse_switch)},
};
const struct topic error_pages_topic = {rows, COUNT_OF(rows)};
