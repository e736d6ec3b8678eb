/*
 * A response's head and trailers, line by line. Upstreams are often small devices, and what they
 * say is written afresh for the client, so a malformed line is repaired or dropped, unless it could
 * be read as saying where the body ends.
 */
#include "proto/h1/parser.h"

#include "base/cursor.h"

static bool read_status_line(struct h1_parser *parser, struct text line) {
    struct cursor cursor = cursor_of(line);
    uint64_t minor = 0;
    uint64_t status = 0;
    if (!cursor_accept_text(&cursor, TEXT("HTTP/")))
        return h1_refuse(parser, 400, "not HTTP");
    if (!cursor_accept_text(&cursor, TEXT("1.")) || !cursor_number(&cursor, &minor))
        return h1_refuse(parser, 505, "the version is not HTTP/1.0 or HTTP/1.1");
    bool is_set_off = cursor_take_while(&cursor, ascii_is_blank).length > 0;
    size_t before = cursor.rest.length;
    if (!is_set_off || !cursor_number(&cursor, &status) || before - cursor.rest.length != 3 ||
        status < 100)
        return h1_refuse(parser, 400, "the status line is invalid");
    if (text_contains(cursor.rest, '\r'))
        return h1_refuse(parser, 400, "the status line has a bare CR");
    parser->is_http_1_0 = minor == 0;
    parser->response->status = (int)status;
    parser->response->reason =
        field_value_is_valid(cursor.rest) ? text_trim(cursor.rest) : TEXT("");
    return h1_begin_fields(parser);
}

/* Some readers start a new line at a bare CR, or take a folded line for a field of its own. */
static bool hides_framing(struct text text) {
    while (text.length) {
        struct text part = text_split(&text, '\r');
        if (text_contains(part, ':') && h1_resembles_framing(part))
            return true;
    }
    return false;
}

/* Says whether the line may be repaired or dropped. */
static bool tolerate(struct h1_parser *parser, struct text line, bool is_framing) {
    parser->was_repaired = true;
    return (!is_framing && !hides_framing(line)) ||
           h1_refuse(parser, 400, "a malformed line makes the body's framing ambiguous");
}

/* The text is the parser's own copy. RFC 9110, 5.5, allows spaces in place of such bytes. */
static struct text blank_out_controls(struct text value) {
    for (size_t i = 0; i < value.length; i++)
        if (!field_value_is_valid(text_head(text_skip(value, i), 1)))
            ((char *)value.data)[i] = ' ';
    return text_trim(value);
}

static struct fields *section_of(struct h1_parser *parser) {
    return parser->head_is_whole ? &parser->trailers : parser->fields;
}

static bool read_continuation(struct h1_parser *parser, struct text line) {
    struct fields *fields = section_of(parser);
    struct field *last = parser->may_continue ? &fields->items[fields->count - 1] : NULL;
    if (!tolerate(parser, line, last && h1_resembles_framing(last->name)))
        return false;
    if (!last)
        return true;
    line = blank_out_controls(line);
    struct text start = arena_join(parser->arena, last->value, TEXT(" "));
    struct text joined = start.data ? arena_join(parser->arena, start, line) : TEXT_NONE;
    last->value = joined.data ? text_trim(joined) : last->value;
    return joined.data || h1_refuse(parser, 503, "out of memory");
}

/* llhttp also refuses a well-formed line that repeats the framing. rules.c judges such lines. */
static bool repair_field(struct h1_parser *parser, struct text line, struct field *field) {
    size_t colon = text_find(line, ':');
    *field = (struct field){text_head(line, colon), text_trim(text_skip(line, colon + 1)), 0};
    if (colon == line.length || !field_name_is_valid(field->name) ||
        !field_value_is_valid(field->value)) {
        if (!tolerate(parser, line, h1_resembles_framing(line)))
            return false;
        field->name = text_trim(field->name);
        field->value = blank_out_controls(field->value);
        parser->may_continue = colon < line.length && field_name_is_valid(field->name);
    }
    field->id = field_identify(field->name);
    return true;
}

static bool read_field(struct h1_parser *parser, struct text line, struct text whole) {
    struct field field;
    parser->may_continue = true;
    if (h1_parse_field(parser, line, whole, &field) && !repair_field(parser, line, &field))
        return false;
    return !parser->may_continue || fields_add(section_of(parser), parser->arena, field) ||
           h1_refuse(parser, 503, "out of memory");
}

bool h1_read_response_line(struct h1_parser *parser, struct text whole) {
    struct text line = text_head(whole, whole.length - 1);
    while (text_ends_with(line, TEXT("\r")))
        line.length--;
    if (!line.length && whole.length > strlen("\r\n"))
        return h1_refuse(parser, 400, "it is unclear where the head ends");
    if (!parser->response->status)
        return !line.length || read_status_line(parser, line);
    if (!line.length)
        return h1_end_section(parser);
    if (++parser->line_count > parser->limits.fields)
        return h1_refuse(parser, 431, "the head has too many fields");
    return ascii_is_blank(line.data[0]) ? read_continuation(parser, line)
                                        : read_field(parser, line, whole);
}
