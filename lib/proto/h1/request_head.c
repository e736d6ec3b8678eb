/*
 * A request's head and trailers, line by line. Another proxy may have read the same bytes before
 * us, so a line that two readers could take in two ways is refused, never repaired.
 */
#include "proto/h1/parser.h"

#include "base/cursor.h"

static bool is_space(int byte) {
    return byte == ' ';
}

/* Takes a word and the spaces after it. */
static struct text take_word(struct cursor *cursor) {
    struct text word = text_split(&cursor->rest, ' ');
    cursor_take_while(cursor, is_space);
    return word;
}

/* A minor version above 1 is compatible with 1.1 (RFC 9110, 2.5). */
static bool read_version(struct h1_parser *parser, struct text version) {
    if (text_equal(version, TEXT("HTTP/1.1")))
        return true;
    struct cursor cursor = cursor_of(version);
    uint64_t major = 0;
    uint64_t minor = 0;
    if (version.length &&
        !(cursor_accept_text(&cursor, TEXT("HTTP/")) && cursor_number(&cursor, &major) &&
          cursor_accept(&cursor, '.') && cursor_number(&cursor, &minor) && cursor_at_end(&cursor)))
        return h1_refuse(parser, 400, "not HTTP");
    parser->is_http_1_0 = minor == 0;
    return major == 1 || h1_refuse(parser, 505, "the version is not HTTP/1.0 or HTTP/1.1");
}

static bool read_request_line(struct h1_parser *parser, struct text line) {
    struct cursor cursor = cursor_of(line);
    struct text method = take_word(&cursor);
    struct text target = take_word(&cursor);
    struct text version = take_word(&cursor);
    if (!field_name_is_valid(method) || !target.length || !field_value_is_valid(target) ||
        text_contains(target, '\t') || !cursor_at_end(&cursor))
        return h1_refuse(parser, 400, "the request line is invalid");
    if (target.length > parser->limits.line_bytes)
        return h1_refuse_too_large(parser);
    parser->method = method;
    parser->request->target = target;
    parser->target_is_whole = true;
    return read_version(parser, version) && h1_begin_fields(parser);
}

/*
 * A name that is merely odd hides no other line or name from any parser, and a framing field means
 * nothing among the trailers.
 */
static bool may_be_dropped(const struct h1_parser *parser, struct text line) {
    struct text name = text_head(line, text_find(line, ':'));
    for (size_t i = 0; i < name.length; i++)
        if ((unsigned char)name.data[i] <= ' ' || name.data[i] == 0x7f)
            return false;
    return name.length && name.length < line.length && field_value_is_valid(line) &&
           (field_name_is_valid(name) ? parser->head_is_whole : !h1_resembles_framing(name));
}

static bool read_field(struct h1_parser *parser, struct text line, struct text whole) {
    struct field field;
    const char *fault = h1_parse_field(parser, line, whole, &field);
    if (fault)
        return may_be_dropped(parser, line) || h1_refuse(parser, 400, fault);
    if (field.name.length + field.value.length > parser->limits.line_bytes)
        return h1_refuse_too_large(parser);
    struct fields *fields = parser->head_is_whole ? &parser->request->trailers : parser->fields;
    if (fields->count >= parser->limits.fields)
        return parser->head_is_whole ? h1_refuse(parser, 400, "there are too many trailers")
                                     : h1_refuse(parser, 431, "the head has too many fields");
    return fields_add(fields, parser->arena, field) || h1_refuse(parser, 503, "out of memory");
}

bool h1_read_request_line(struct h1_parser *parser, struct text whole) {
    bool ends_in_bare_lf = !text_ends_with(whole, TEXT("\r\n"));
    struct text line = text_head(whole, whole.length - (ends_in_bare_lf ? 1 : 2));
    if (!parser->target_is_whole) {
        parser->has_bare_lfs = ends_in_bare_lf;
        return !line.length || read_request_line(parser, line);
    }
    if (ends_in_bare_lf != (parser->has_bare_lfs && !parser->head_is_whole))
        return h1_refuse(parser, 400, "lines end in both LF and CRLF");
    return line.length ? read_field(parser, line, whole) : h1_end_section(parser);
}

bool h1_check_unfinished_request(struct h1_parser *parser, struct text piece) {
    piece.length -= text_ends_with(piece, TEXT("\r"));
    return field_value_is_valid(piece) || h1_refuse(parser, 400, "a line has a control byte");
}
