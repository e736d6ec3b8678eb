/* Reporting diagnostics, without repeats. */
#include "reader/diagnostics.h"

#include <stdarg.h>
#include <stdio.h>

/* A message may quote an argument, and an argument may be of any length. */
enum {
    LONGEST_MESSAGE = 512
};

static bool is_repeat(const struct diagnostics *diagnostics, enum severity severity,
                      struct position position, const char *message) {
    for (size_t i = 0; i < diagnostics->count; i++) {
        const struct diagnostic *known = &diagnostics->items[i];
        bool same_place = known->position.source == position.source &&
                          known->position.line == position.line &&
                          known->position.column == position.column;
        if ((same_place || severity == SEVERITY_NOTE) && equal(known->message, message))
            return true;
    }
    return false;
}

static void report(const struct reader_setup *setup, enum severity severity,
                   struct position position, const char *message) {
    static const int levels[SEVERITY_COUNT] = {EDGE_LOG_ERROR, EDGE_LOG_WARNING, EDGE_LOG_INFO};
    const edge_origin *origin = EDGE_ORIGIN(.file = position.source ? position.source->name : NULL,
                                            .line = position.line, .column = position.column);
    setup->report(setup->user, EDGE_OPTIONS(edge_diagnostic, .origin = origin->file ? origin : NULL,
                                            .message = message, .level = levels[severity]));
}

bool diagnose(struct diagnostics *diagnostics, enum severity severity, struct position position,
              const char *format, ...) {
    if (diagnostics->counts[severity] == MOST_DIAGNOSTICS)
        return false;
    char message[LONGEST_MESSAGE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    if (is_repeat(diagnostics, severity, position, message))
        return false;
    const char *kept = pool_string(diagnostics->pool, message);
    diagnostics->items[diagnostics->count++] = (struct diagnostic){position, kept};
    diagnostics->counts[severity]++;
    report(diagnostics->pool->setup, severity, position, message);
    return false;
}
