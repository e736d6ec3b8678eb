/* Stamping log lines and writing them. */
#include "log.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

/* The most that Linux writes to a pipe in one piece. */
enum {
    LONGEST_LINE = 4096
};

int log_open(struct log *log, const char *path) {
    log->descriptor =
        path ? open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0644) : STDERR_FILENO;
    return log->descriptor < 0 ? errno : 0;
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

void log_line(const struct log *log, int64_t level, const char *message) {
    char line[LONGEST_LINE];
    time_t now = time(NULL);
    struct tm parts = {0};
    gmtime_r(&now, &parts);
    size_t length = strftime(line, sizeof line, "%Y-%m-%dT%H:%M:%SZ ", &parts);
    size_t room = sizeof line - length;
    int wanted = snprintf(line + length, room, "[%s] %s", level_name(level), message);
    length += (size_t)wanted < room ? (size_t)wanted : room - 1;
    line[length++] = '\n';
    /* There is nowhere to report any other failure. */
    while (write(log->descriptor, line, length) < 0 && errno == EINTR)
        continue;
}

void log_record(void *user, const edge_log_record *record) {
    log_line(user, record->level, record->message);
}
