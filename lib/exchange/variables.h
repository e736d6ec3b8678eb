/* Variables' values, and templates expanded with each value encoded for where it goes. */
#pragma once

#include "exchange/exchange.h"
#include "http/uri.h"

/* A text that is built up and then moved into the exchange's arena. */
struct composition {
    struct exchange *exchange;
    struct buffer text;
    char storage[512];
};

/* The text may grow to 64 KiB beyond `own_bytes`. It must not be moved, and must be ended. */
void composition_begin(struct composition *composition, struct exchange *exchange,
                       size_t own_bytes);
/* Absent if anything didn't fit. */
MUST_USE struct text composition_end(struct composition *composition);
/* Adds "?" and the query, unless that is empty. */
void compose_query(struct composition *composition, struct text query);

enum context {
    CONTEXT_PLAIN,  /* Bodies, file paths and comparisons: nothing is encoded. */
    CONTEXT_HEADER, /* Decoded text is encoded. */
    CONTEXT_URI,    /* Also encodes the bytes of raw text that a URI can't hold. */
    CONTEXT_QUERY,  /* A URI, after its "?". */
};

/* Absent if the result is too long, or memory is out. */
MUST_USE struct text template_expand(struct exchange *exchange, const struct template *template,
                                     enum context context);
/* For a new path: the template's own text counts as decoded, and raw values are marked. */
MUST_USE struct value template_expand_path(struct exchange *exchange,
                                           const struct template *template);

/* For a variable's new value, which is later written as the template itself would have been. */
MUST_USE struct value template_evaluate(struct exchange *exchange, const struct template *template);
/* The value of the slot's map; absent on failure. */
MUST_USE struct value map_evaluate(struct exchange *exchange, const struct slot *slot);

/* Whether a text counts as true in a condition, as in nginx. */
static inline bool text_is_true(struct text text) {
    return text.length && !text_equal(text, TEXT("0"));
}

struct value value_slice(struct value value, size_t start, size_t end);
/* Encodes what is decoded as that part of a URI, and passes the rest as URI_SENT. */
void value_encode(struct value value, enum uri_part part, struct buffer *out);

/* On a match, its groups become the exchange's. */
MUST_USE enum regex_result pattern_match(struct exchange *exchange, const struct pattern *pattern,
                                         struct value subject);

/* Empty for a variable that isn't set. False only when memory is out. */
MUST_USE bool variable_value(struct exchange *exchange, const struct template_part *part,
                             struct value *value);
/* The text isn't copied. False when memory is out. */
MUST_USE bool variable_set(struct exchange *exchange, const struct slot *slot, struct value value);
/* The text is absent unless the variable has been set. */
struct value variable_get(const struct exchange *exchange, const struct slot *slot);
/* Gives a subrequest the values that its parent has so far. False when memory is out. */
MUST_USE bool variables_copy(struct exchange *to, const struct exchange *from);
/* Moves those values into the exchange's own arena. False when memory is out. */
MUST_USE bool variables_keep(struct exchange *exchange);
/* Moves a value's text into the arena, unless it is absent. False when memory is out. */
MUST_USE bool value_keep(struct arena *arena, struct value *value);
/* The client's X-Forwarded-For with the client added; absent on failure. */
MUST_USE struct text exchange_forwarded_for(struct exchange *exchange);
MUST_USE struct text exchange_client_ip(struct exchange *exchange);
/* Absent on failure. */
MUST_USE struct text exchange_request_id(struct exchange *exchange);
/* 128 new random bits; absent on failure. */
MUST_USE struct text exchange_random_hex(struct exchange *exchange);

/* The `get` of a variable that never has a value. */
struct text variable_is_empty(struct exchange *exchange, struct text member);

extern const struct variable request_variables[], session_variables[], outcome_variables[],
    connection_variables[], tls_variables[];
/* For variables: a field by the name that a variable gives it, and a time as in "1.250". */
struct text field_text(struct exchange *exchange, const struct fields *fields, struct text name);
void write_seconds(uint64_t nanoseconds, struct buffer *out);
