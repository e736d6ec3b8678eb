/*
 * Makes a response of what an HTTP/2 or HTTP/3 stream delivers, and checks that its heads, its body
 * and its trailers fit together (RFC 9113 8.1 to 8.3, RFC 9114 4.1 to 4.3).
 */
#pragma once

#include "http/message.h"

enum response_stage {
    RESPONSE_IN_HEAD,
    RESPONSE_IN_BODY,
    RESPONSE_ENDED,
};

/* It starts zeroed but for the first three members. Its texts are copies from the arena. */
struct response_section {
    struct arena *arena;
    struct head_limits
        limits; /* All of the heads share one limit, and the trailers have another. */
    bool answers_head;

    enum response_stage stage;
    VECTOR(struct response) interims;
    struct response head; /* The final head, from RESPONSE_IN_BODY on. */
    struct fields trailers;
    size_t field_bytes; /* Counted as HTTP/1 would write them. */
    size_t head_bytes;  /* The same for the heads alone, once they are whole. */
    uint64_t body_bytes;

    const char *error; /* Once this is set, all else is ignored. */
    bool lacks_memory;
};

/* After the final head, fields are trailers. */
void response_section_add(struct response_section *section, struct text name, struct text value);
/* A head, interim or final, is whole. */
void response_section_end_head(struct response_section *section);
/* Returns whether these bytes belong to the body. */
MUST_USE bool response_section_add_body(struct response_section *section, size_t count);
void response_section_end(struct response_section *section);
