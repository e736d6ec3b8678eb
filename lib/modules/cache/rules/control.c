/* The parsers of the fields that say how a response may be cached. */
#include "modules/cache/rules/control.h"

#include "base/cursor.h"
#include "http/date.h"

enum {
    LONGEST_DATE = 40,
    MOST_INTEGER_DIGITS = 15
};

/* In the order of the CONTROL_* bits. */
static const struct text flag_names[] = {
    TEXT_INIT("no-store"),        TEXT_INIT("no-cache"),        TEXT_INIT("private"),
    TEXT_INIT("public"),          TEXT_INIT("must-revalidate"), TEXT_INIT("proxy-revalidate"),
    TEXT_INIT("must-understand"), TEXT_INIT("only-if-cached")};

static const struct text duration_names[CONTROL_DURATIONS] = {
    TEXT_INIT("max-age"),        TEXT_INIT("s-maxage"),  TEXT_INIT("stale-while-revalidate"),
    TEXT_INIT("stale-if-error"), TEXT_INIT("max-stale"), TEXT_INIT("min-fresh")};

static size_t position_of(struct text name, const struct text *names, size_t count) {
    size_t i = 0;
    while (i < count && !text_equal_caseless(name, names[i]))
        i++;
    return i;
}

static unsigned flag_of(struct text name) {
    size_t position = position_of(name, flag_names, COUNT_OF(flag_names));
    return position < COUNT_OF(flag_names) ? 1U << position : 0;
}

static int64_t seconds_of(struct text digits) {
    int64_t seconds = digits.length ? 0 : SECONDS_ABSENT;
    for (size_t i = 0; i < digits.length; i++) {
        if (!ascii_is_digit(digits.data[i]))
            return SECONDS_ABSENT;
        seconds = MIN(seconds * 10 + (digits.data[i] - '0'), MOST_SECONDS);
    }
    return seconds;
}

struct cache_control cache_control_none(void) {
    struct cache_control control = {0};
    for (size_t i = 0; i < CONTROL_DURATIONS; i++)
        control.seconds[i] = SECONDS_ABSENT;
    return control;
}

/* Origins do write "max-age=60; private", and that `private` must not be missed. */
static bool is_separator(int byte) {
    return byte == ',' || byte == ';' || ascii_is_blank(byte);
}

static bool is_in_argument(int byte) {
    return !is_separator(byte);
}

static bool is_in_name(int byte) {
    return !is_separator(byte) && byte != '=';
}

/* Takes a quoted string, and gives what is between its quotes. */
static bool take_quoted(struct cursor *cursor, struct text *inside) {
    struct cursor ahead = *cursor;
    if (!cursor_accept(&ahead, '"'))
        return false;
    *inside = ahead.rest;
    for (int byte; (byte = cursor_next(&ahead)) != '"';)
        if (byte == CURSOR_END || (byte == '\\' && cursor_next(&ahead) == CURSOR_END))
            return false;
    inside->length -= ahead.rest.length + 1;
    *cursor = ahead;
    return true;
}

static void apply_directive(struct cache_control *control, struct text name, struct text argument) {
    control->flags |= flag_of(name);
    size_t which = position_of(name, duration_names, CONTROL_DURATIONS);
    if (which == CONTROL_DURATIONS)
        return;
    int64_t seconds = which == MAX_STALE && !argument.data ? MOST_SECONDS : seconds_of(argument);
    int64_t earlier = control->seconds[which];
    bool is_in_doubt =
        seconds == SECONDS_ABSENT || (earlier != SECONDS_ABSENT && earlier != seconds);
    control->seconds[which] = is_in_doubt ? 0 : seconds;
}

static void read_line(struct text line, struct cache_control *control) {
    for (struct cursor cursor = cursor_of(line); !cursor_at_end(&cursor);) {
        cursor_take_while(&cursor, is_separator);
        struct text name = cursor_take_while(&cursor, is_in_name);
        struct text argument = TEXT_NONE;
        if (cursor_accept(&cursor, '=') && !take_quoted(&cursor, &argument))
            argument = cursor_take_while(&cursor, is_in_argument);
        apply_directive(control, name, argument);
    }
}

struct cache_control cache_control_read(const struct fields *fields) {
    struct cache_control control = cache_control_none();
    VECTOR_FOR_EACH (const struct field, field, fields)
        if (field->id == FIELD_CACHE_CONTROL)
            read_line(field->value, &control);
    return control;
}

/* What follows reads a dictionary of structured fields (RFC 9651, 4.2.2). */

static bool is_digit(int byte) {
    return ascii_is_digit(byte);
}

static bool is_blank(int byte) {
    return ascii_is_blank(byte);
}

static bool is_in_key(int byte) {
    return (byte >= 'a' && byte <= 'z') || ascii_is_digit(byte) || (byte && strchr("_-.*", byte));
}

static bool is_in_token(int byte) {
    return ascii_is_alphanumeric(byte) || (byte && strchr("!#$%&'*+-.^_`|~:/", byte));
}

static bool is_in_base64(int byte) {
    return ascii_is_alphanumeric(byte) || byte == '+' || byte == '/' || byte == '=';
}

static bool take_key(struct cursor *cursor, struct text *key) {
    *key = cursor_take_while(cursor, is_in_key);
    return key->length && (ascii_is_letter(key->data[0]) || key->data[0] == '*');
}

static bool skip_number(struct cursor *cursor) {
    cursor_accept(cursor, '-');
    size_t digits = cursor_take_while(cursor, is_digit).length;
    return digits && digits <= MOST_INTEGER_DIGITS &&
           (!cursor_accept(cursor, '.') || cursor_take_while(cursor, is_digit).length);
}

static bool skip_bare_item(struct cursor *cursor) {
    struct text inside;
    int first = cursor_peek(cursor);
    if (first == '"' || cursor_accept(cursor, '%'))
        return take_quoted(cursor, &inside);
    if (cursor_accept(cursor, '?'))
        return cursor_accept(cursor, '0') || cursor_accept(cursor, '1');
    if (cursor_accept(cursor, ':')) {
        cursor_take_while(cursor, is_in_base64);
        return cursor_accept(cursor, ':');
    }
    if (first == '*' || ascii_is_letter(first))
        return cursor_take_while(cursor, is_in_token).length > 0;
    cursor_accept(cursor, '@');
    return skip_number(cursor);
}

static bool skip_parameters(struct cursor *cursor) {
    while (cursor_accept(cursor, ';')) {
        struct text key;
        cursor_take_while(cursor, is_blank);
        if (!take_key(cursor, &key) || (cursor_accept(cursor, '=') && !skip_bare_item(cursor)))
            return false;
    }
    return true;
}

static bool skip_value(struct cursor *cursor) {
    if (!cursor_accept(cursor, '('))
        return skip_bare_item(cursor);
    for (;;) {
        cursor_take_while(cursor, is_blank);
        if (cursor_accept(cursor, ')'))
            return true;
        if (!skip_bare_item(cursor) || !skip_parameters(cursor))
            return false;
    }
}

/* The last member of a name counts, and a duration that is not an integer is left out. */
static bool read_member(struct cursor *cursor, struct cache_control *control) {
    struct text key;
    struct text value = TEXT("?1");
    if (!take_key(cursor, &key))
        return false;
    if (cursor_accept(cursor, '=')) {
        value = cursor->rest;
        if (!skip_value(cursor))
            return false;
        value.length -= cursor->rest.length;
    }
    control->flags &= ~flag_of(key);
    control->flags |= text_equal(value, TEXT("?0")) ? 0 : flag_of(key);
    size_t which = position_of(key, duration_names, CONTROL_DURATIONS);
    if (which < CONTROL_DURATIONS)
        control->seconds[which] = seconds_of(value);
    return skip_parameters(cursor);
}

static bool read_dictionary(struct text line, struct cache_control *control) {
    struct cursor cursor = cursor_of(line);
    do {
        cursor_take_while(&cursor, is_blank);
        if (!read_member(&cursor, control))
            return false;
        cursor_take_while(&cursor, is_blank);
    } while (cursor_accept(&cursor, ','));
    return cursor_at_end(&cursor);
}

bool targeted_control_read(const struct fields *fields, struct cache_control *control) {
    bool was_found = false;
    *control = cache_control_none();
    VECTOR_FOR_EACH (const struct field, field, fields) {
        if (!text_equal_caseless(field->name, TEXT("CDN-Cache-Control")))
            continue;
        if (!read_dictionary(field->value, control))
            return false;
        was_found = true;
    }
    return was_found;
}

struct text fields_find(const struct fields *fields, struct text name) {
    VECTOR_FOR_EACH (const struct field, field, fields)
        if (field->name.length == name.length && text_equal_caseless(field->name, name))
            return field->value;
    return TEXT_NONE;
}

int64_t age_read(const struct fields *fields) {
    struct text list = fields_find(fields, TEXT("Age"));
    int64_t seconds = seconds_of(text_trim(text_split(&list, ',')));
    return MAX(seconds, 0);
}

bool date_read(struct text text, int64_t *seconds) {
    char storage[LONGEST_DATE];
    struct text date = text.length ? text_lower_into(text, storage, sizeof storage) : TEXT_NONE;
    size_t zone = text_ends_with(date, TEXT("gmt")) ? date.length - strlen("gmt") : date.length;
    for (size_t i = 0; i < date.length; i++)
        if (ascii_is_letter(storage[i]) &&
            (i == 0 || i >= zone || !ascii_is_letter(storage[i - 1])))
            storage[i] = (char)(storage[i] - 'a' + 'A');
    return http_date_parse(date, seconds);
}

bool field_has_tags(const struct field *field) {
    return text_equal_caseless(field->name, TEXT("Surrogate-Key")) ||
           text_equal_caseless(field->name, TEXT("Cache-Tag"));
}

static bool is_between_tags(int byte) {
    return byte == ',' || ascii_is_blank(byte);
}

static bool is_in_tag(int byte) {
    return !is_between_tags(byte);
}

struct text tags_next(struct text *list) {
    struct cursor cursor = cursor_of(*list);
    cursor_take_while(&cursor, is_between_tags);
    struct text tag = cursor_take_while(&cursor, is_in_tag);
    *list = cursor.rest;
    return tag;
}

bool content_range_read(struct text value, struct byte_range *range, uint64_t *size) {
    struct cursor cursor = cursor_of(text_skip(value, strlen("bytes ")));
    uint64_t last;
    if (!text_starts_with_caseless(value, TEXT("bytes ")) ||
        !cursor_number(&cursor, &range->start) || !cursor_accept(&cursor, '-') ||
        !cursor_number(&cursor, &last) || !cursor_accept(&cursor, '/') ||
        !cursor_number(&cursor, size) || !cursor_at_end(&cursor))
        return false;
    range->end = last + 1;
    return range->start <= last && last < *size && *size <= INT64_MAX;
}
