/* Makes a request of the decoded fields of an HTTP/2 or HTTP/3 head (RFC 9113 8.2 and 8.3). */
#pragma once

#include "http/message.h"

struct field_section {
    struct arena *arena;
    struct head_limits limits;
    struct request *request;

    size_t bytes; /* Counted as HTTP/1 would write them, so a limit means the same everywhere. */
    size_t count;
    struct text scheme;
    struct text protocol;
    char *cookies;
    size_t cookies_capacity;
    uint32_t cookies_index; /* Where Cookie is in the request's fields. */

    /* These are set after a refusal. */
    int error_status; /* What the client should be told. */
    const char *error;
    bool malformed; /* The head breaks the protocol, which calls for a reset. */
};

/* The request starts zeroed but for its version, and is filled in with copies from the arena. */
void field_section_begin(struct field_section *section, struct arena *arena,
                         struct head_limits limits, struct request *request);

/* Once a field is refused the rest are ignored, and field_section_finish() fails. */
void field_section_add(struct field_section *section, struct text name, struct text value);

/*
 * `ended` says that the stream ended with the head. The request gets a Host field if it had none.
 * An extended CONNECT stays a CONNECT, with its :protocol as the `upgrade`.
 */
MUST_USE bool field_section_finish(struct field_section *section, bool ended);

/* The limits apply to trailers apart from the head. */
MUST_USE bool field_section_add_trailer(struct field_section *section, struct text name,
                                        struct text value);
