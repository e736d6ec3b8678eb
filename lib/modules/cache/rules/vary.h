/* Choosing among stored responses by the request fields that Vary names (RFC 9111, 4.1). */
#pragma once

#include "base/buffer.h"
#include "http/field.h"

/* False for "*", for a name that is not valid, and for the fields that name the client. */
bool vary_can_match(const struct fields *response);
/* Writes the names in all Vary lines, in lower case, with a comma after each. */
void vary_write_names(const struct fields *response, struct buffer *out);
/* Writes a text that two requests share only if they match in all of those fields. */
void vary_write_selector(struct text names, const struct fields *request, struct buffer *out);
