/* Reading numbers, sizes, times, keywords and lists. */
#include "reader/directives/values.h"

#include <ctype.h>

#define DAY (INT64_C(24) * 60 * 60 * 1000)

static bool take_digits(const char **text, int64_t *number) {
    const char *start = *text;
    for (*number = 0; isdigit((unsigned char)**text); ++*text) {
        int digit = **text - '0';
        if (*number > (INT64_MAX - digit) / 10)
            return false;
        *number = *number * 10 + digit;
    }
    return *text > start;
}

bool read_number(const char *text, int64_t *number) {
    return take_digits(&text, number) && !*text;
}

static bool add_product(int64_t *total, int64_t count, int64_t unit) {
    if (count > (INT64_MAX - *total) / unit)
        return false;
    *total += count * unit;
    return true;
}

static bool read_size(const char *text, int64_t *bytes) {
    static const struct keyword units[] = {{"", 1}, {"k", 1 << 10}, {"m", 1 << 20}, {"g", 1 << 30}};
    int64_t count;
    *bytes = 0;
    if (!take_digits(&text, &count))
        return false;
    for (size_t i = 0; i < COUNT_OF(units); i++)
        if (equal_ignoring_case(text, units[i].name))
            return add_product(bytes, count, units[i].value);
    return false;
}

/* Units come largest first, each at most once. A number with no unit is in seconds. */
static bool read_time(const char *text, int64_t *milliseconds) {
    static const struct keyword units[] = {{"y", 365 * DAY}, {"M", 30 * DAY}, {"w", 7 * DAY},
                                           {"d", DAY},       {"h", 3600000},  {"m", 60000},
                                           {"s", 1000},      {"ms", 1}};
    *milliseconds = 0;
    for (size_t unit = 0;; unit++) {
        int64_t count;
        if (!take_digits(&text, &count))
            return false;
        size_t length = strcspn(text, " 0123456789");
        char name[sizeof "ms"] = "s";
        if (length >= sizeof name)
            return false;
        memcpy(name, text, length);
        while (unit < COUNT_OF(units) && !equal(units[unit].name, name))
            unit++;
        if (unit == COUNT_OF(units) || !add_product(milliseconds, count, units[unit].value))
            return false;
        text += length + strspn(text + length, " ");
        if (!*text)
            return true;
    }
}

bool parse_count(const struct use *use, const struct word *word, union value *value) {
    return (read_number(word->text, &value->number) && value->number > 0) ||
           refuse_value(use, word, "a whole number above zero");
}

bool parse_size_or_off(const struct use *use, const struct word *word, union value *value) {
    if (!read_size(word->text, &value->number))
        return refuse_value(use, word, "a size such as 512, 16k, 10m or 1g");
    value->number = value->number ? value->number : EDGE_OFF;
    return true;
}

bool parse_size(const struct use *use, const struct word *word, union value *value) {
    return parse_size_or_off(use, word, value) &&
           (value->number != EDGE_OFF || refuse_value(use, word, "a size above zero"));
}

bool parse_size_or_one(const struct use *use, const struct word *word, union value *value) {
    if (!parse_size_or_off(use, word, value))
        return false;
    value->number = value->number == EDGE_OFF ? 1 : value->number;
    return true;
}

bool parse_time_or_off(const struct use *use, const struct word *word, union value *value) {
    if (!read_time(word->text, &value->number))
        return refuse_value(use, word, "a time such as 500ms, 30s, 5m or 1h30m");
    value->number = value->number ? value->number : EDGE_OFF;
    return true;
}

bool parse_time(const struct use *use, const struct word *word, union value *value) {
    return parse_time_or_off(use, word, value) &&
           (value->number != EDGE_OFF || refuse_value(use, word, "a time above zero"));
}

bool parse_keyword(const struct use *use, const struct word *word, const struct keyword *keywords,
                   int64_t *value) {
    for (const struct keyword *keyword = keywords; keyword->name; keyword++) {
        if (equal_ignoring_case(word->text, keyword->name)) {
            *value = keyword->value;
            return true;
        }
    }
    struct builder choices = {.pool = &use->config->pool};
    for (const struct keyword *keyword = keywords; keyword->name; keyword++) {
        builder_add_string(&choices, keyword == keywords ? "" : keyword[1].name ? ", " : " or ");
        builder_add_string(&choices, keyword->name);
    }
    refuse_value(use, word, builder_string(&choices));
    return false;
}

bool parse_keyword_bits(const struct use *use, const struct keyword *keywords, int64_t *bits) {
    *bits = 0;
    for (size_t i = 0; i < use->count; i++) {
        int64_t value = 0;
        if (!parse_keyword(use, &use->arguments[i], keywords, &value))
            return false;
        *bits |= value;
    }
    return true;
}

bool parse_switch(const struct use *use, const struct word *word, union value *value) {
    return parse_keyword(use, word, KEYWORDS({"on", EDGE_ON}, {"off", EDGE_OFF}), &value->number);
}

bool parse_opposite(const struct use *use, const struct word *word, union value *value) {
    return parse_keyword(use, word, KEYWORDS({"on", EDGE_OFF}, {"off", EDGE_ON}), &value->number);
}

bool parse_inheritance(const struct use *use, const struct word *word, union value *value) {
    return parse_keyword(use, word,
                         KEYWORDS({"on", EDGE_INHERIT_UNLESS_OWN}, {"off", EDGE_INHERIT_NONE},
                                  {"merge", EDGE_INHERIT_MERGE}),
                         &value->number);
}

bool parse_string(const struct use *use, const struct word *word, union value *value) {
    (void)use;
    value->string = word->text;
    return true;
}

bool parse_template(const struct use *use, const struct word *word, union value *value) {
    (void)use;
    value->string = word->template;
    return true;
}

bool parse_file_name(const struct use *use, const struct word *word, union value *value) {
    value->string = word->text;
    for (const char *dollar = word->template; (dollar = strchr(dollar, '$')); dollar += 2)
        if (dollar[1] != '$')
            return refuse(use, word, "variables are not supported in \"%s\"", use->directive->name);
    return true;
}

static bool parse_list(const struct use *use, const struct word *first, bool templates,
                       union value *value) {
    size_t count = (size_t)(use->arguments + use->count - first);
    const char **list = pool_allocate(&use->config->pool, (count + 1) * sizeof *list);
    for (size_t i = 0; i < count; i++)
        list[i] = templates ? first[i].template : first[i].text;
    value->list = list;
    return true;
}

bool parse_strings(const struct use *use, const struct word *word, union value *value) {
    return parse_list(use, word, false, value);
}

bool parse_templates(const struct use *use, const struct word *word, union value *value) {
    return parse_list(use, word, true, value);
}

bool split_parameter(const struct word *word, const char *prefix, struct word *rest) {
    if (!after_prefix(word->text, prefix))
        return false;
    size_t length = strlen(prefix);
    *rest = (struct word){word->text + length, word->template + length, word->position};
    return true;
}

const char *find_parameter(const struct word *word, const char *const *parameters) {
    for (; *parameters; parameters++) {
        const char *rest = after_prefix(word->text, *parameters);
        if (rest && (!*rest || rest[-1] == '='))
            return *parameters;
    }
    return NULL;
}

bool parse_count_or_off(const struct use *use, const struct word *word, union value *value) {
    value->number = EDGE_OFF;
    return equal(word->text, "0") || parse_count(use, word, value);
}

bool take_number(const struct use *use, const struct word *word, const char *prefix,
                 value_parser *parse, int64_t *field) {
    struct word rest;
    union value value;
    if (!split_parameter(word, prefix, &rest))
        return false;
    if (parse(use, &rest, &value))
        *field = value.number;
    return true;
}

bool take_flag(const struct word *word, const char *name, edge_switch *field) {
    if (equal(word->text, name))
        *field = EDGE_ON;
    return equal(word->text, name);
}
