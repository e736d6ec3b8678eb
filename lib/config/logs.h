/* Access logs as a snapshot has them. */
#pragma once

#include "config/template.h"

struct log_format {
    const struct template *line;
    int64_t escape; /* An EDGE_ESCAPE_* value. */
};

/* One for each distinct path. */
struct log_target {
    const char *path; /* Empty for standard error. */
    const edge_origin *origin;
    struct log_file *file; /* The server's, attached before the snapshot serves. */
};

struct access_log {
    const struct log_target *target;
    const struct log_format *format;
    const struct template *condition; /* May be NULL. */
};

struct access_logs {
    struct access_log *items;
    uint32_t count, capacity;
};
