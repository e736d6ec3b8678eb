/* Writing a value into a log line so that it stays one value. */
#pragma once

#include "base/buffer.h"

/* `escape` is an EDGE_ESCAPE_* value. */
void escape_write(struct text value, int64_t escape, struct buffer *out);
