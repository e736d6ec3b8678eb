/* Formatting a log line. */
#include "loop/log.h"

#include "base/problem.h"

void log_write(const struct log *log, int level, const char *format, ...) {
    if (!log->sink || level > log->level)
        return;
    struct problem line;
    va_list arguments;
    va_start(arguments, format);
    problem_vset(&line, format, arguments);
    va_end(arguments);
    log->sink(log->user, EDGE_OPTIONS(edge_log_record, .message = line.message, .level = level,
                                      .label = log->label, .details = log->details));
}
