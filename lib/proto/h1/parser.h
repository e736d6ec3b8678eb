/* Reads one HTTP/1 message from bytes that may be split anywhere. */
#pragma once

#include "http/message.h"

#include <llhttp.h>

enum h1_framing {
    H1_NO_BODY,
    H1_LENGTH,
    H1_CHUNKED,
    H1_UNTIL_CLOSE
};

enum h1_result {
    H1_MORE,
    H1_DONE,
    H1_INVALID
};

/* Where a chunked body has got to. */
enum h1_chunk_stage {
    H1_BEFORE_SIZE,
    H1_IN_SIZE,
    H1_AFTER_SIZE,
    H1_IN_EXTENSION,
    H1_IN_QUOTES,
    H1_AFTER_BACKSLASH,
    H1_IN_DATA,
    H1_AFTER_DATA,
    H1_IN_TRAILERS,
};

/* A text that arrives in pieces. */
struct h1_token {
    char *data;
    size_t length;
    size_t capacity;
};

struct h1_parser {
    llhttp_t llhttp;
    struct field *field; /* The field that llhttp is reading. */
    struct arena *arena;
    struct head_limits limits;
    struct request *request; /* Only one of these two is set. */
    struct response *response;
    struct fields *fields;

    struct h1_token token;
    struct text method; /* Copied to the request, with the version, once the head is whole. */
    size_t overhead;    /* Bytes that aren't body, counted against the head's limit. */
    bool target_is_whole;
    bool head_is_whole;
    bool is_http_1_0;
    bool has_bare_lfs; /* The request line ends in a bare LF, so every line of the head must. */
    bool awaits_lf;
    enum h1_chunk_stage chunk_stage;

    /* Set if a line of a response was repaired or dropped. */
    bool was_repaired;
    bool may_continue; /* The last line was a field that was kept, so a folded line joins it. */
    uint32_t line_count;

    /* Known once the head is whole. */
    enum h1_framing framing;
    uint64_t remaining;        /* Bytes left of an H1_LENGTH body, or of a chunk. */
    uint64_t body_input_bytes; /* Counted by the parser's owner, with the framing. */
    bool keep_alive;
    bool body_is_whole;
    bool answers_head;
    struct fields trailers; /* Set for a response, once its body is whole. */

    /* These are set after H1_INVALID. */
    int error_status; /* What a client should be told. */
    const char *error;
};

/* The message, which starts zeroed, is filled in with texts from the arena. */
void h1_begin_request(struct h1_parser *parser, struct arena *arena, struct head_limits limits,
                      struct request *request);
/* An interim response is a message of its own. Malformed fields are repaired or dropped. */
void h1_begin_response(struct h1_parser *parser, struct arena *arena, struct head_limits limits,
                       struct response *response, bool answers_head);

/* Takes bytes off `input`, and none beyond the end of the head. */
MUST_USE enum h1_result h1_parse_head(struct h1_parser *parser, struct text *input);

/*
 * Takes bytes off `input`, none beyond the end of the message, and points `data` at up to `limit`
 * bytes of the body among them.
 */
MUST_USE enum h1_result h1_parse_body(struct h1_parser *parser, struct text *input, size_t limit,
                                      struct text *data);

/* After a 101, all that follows is the body. */
void h1_switch_protocols(struct h1_parser *parser);

/* The rest is for this folder. Each function that fails returns false through h1_refuse(). */

/*
 * The overhead that each chunk of data may add: enough for its size line, not for endless
 * extensions.
 */
enum {
    H1_OVERHEAD_PER_CHUNK = 128
};

/* Takes one line of a head or of trailers off `input`, or as much of it as has come. */
MUST_USE bool h1_read_line(struct h1_parser *parser, struct text *input);
/* Both are given the arena's copy of a whole line, with its LF. */
MUST_USE bool h1_read_request_line(struct h1_parser *parser, struct text whole);
MUST_USE bool h1_read_response_line(struct h1_parser *parser, struct text whole);
/* Refuses part of a line at once, since another protocol, such as TLS, may never send an LF. */
MUST_USE bool h1_check_unfinished_request(struct h1_parser *parser, struct text piece);
/* Starts llhttp, once the first line has been read. */
MUST_USE bool h1_begin_fields(struct h1_parser *parser);
MUST_USE bool h1_feed(struct h1_parser *parser, struct text bytes);
/*
 * Parses a line, which is `whole` without its line end. Returns NULL or llhttp's objection, and
 * refuses nothing.
 */
MUST_USE const char *h1_parse_field(struct h1_parser *parser, struct text line, struct text whole,
                                    struct field *field);
/* Call this at the empty line after a head or trailers. */
MUST_USE bool h1_end_section(struct h1_parser *parser);
/* Whether some reader might take the line's name for Content-Length or Transfer-Encoding. */
bool h1_resembles_framing(struct text line);
/* The contract is that of h1_parse_body(). */
MUST_USE bool h1_read_chunks(struct h1_parser *parser, struct text *input, size_t limit,
                             struct text *data);
MUST_USE bool h1_finish_request_head(struct h1_parser *parser);
MUST_USE bool h1_finish_response_head(struct h1_parser *parser);
bool h1_refuse(struct h1_parser *parser, int status, const char *reason);
bool h1_refuse_too_large(struct h1_parser *parser);
