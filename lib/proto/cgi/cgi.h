/*
 * What FastCGI, uWSGI and SCGI share: a request made of parameters, and a CGI response (RFC 3875).
 * The last two add only a head before the request's body, so their writers are here too.
 */
#pragma once

#include "base/buffer.h"
#include "http/message.h"

struct cgi_request {
    /* No name or value has a NUL, and none of the names is CONTENT_LENGTH. */
    const struct fields *parameters;
    struct text content_length; /* Digits, or empty for a request that has no body. */
    struct text suffix;         /* For uWSGI: the packet's last bytes. */
};

/* Whether the parameters fit in a uWSGI packet, beside any CONTENT_LENGTH and a suffix. */
bool uwsgi_parameters_fit(const struct fields *parameters, size_t suffix_length);
void uwsgi_write_head(const struct cgi_request *request, uint8_t modifier1, uint8_t modifier2,
                      struct buffer *out);
void scgi_write_head(const struct cgi_request *request, struct buffer *out);

/* Reads a response's head from bytes that may be split anywhere. */
struct cgi_parser {
    struct arena *arena;
    struct head_limits limits;
    struct response *response;
    char *line; /* The arena's copy of the line so far. */
    size_t line_length, line_capacity;
    size_t bytes, lines;
    bool is_whole;
    bool lacks_memory;
    const char *error;
};

/* The response is filled in with texts from the arena. */
void cgi_begin_response(struct cgi_parser *parser, struct arena *arena, struct head_limits limits,
                        struct response *response);
/*
 * Takes bytes off `input`, and none beyond the end of the head. Returns false, with `error` set, if
 * the head is invalid. The status comes from an HTTP status line, Status or Location.
 */
MUST_USE bool cgi_parse_head(struct cgi_parser *parser, struct text *input);
