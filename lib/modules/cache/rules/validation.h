/* Validating a stored response, updating it, and answering conditions from it (RFC 9111, 4.3). */
#pragma once

#include "http/conditional.h"

bool has_validator(const struct fields *response);
/* Fills in the fields that ask whether `stored` is current, and returns how many: two at most. */
uint32_t validation_conditions(const struct fields *stored, struct field conditions[2]);
/* Whether a 304, or the answer to a HEAD, is about the stored response (4.3.4 and 4.3.5). */
bool validation_confirms(const struct fields *stored, const struct fields *answer);
/* Adds to `merged` the stored fields, as that answer updates them (3.2). Nothing is copied. */
MUST_USE bool validation_merge(const struct fields *stored, const struct fields *answer,
                               struct fields *merged, struct arena *arena);

/* Whether a response's field may be stored (3.1). `all` is the fields that it came with. */
bool field_is_storable(const struct field *field, const struct fields *all);

/* Whether If-None-Match or If-Modified-Since says that the client has the response (4.3.2). */
bool client_has_response(const struct fields *request, const struct fields *response);
/* The validators that If-Range may match, which are the strong ones. */
struct validators strong_validators(const struct fields *response);
/* Whether the field belongs in a 304 that stands for its response (RFC 9110, 15.4.5). */
bool field_belongs_in_304(const struct field *field);
