/* What is wrong with a config, or worth knowing. Each is reported once. */
#pragma once

#include "reader/source.h"

enum severity {
    SEVERITY_ERROR,
    SEVERITY_WARNING,
    SEVERITY_NOTE,
    SEVERITY_COUNT
};

/* The limit for each severity. The library stops at the same number. */
enum {
    MOST_DIAGNOSTICS = 100
};

struct diagnostic {
    struct position position;
    const char *message;
};

struct diagnostics {
    struct pool *pool;
    struct diagnostic items[SEVERITY_COUNT * MOST_DIAGNOSTICS];
    size_t count;
    size_t counts[SEVERITY_COUNT];
};

#define NO_POSITION ((struct position){0})

/*
 * Always returns false, so that a check can end with `|| diagnose(...)`. A repeat is dropped: the
 * same message at the same place, or the same note at any place.
 */
bool diagnose(struct diagnostics *diagnostics, enum severity severity, struct position position,
              const char *format, ...) PRINTF_LIKE(4, 5);
