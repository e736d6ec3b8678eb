/* Reading the traceparent header. */
#pragma once

#include "base/text.h"

enum {
    TRACE_ID_DIGITS = 32,
    SPAN_ID_DIGITS = 16,
    TRACE_SAMPLED = 1,
    TRACE_ID_IS_RANDOM = 2
};

struct traceparent {
    struct text trace_id, parent_id;
    int flags; /* Only those that are known. */
};

MUST_USE bool traceparent_parse(struct text value, struct traceparent *parsed);
