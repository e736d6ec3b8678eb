/* W3C Trace Context: this server's span in a request's trace. */
#pragma once

#include "pipeline/compile.h"

extern const struct schema tracing_schema;
