/*
 * llhttp judges the syntax of fields and chunks. It is given a line at a time and runs with no
 * lenient flag, so whatever it takes is strictly valid, and the rest is ours to repair or refuse.
 */
#include "proto/h1/parser.h"

static struct h1_parser *parser_of(llhttp_t *llhttp) {
    return CONTAINER_OF(llhttp, struct h1_parser, llhttp);
}

static int on_name(llhttp_t *llhttp, const char *bytes, size_t count) {
    struct field *field = parser_of(llhttp)->field;
    if (field && count)
        field->name = (struct text){bytes, count};
    return 0;
}

static int on_value(llhttp_t *llhttp, const char *bytes, size_t count) {
    struct field *field = parser_of(llhttp)->field;
    if (field && count)
        field->value = text_trim((struct text){bytes, count});
    return 0;
}

/* The rules for a head come first, since they know which status each fault deserves. */
static int on_head_end(llhttp_t *llhttp) {
    (void)llhttp;
    return HPE_PAUSED;
}

static int on_chunk_size(llhttp_t *llhttp) {
    struct h1_parser *parser = parser_of(llhttp);
    parser->remaining = llhttp->content_length;
    parser->chunk_stage = parser->remaining ? H1_IN_DATA : H1_IN_TRAILERS;
    return 0;
}

static int on_chunk_end(llhttp_t *llhttp) {
    parser_of(llhttp)->chunk_stage = H1_BEFORE_SIZE;
    return 0;
}

static const llhttp_settings_t callbacks = {
    .on_header_field = on_name,
    .on_header_value = on_value,
    .on_headers_complete = on_head_end,
    .on_chunk_header = on_chunk_size,
    .on_chunk_complete = on_chunk_end,
};

static bool execute(struct h1_parser *parser, struct text bytes) {
    llhttp_errno_t error = llhttp_execute(&parser->llhttp, bytes.data, bytes.length);
    if (error == HPE_PAUSED)
        llhttp_resume(&parser->llhttp);
    /* What follows an Upgrade request is no business of the parser's. */
    return error == HPE_OK || error == HPE_PAUSED || error == HPE_PAUSED_UPGRADE;
}

bool h1_feed(struct h1_parser *parser, struct text bytes) {
    return execute(parser, bytes) ||
           h1_refuse(parser, 400, llhttp_get_error_reason(&parser->llhttp));
}

/* llhttp knows a fixed list of methods and only ASCII targets, so it gets a plain first line. */
bool h1_begin_fields(struct h1_parser *parser) {
    llhttp_init(&parser->llhttp, parser->request ? HTTP_REQUEST : HTTP_RESPONSE, &callbacks);
    return h1_feed(parser, parser->request ? TEXT("GET / HTTP/1.1\r\n") : TEXT("HTTP/1.1 200\r\n"));
}

const char *h1_parse_field(struct h1_parser *parser, struct text line, struct text whole,
                           struct field *field) {
    if (ascii_is_blank(line.data[0]))
        return "a field is folded";
    /* llhttp can't continue after an error, so its state is saved in case the line fails. */
    llhttp_t before = parser->llhttp;
    *field = (struct field){.value = TEXT("")};
    parser->field = field;
    bool is_valid = text_equal(text_skip(whole, line.length), TEXT("\r\n"))
                        ? execute(parser, whole)
                        : execute(parser, line) && execute(parser, TEXT("\r\n"));
    parser->field = NULL;
    if (is_valid) {
        field->id = field_identify(field->name);
        return NULL;
    }
    const char *fault = llhttp_get_error_reason(&parser->llhttp);
    parser->llhttp = before;
    return fault;
}
