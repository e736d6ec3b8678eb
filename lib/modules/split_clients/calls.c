/* The call that adds a split. */
#include "modules/split_clients/split_clients.h"

#include "base/cursor.h"
#include "config/variable.h"

bool split_parse_share(struct text text, uint64_t *share) {
    struct cursor cursor = cursor_of(text);
    uint64_t percent = 0;
    *share = 0;
    if (text_equal(text, TEXT("*")))
        return true;
    if (cursor_peek(&cursor) != '.' && (!cursor_number(&cursor, &percent) || percent > 100))
        return false;
    *share = 100 * percent;
    if (cursor_accept(&cursor, '.'))
        for (uint64_t unit = 10; unit && ascii_is_digit(cursor_peek(&cursor)); unit /= 10)
            *share += unit * (uint64_t)(cursor_next(&cursor) - '0');
    return *share && text_equal(cursor.rest, TEXT("%"));
}

static bool check_split(const void *given, struct problem *problem) {
    const edge_split_options *options = given;
    uint64_t total = 0;
    if (string_list_length(options->shares) % 2)
        return problem_set(problem, "each share needs a value after it");
    for (const char *const *pair = options->shares; pair && *pair; pair += 2) {
        uint64_t share;
        if (!split_parse_share(text_of(*pair), &share))
            return problem_set(problem, "\"%s\" is not a share such as 10%%, 0.25%% or *", *pair);
        total = share ? total + share : WHOLE_SHARE;
        if (total > WHOLE_SHARE)
            return problem_set(problem, "the shares come to more than 100%%");
    }
    return variable_check_name(options->name, problem) &&
           (options->source || problem_set(problem, "`source` is missing"));
}

#define OPTIONS_TYPE edge_split_options
static const struct option split_options[] = {
    OPTION(name, STRING),       OPTION(source, STRING),     OPTION(shares, LIST),
    OPTION(reserved, RESERVED), OPTION(for_relays, SWITCH),
};
const struct schema split_schema = {
    SCHEMA(edge_split_add, SCOPE_SERVER, split_options),
    .module = MODULE_SPLIT_CLIENTS,
    .check = check_split,
};
#undef OPTIONS_TYPE

SERVER_CALL(edge_split_add, edge_split_options, split_schema)
