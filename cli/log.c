/* Stamping log lines and writing them. */
#include "log.h"

#include "json.h"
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
    if (log->syslog)
        edge_syslog_close(log->syslog);
    else
        log_file_close(log->descriptor);
    free(log->path);
}

static const char *level_name(int64_t level) {
    return level == EDGE_LOG_ERROR     ? "error"
           : level == EDGE_LOG_WARNING ? "warn"
           : level == EDGE_LOG_INFO    ? "info"
                                       : "debug";
}

/* A line that is being made. What doesn't fit is left out. */
struct line {
    char text[LONGEST_LINE];
    size_t length;
};

/* A value may be cut short, but there is always room to close the object. */
static void add_member(struct line *line, const char *name, const char *value) {
    enum {
        FRAME = sizeof ",\"\":\"\"}\n"
    };
    if (line->length + strlen(name) + FRAME >= sizeof line->text)
        return;
    line->length += (size_t)snprintf(line->text + line->length, sizeof line->text - line->length,
                                     "%c\"%s\":\"", line->length ? ',' : '{', name);
    line->length += json_escape(line->text + line->length,
                                sizeof line->text - line->length - sizeof "\"}\n", value);
    line->text[line->length++] = '"';
}

static void format_json(struct line *line, const char *time, const edge_log_record *record) {
    add_member(line, "time", time);
    add_member(line, "level", level_name(record->level));
    add_member(line, "message", record->message);
    for (const char *const *detail = record->details; detail && *detail; detail += 2)
        add_member(line, detail[0], detail[1]);
    line->text[line->length++] = '}';
    line->text[line->length] = '\0';
}

static bool write_line(struct log *log, const edge_log_record *record, bool as_json) {
    struct line line = {.length = 0};
    char time[sizeof "2000-01-01T00:00:00Z"] = "";
    struct tm parts = log_file_time();
    strftime(time, sizeof time, "%Y-%m-%dT%H:%M:%SZ", &parts);
    if (as_json)
        format_json(&line, time, record);
    else
        snprintf(line.text, sizeof line.text, "%s [%s] %s", time, level_name(record->level),
                 record->message);
    if (log->syslog)
        return edge_syslog_write(log->syslog, record->level, line.text) == EDGE_OK;
    line.length = strlen(line.text);
    line.text[line.length++] = '\n';
    return log_file_write(log, line.text, line.length);
}

static void report_drops(struct log *log, bool as_json) {
    unsigned long dropped = atomic_exchange(&log->dropped, 0);
    if (!dropped)
        return;
    char message[sizeof "error log: lines dropped: 18446744073709551615"];
    snprintf(message, sizeof message, "error log: lines dropped: %lu", dropped);
    if (!write_line(log, EDGE_OPTIONS(edge_log_record, .message = message, .level = EDGE_LOG_ERROR),
                    as_json))
        atomic_fetch_add(&log->dropped, dropped);
}

void log_write(struct log *log, const edge_log_record *record, bool as_json) {
    if (atomic_load(&log->dropped))
        report_drops(log, as_json);
    if (!write_line(log, record, as_json))
        atomic_fetch_add(&log->dropped, 1);
}

void log_line(struct log *log, int64_t level, const char *message) {
    log_write(log, EDGE_OPTIONS(edge_log_record, .message = message, .level = level), false);
}
