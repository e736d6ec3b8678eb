/* The error log. */
#pragma once

#include <edge/edge.h>
#include <stdbool.h>

struct log {
    char *path;
    int descriptor;
    edge_syslog *syslog;           /* If set, the log has no path and no descriptor. */
    _Atomic unsigned long dropped; /* Lines that a pipe, socket or terminal had no room for. */
    _Atomic bool is_mid_line;      /* The last write was cut short. */
};

/*
 * A NULL path is standard error. `provided` is a descriptor for the path, which is duplicated, or
 * negative. These two return zero or an errno value.
 */
int log_open(struct log *log, const char *path, int provided);
/* Whether log_open() would work. It makes no file, which a check run as root would then own. */
int log_check(const char *path);
/* Opens the path again, or else keeps the old file. */
void log_reopen(struct log *log, int provided);
/* Whether `path` still names the file that the log has open. */
bool log_is_at(const struct log *log, const char *path);
/* Makes `log` write to the file of `other`, which still needs closing. */
void log_take_over(struct log *log, struct log *other);
void log_close(struct log *log);

/* Makes one write, so that lines from several threads or processes never mix. It waits only on
 * Windows, for a pipe or a console. */
void log_write(struct log *log, const edge_log_record *record, bool as_json);
/* The same for a line of plain text. */
void log_line(struct log *log, int64_t level, const char *message);
