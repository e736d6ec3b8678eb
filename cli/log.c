/* Stamping log lines and writing them. */
#include "log.h"

#include "log_file.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The most that Linux writes to a pipe in one piece. */
enum {
    LONGEST_LINE = 4096
};

int log_open(struct log *log, const char *path, int provided) {
    *log = (struct log){.path = path ? strdup(path) : NULL};
    if (path && !log->path)
        return ENOMEM;
    log->descriptor =
        provided >= 0 ? log_file_duplicate(provided) : edge_log_open(path ? path : "", NULL);
    if (log->descriptor >= 0 || !path)
        return 0;
    int error = errno;
    free(log->path);
    log->path = NULL;
    return error;
}

bool log_is_at(const struct log *log, const char *path) {
    if (!path || !log->path)
        return path == log->path;
    return strcmp(path, log->path) == 0 && log_file_is_at(log, path);
}

void log_take_over(struct log *log, struct log *other) {
    if (!log_file_replace(log, other))
        return;
    free(log->path);
    log->path = other->path;
    other->path = NULL;
}

void log_reopen(struct log *log, int provided) {
    struct log fresh;
    if (log_is_at(log, log->path))
        return;
    if (log_open(&fresh, log->path, provided) != 0) {
        log_line(log, EDGE_LOG_ERROR, "can't reopen the error log, so it goes on here");
        return;
    }
    log_take_over(log, &fresh);
    log_close(&fresh);
}

void log_close(struct log *log) {
    log_file_close(log->descriptor);
    free(log->path);
}

static const char *level_name(int64_t level) {
    return level == EDGE_LOG_ERROR     ? "error"
           : level == EDGE_LOG_WARNING ? "warn"
           : level == EDGE_LOG_INFO    ? "info"
                                       : "debug";
}

static bool write_line(struct log *log, int64_t level, const char *message) {
    char line[LONGEST_LINE];
    struct tm parts = log_file_time();
    size_t length = strftime(line, sizeof line, "%Y-%m-%dT%H:%M:%SZ ", &parts);
    size_t room = sizeof line - length;
    int wanted = snprintf(line + length, room, "[%s] %s", level_name(level), message);
    length += (size_t)wanted < room ? (size_t)wanted : room - 1;
    line[length++] = '\n';
    return log_file_write(log, line, length);
}

static void report_drops(struct log *log) {
    unsigned long dropped = atomic_exchange(&log->dropped, 0);
    if (!dropped)
        return;
    char message[sizeof "error log: lines dropped: 18446744073709551615"];
    snprintf(message, sizeof message, "error log: lines dropped: %lu", dropped);
    if (!write_line(log, EDGE_LOG_ERROR, message))
        atomic_fetch_add(&log->dropped, dropped);
}

void log_line(struct log *log, int64_t level, const char *message) {
    if (atomic_load(&log->dropped))
        report_drops(log);
    if (!write_line(log, level, message))
        atomic_fetch_add(&log->dropped, 1);
}
