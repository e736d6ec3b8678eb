/* The library's only way to say anything: lines handed to the host's sink. */
#pragma once

#include "base/compiler.h"

#include <edge/server.h>

struct log {
    edge_log_sink *sink;
    void *user;
    _Atomic int64_t level; /* A reload may change it. */
    const char *label;     /* These two may be NULL. */
    const char *const *details;
};

/* `level` is an EDGE_LOG_* value. Control bytes in the arguments can't break the line. */
PRINTF_LIKE(3, 4) void log_write(const struct log *log, int level, const char *format, ...);
