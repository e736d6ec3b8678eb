/* A page's variables, the values that name them, and the expressions that compare them. */
#include "modules/ssi/ssi.h"

#include "base/cursor.h"
#include "exchange/variables.h"
#include "io/system.h"

enum {
    LONGEST_NAME = 256,
    LONGEST_TIME = 256
};

static struct ssi_name *find_name(const struct ssi_names *names, struct text name) {
    VECTOR_FOR_EACH (struct ssi_name, each, names)
        if (text_equal_caseless(each->name, name))
            return each;
    return NULL;
}

struct ssi_value ssi_find(const struct ssi_names *names, struct text name) {
    const struct ssi_name *found = find_name(names, name);
    return found ? found->value : (struct ssi_value){0};
}

bool ssi_define(struct ssi_names *names, struct arena *arena, struct text name,
                struct ssi_value value) {
    struct ssi_value kept = {.plain = arena_copy(arena, value.plain)};
    kept.in_uri =
        text_equal(value.plain, value.in_uri) ? kept.plain : arena_copy(arena, value.in_uri);
    if (!kept.plain.data || !kept.in_uri.data)
        return false;
    struct ssi_name *found = find_name(names, name);
    if (found) {
        found->value = kept;
        return true;
    }
    name = arena_copy(arena, name);
    return name.data && names->count < SSI_MOST_NAMES &&
           VECTOR_PUSH(arena, names, (struct ssi_name){name, kept});
}

struct text ssi_time(struct exchange *exchange, struct text format, bool is_local) {
    struct io *io = exchange_loop(exchange)->io;
    char storage[2][LONGEST_TIME];
    struct buffer spelled = buffer_over(storage[0], LONGEST_TIME);
    struct buffer time = buffer_over(storage[1], LONGEST_TIME);
    buffer_append(&spelled, format);
    if (buffer_string(&spelled))
        system_format_time((int64_t)(io->backend->wall_time(io) / SECOND), is_local, storage[0],
                           &time);
    return arena_copy(&exchange->arena, buffer_text(&time));
}

/* nginx tells a missing value from an empty one, and only these have an empty one. */
static bool is_defined_though_empty(struct exchange *exchange, const struct template_part *part,
                                    struct text name) {
    if (part->slot)
        return true;
    if (text_starts_with(name, TEXT("arg_")))
        return uri_find_pair(exchange->query, '&', part->text).data != NULL;
    return field_name_is_among(name, EDGE_LIST("is_args", "https", "invalid_referer"));
}

static struct ssi_value look_up_built_in(struct exchange *exchange, struct text name) {
    const struct snapshot *snapshot = exchange->session.lease->snapshot;
    struct template_part part = {.kind = PART_VARIABLE,
                                 .slot = snapshot_find_slot(snapshot, false, name)};
    part.variable = variable_find(snapshot, name, &part.text);
    struct value value;
    if ((!part.variable && !part.slot) || !variable_value(exchange, &part, &value) ||
        (!value.text.length && !is_defined_though_empty(exchange, &part, name)))
        return (struct ssi_value){0};
    if (!value.decoded)
        return (struct ssi_value){value.text, value.text};
    struct composition encoded;
    composition_begin(&encoded, exchange, 0);
    value_encode(value, URI_PATH, &encoded.text);
    struct text in_uri = composition_end(&encoded);
    return (struct ssi_value){in_uri.data ? value.text : TEXT_NONE, in_uri};
}

/* Each value takes room in the arena, so a name is looked up once however often a page has it. */
struct ssi_value ssi_variable(struct ssi_page *page, struct text name) {
    struct exchange *exchange = page->edited.exchange;
    const struct ssi_name *found = find_name(&page->request->variables, name);
    found = found ? found : find_name(&page->built_in, name);
    if (found || name.length > LONGEST_NAME || page->built_in.count == SSI_MOST_NAMES)
        return found ? found->value : (struct ssi_value){0};
    struct ssi_name fresh = {.name = arena_copy_lower(&exchange->arena, name)};
    bool is_local = text_equal(fresh.name, TEXT("date_local"));
    if (is_local || text_equal(fresh.name, TEXT("date_gmt")))
        fresh.value.plain = fresh.value.in_uri = ssi_time(exchange, page->time_format, is_local);
    else if (fresh.name.data)
        fresh.value = look_up_built_in(exchange, fresh.name);
    page->has_failed = page->has_failed || !fresh.name.data ||
                       !VECTOR_PUSH(&exchange->arena, &page->built_in, fresh);
    return fresh.value;
}

static bool is_in_name(int byte) {
    return ascii_is_alphanumeric(byte) || byte == '_';
}

/* Takes what follows a "$", or nothing if that is no name. */
static struct text take_name(struct cursor *cursor) {
    struct cursor ahead = *cursor;
    bool is_braced = cursor_accept(&ahead, '{');
    struct text name = cursor_take_while(&ahead, is_in_name);
    if (!name.length || (is_braced && !cursor_accept(&ahead, '}')))
        return TEXT_NONE;
    *cursor = ahead;
    return name;
}

void ssi_expand(struct ssi_page *page, struct text written, bool is_for_uri, struct buffer *out) {
    for (struct cursor cursor = cursor_of(written); !cursor_at_end(&cursor);) {
        char byte = (char)cursor_next(&cursor);
        struct text name = byte == '$' ? take_name(&cursor) : TEXT_NONE;
        if (byte == '\\' && text_contains(TEXT("\\\"'$"), (char)cursor_peek(&cursor)))
            byte = (char)cursor_next(&cursor);
        struct ssi_value value = {{&byte, 1}, {&byte, 1}};
        if (name.data)
            value = ssi_variable(page, name);
        if (is_for_uri)
            uri_encode(value.in_uri, URI_SENT, out);
        else
            buffer_append(out, value.plain);
    }
}

static bool define_groups(struct ssi_page *page, const struct regex *regex, struct text subject,
                          const struct regex_span *spans) {
    struct ssi_request *request = page->request;
    for (size_t i = 0; i < regex_group_count(regex); i++) {
        char digits[LONGEST_NUMBER];
        struct text name = regex_group_name(regex, i);
        struct text group = spans[i].start == REGEX_UNSET
                                ? TEXT("")
                                : text_skip(text_head(subject, spans[i].end), spans[i].start);
        struct ssi_value value = {group, group};
        if (!ssi_define(&request->variables, request->arena, number_text(digits, i), value) ||
            (name.data && !ssi_define(&request->variables, request->arena, name, value)))
            return false;
    }
    return true;
}

static const char *match(struct ssi_page *page, struct text pattern, struct text subject,
                         bool *holds) {
    struct exchange *exchange = page->edited.exchange;
    if (page->request->regexes++ >= SSI_MOST_REGEXES)
        return "there are too many regexes";
    page->work += SSI_WORK_PER_TURN;
    struct arena arena;
    struct problem problem;
    struct regex_span spans[REGEX_GROUPS];
    arena_init(&arena, exchange->arena.memory, MIB);
    const struct regex *regex = regex_compile(&arena, pattern, false, &problem);
    enum regex_result result =
        regex ? regex_match(regex, exchange->session.services->regex, subject, spans)
              : REGEX_FAILED;
    *holds = result == REGEX_MATCH;
    bool has_failed =
        result == REGEX_FAILED || (*holds && !define_groups(page, regex, subject, spans));
    arena_release(&arena);
    return has_failed ? "the regex is invalid, or too costly" : NULL;
}

static bool is_in_operand(int byte) {
    return byte == '$' || byte == '{' || byte == '}' || is_in_name(byte);
}

static const char *compare(struct ssi_page *page, struct text left, struct text operand,
                           bool *holds) {
    bool is_regex = text_starts_with(operand, TEXT("/"));
    if (is_regex && (operand.length < 2 || !text_ends_with(operand, TEXT("/"))))
        return "a regex must end with a slash";
    if (is_regex)
        operand = text_skip(text_head(operand, operand.length - 1), 1);
    else if (text_starts_with(operand, TEXT("\\/")))
        operand = text_skip(operand, 1);
    struct buffer right =
        buffer_growing(NULL, 0, page->edited.exchange->arena.memory, SSI_LARGEST_TEXT);
    ssi_expand(page, operand, false, &right);
    *holds = text_equal(left, buffer_text(&right));
    const char *fault = right.failed ? "the expression is too long"
                        : is_regex   ? match(page, buffer_text(&right), left, holds)
                                     : NULL;
    buffer_release(&right);
    return fault;
}

const char *ssi_evaluate(struct ssi_page *page, struct text expression, bool *holds) {
    struct cursor cursor = cursor_of(expression);
    struct text operand = cursor_take_while(&cursor, is_in_operand);
    cursor_take_while(&cursor, ascii_is_blank);
    bool is_alone = cursor_at_end(&cursor);
    bool is_negated = cursor_accept_text(&cursor, TEXT("!="));
    if (!is_alone && !is_negated && !cursor_accept(&cursor, '='))
        return "the expression is invalid";
    cursor_take_while(&cursor, ascii_is_blank);
    struct buffer left =
        buffer_growing(NULL, 0, page->edited.exchange->arena.memory, SSI_LARGEST_TEXT);
    ssi_expand(page, operand, false, &left);
    *holds = left.length != 0;
    const char *fault = left.failed ? "the expression is too long"
                        : is_alone  ? NULL
                                    : compare(page, buffer_text(&left), cursor.rest, holds);
    *holds = *holds != is_negated;
    buffer_release(&left);
    return fault;
}
