/* Stamping log lines and writing them. */
#include "log.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <poll.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

/* The most that Linux writes to a pipe in one piece. */
enum {
    LONGEST_LINE = 4096
};

static int open_file(const char *path, int flags) {
    return open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC | flags, 0644);
}

int log_open(struct log *log, const char *path) {
    *log = (struct log){.path = path, .descriptor = path ? open_file(path, 0) : STDERR_FILENO};
    return log->descriptor < 0 ? errno : 0;
}

static bool has_room(const struct log *log) {
    return poll(&(struct pollfd){.fd = log->descriptor, .events = POLLOUT}, 1, 0) != 0;
}

static void write_bytes(const struct log *log, const char *bytes, size_t length) {
    /* There is nowhere to report any other failure. */
    while (write(log->descriptor, bytes, length) < 0 && errno == EINTR)
        continue;
}

void log_reopen(const struct log *log) {
    /* A signal handler can't format the time. */
    static const char failure[] = "[error] can't reopen the error log, so it goes on here\n";
    if (!log->path)
        return;
    int fresh = open_file(log->path, O_NONBLOCK);
    /* Replacing the descriptor in one step leaves other threads always a file to write to. */
    if (fresh >= 0 && dup2(fresh, log->descriptor) >= 0)
        fcntl(log->descriptor, F_SETFD, FD_CLOEXEC);
    else if (has_room(log))
        write_bytes(log, failure, sizeof failure - 1);
    if (fresh >= 0)
        close(fresh);
}

int log_check(const char *path) {
    struct stat status;
    if (!path)
        return 0;
    if (stat(path, &status) == 0)
        return S_ISDIR(status.st_mode) ? EISDIR : access(path, W_OK) == 0 ? 0 : errno;
    if (errno != ENOENT)
        return errno;
    char copy[PATH_MAX];
    snprintf(copy, sizeof copy, "%s", path);
    return access(dirname(copy), W_OK | X_OK) == 0 ? 0 : errno;
}

void log_close(struct log *log) {
    if (log->descriptor != STDERR_FILENO)
        close(log->descriptor);
    log->descriptor = STDERR_FILENO;
}

static const char *level_name(int64_t level) {
    return level == EDGE_LOG_ERROR     ? "error"
           : level == EDGE_LOG_WARNING ? "warn"
           : level == EDGE_LOG_INFO    ? "info"
                                       : "debug";
}

static void write_line(const struct log *log, int64_t level, const char *message) {
    char line[LONGEST_LINE];
    time_t now = time(NULL);
    struct tm parts = {0};
    gmtime_r(&now, &parts);
    size_t length = strftime(line, sizeof line, "%Y-%m-%dT%H:%M:%SZ ", &parts);
    size_t room = sizeof line - length;
    int wanted = snprintf(line + length, room, "[%s] %s", level_name(level), message);
    length += (size_t)wanted < room ? (size_t)wanted : room - 1;
    line[length++] = '\n';
    write_bytes(log, line, length);
}

static void report_drops(struct log *log) {
    unsigned long dropped = atomic_exchange(&log->dropped, 0);
    if (!dropped)
        return;
    char message[sizeof "error log: lines dropped: 18446744073709551615"];
    snprintf(message, sizeof message, "error log: lines dropped: %lu", dropped);
    write_line(log, EDGE_LOG_ERROR, message);
}

void log_line(struct log *log, int64_t level, const char *message) {
    if (atomic_load(&log->dropped) && has_room(log))
        report_drops(log);
    if (has_room(log))
        write_line(log, level, message);
    else
        atomic_fetch_add(&log->dropped, 1);
}

void log_record(void *user, const edge_log_record *record) {
    log_line(user, record->level, record->message);
}
