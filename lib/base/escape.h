/* Writing a value into a log line so that it stays one value. */
#pragma once

#include "base/buffer.h"

/* `escape` is an EDGE_ESCAPE_* value. */
void escape_write(struct text value, int64_t escape, struct buffer *out);
/* For the inside of a Prometheus label's value. What isn't UTF-8 is spelled out, as \\xHH. */
void escape_label(struct text text, struct buffer *out);
/* For text, or a value in double quotes, in HTML or XML. */
void escape_markup(struct text text, struct buffer *out);
