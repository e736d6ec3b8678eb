/* Finding the delimiters between a body's parts (RFC 2046, 5.1.1). */
#include "proto/multipart/multipart.h"

#include "base/buffer.h"

enum state {
    IN_CONTENT, /* Of a part, or of the preamble. */
    AFTER_DELIMITER,
    AFTER_DASH,
    IN_PADDING,
    AFTER_CARRIAGE_RETURN,
    IN_HEAD,
    IN_EPILOGUE,
    FAILED
};

static bool is_boundary(struct text boundary) {
    for (size_t i = 0; i < boundary.length; i++)
        if (boundary.data[i] < ' ' || boundary.data[i] > '~' || boundary.data[i] == '\\')
            return false;
    return boundary.length && boundary.length <= LONGEST_BOUNDARY;
}

bool multipart_begin(struct multipart *parser, struct text content_type) {
    struct text rest = text_skip(content_type, text_find(content_type, ';'));
    struct text type = text_trim(text_head(content_type, content_type.length - rest.length));
    struct text boundary = TEXT_NONE;
    for (struct text name, value; multipart_take_parameter(&rest, &name, &value);)
        if (text_equal_caseless(name, TEXT("boundary")))
            boundary = boundary.data ? TEXT("") : value;
    if (!text_equal_caseless(type, TEXT("multipart/form-data")) || rest.length ||
        !is_boundary(boundary))
        return false;
    /* The first delimiter needs no line break before it. */
    *parser = (struct multipart){.state = IN_CONTENT, .matched = 2};
    struct buffer delimiter = buffer_over(parser->delimiter, sizeof parser->delimiter);
    buffer_append(&delimiter, TEXT("\r\n--"));
    buffer_append(&delimiter, boundary);
    parser->delimiter_length = delimiter.length;
    return true;
}

static enum multipart_event fail(struct multipart *parser, const char *fault) {
    parser->state = FAILED;
    parser->fault = fault;
    return MULTIPART_MALFORMED;
}

/* Where the delimiter starts, or could if the input went on. Otherwise the input's length. */
static size_t find_delimiter(const struct multipart *parser, struct text input) {
    struct text delimiter = {parser->delimiter, parser->delimiter_length};
    for (struct text rest = input;; rest = text_skip(rest, 1)) {
        rest = text_skip(rest, text_find(rest, '\r'));
        if (text_starts_with(rest, text_head(delimiter, rest.length)))
            return input.length - rest.length;
    }
}

/*
 * Returns the next bytes that are certainly content. Only the delimiter's first byte is a carriage
 * return, so after a mismatch no match can have begun inside the bytes that did match.
 */
static struct text take_content(struct multipart *parser, struct text *input) {
    struct text content = text_head(*input, parser->matched ? 0 : find_delimiter(parser, *input));
    *input = text_skip(*input, content.length);
    while (!content.length && input->length && parser->state == IN_CONTENT) {
        if (input->data[0] != parser->delimiter[parser->matched]) {
            content = (struct text){parser->delimiter, parser->matched};
            parser->matched = 0;
            break;
        }
        *input = text_skip(*input, 1);
        if (++parser->matched == parser->delimiter_length) {
            parser->matched = 0;
            parser->state = AFTER_DELIMITER;
        }
    }
    return content;
}

static enum state state_after(enum state state, char byte) {
    if (state == AFTER_DASH)
        return byte == '-' ? IN_EPILOGUE : FAILED;
    if (state == AFTER_CARRIAGE_RETURN)
        return byte == '\n' ? IN_HEAD : FAILED;
    if (state == AFTER_DELIMITER && byte == '-')
        return AFTER_DASH;
    return ascii_is_blank(byte) ? IN_PADDING : byte == '\r' ? AFTER_CARRIAGE_RETURN : FAILED;
}

/* A part has ended only once the rest of the delimiter's line has proved to be right. */
static enum multipart_event take_line_byte(struct multipart *parser, char byte) {
    parser->state = state_after(parser->state, byte);
    if (parser->state == FAILED)
        return fail(parser, "a part's content has the boundary in it");
    if (!parser->is_in_part || (parser->state != IN_HEAD && parser->state != IN_EPILOGUE))
        return MULTIPART_NEEDS_MORE;
    parser->is_in_part = false;
    return MULTIPART_PART_ENDS;
}

static enum multipart_event take_head_byte(struct multipart *parser, char byte) {
    if (parser->head_length == sizeof parser->head)
        return fail(parser, "a part's headers are too long");
    parser->head[parser->head_length++] = byte;
    struct text head = {parser->head, parser->head_length};
    if (byte != '\n' ||
        (!text_ends_with(head, TEXT("\r\n\r\n")) && !text_equal(head, TEXT("\r\n"))))
        return MULTIPART_NEEDS_MORE;
    const char *fault = part_head_parse(parser->head, head.length - 2, &parser->part);
    if (fault)
        return fail(parser, fault);
    parser->head_length = 0;
    parser->state = IN_CONTENT;
    parser->is_in_part = true;
    return MULTIPART_PART_BEGINS;
}

static enum multipart_event step(struct multipart *parser, struct text *input, struct text *data) {
    if (parser->state == IN_CONTENT) {
        *data = take_content(parser, input);
        return data->length && parser->is_in_part ? MULTIPART_DATA : MULTIPART_NEEDS_MORE;
    }
    char byte = input->data[0];
    *input = text_skip(*input, parser->state == IN_EPILOGUE ? input->length : 1);
    if (parser->state == IN_EPILOGUE)
        return MULTIPART_NEEDS_MORE;
    return parser->state == IN_HEAD ? take_head_byte(parser, byte) : take_line_byte(parser, byte);
}

enum multipart_event multipart_next(struct multipart *parser, struct text *input,
                                    struct text *data) {
    enum multipart_event event =
        parser->state == FAILED ? MULTIPART_MALFORMED : MULTIPART_NEEDS_MORE;
    while (event == MULTIPART_NEEDS_MORE && input->length)
        event = step(parser, input, data);
    return event;
}

bool multipart_is_whole(const struct multipart *parser) {
    return parser->state == IN_EPILOGUE;
}
