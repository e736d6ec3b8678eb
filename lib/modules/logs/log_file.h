/* One access log's file, and the lines that wait for it. Only the writer's thread changes it. */
#pragma once

#include "base/list.h"
#include "io/appender.h"
#include "loop/log.h"
#include "modules/logs/syslog.h"

struct log_file {
    struct link link;    /* In the writer's list of all files. */
    struct link waiting; /* Among the files that have lines to write. */
    const char *path;    /* Empty for standard error. */
    const struct log *log;
    struct appender appender;
    struct edge_syslog *syslog; /* If set, it takes the place of `appender`. */
    struct buffer backlog;
    size_t begun; /* How much of the backlog's first line is already in the file. */
    bool is_full; /* A pipe had no room at the last try. */

    _Atomic uint64_t dropped; /* A count of lines, which workers add to as well. */
    uint64_t reported;
    int error; /* Why lines were last dropped; zero if they came too fast. */
};

/*
 * Takes over `descriptor`, or returns it if it is an error. Returns zero or a negated errno value.
 * `path` and `log` must outlive the file.
 */
MUST_USE int log_file_open(struct log_file *file, const char *path, int descriptor,
                           const struct memory *memory, const struct log *log);
/* The same for a path that names a syslog server. */
MUST_USE bool log_file_open_syslog(struct log_file *file, const char *path,
                                   const struct memory *memory, const struct log *log,
                                   struct problem *problem);
/* Lines that are still waiting are dropped, and reported. */
void log_file_close(struct log_file *file);
/* If the path can't be opened, lines keep going to the old file. */
void log_file_reopen(struct log_file *file);
/* Switches to `descriptor`, which it takes over. */
void log_file_replace(struct log_file *file, int descriptor);

/* `line` ends with its line break. */
void log_file_add(struct log_file *file, struct text line);
/* Writes what there is room for, and sets `is_full` if the rest must be tried again. */
void log_file_flush(struct log_file *file);

/* Any thread may call this. */
void log_file_count_drop(struct log_file *file);
/* Logs how many lines have been dropped since the last report, if any have. */
void log_file_report(struct log_file *file);

static inline const char *log_path_name(const char *path) {
    return path[0] ? path : "stderr";
}
