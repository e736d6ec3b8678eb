/* An error log's file on a POSIX system, which is written to without waiting. */
#include "log_file.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <poll.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

int log_file_duplicate(int descriptor) {
    return fcntl(descriptor, F_DUPFD_CLOEXEC, 0);
}

void log_file_close(int descriptor) {
    close(descriptor);
}

static bool has_room(const struct log *log) {
    return poll(&(struct pollfd){.fd = log->descriptor, .events = POLLOUT}, 1, 0) != 0;
}

/* A socket's flags are shared with other programs, so each call says not to wait instead. */
static ssize_t write_at_once(int descriptor, const char *bytes, size_t length) {
    ssize_t count = send(descriptor, bytes, length, MSG_DONTWAIT | MSG_NOSIGNAL);
    return count < 0 && errno == ENOTSOCK ? write(descriptor, bytes, length) : count;
}

bool log_file_write(struct log *log, const char *bytes, size_t length) {
    if (!has_room(log) ||
        (atomic_load(&log->is_mid_line) && write_at_once(log->descriptor, "\n", 1) != 1))
        return false;
    ssize_t count = write_at_once(log->descriptor, bytes, length);
    atomic_store(&log->is_mid_line, count > 0 && (size_t)count < length);
    return count == (ssize_t)length;
}

bool log_file_is_at(const struct log *log, const char *path) {
    struct stat opened;
    struct stat named;
    return fstat(log->descriptor, &opened) == 0 && stat(path, &named) == 0 &&
           opened.st_dev == named.st_dev && opened.st_ino == named.st_ino;
}

bool log_file_replace(struct log *log, struct log *other) {
    /* Replacing the descriptor in one step leaves other threads always a file to write to. */
    if (dup2(other->descriptor, log->descriptor) < 0)
        return false;
    fcntl(log->descriptor, F_SETFD, FD_CLOEXEC);
    return true;
}

struct tm log_file_time(void) {
    time_t now = time(NULL);
    struct tm parts = {0};
    gmtime_r(&now, &parts);
    return parts;
}

/* The library's rule for access logs: root follows no link that another user could have made. */
static bool distrusts_links_at(const char *path) {
    char copy[PATH_MAX];
    snprintf(copy, sizeof copy, "%s", path);
    struct stat folder;
    return geteuid() == 0 && (stat(dirname(copy), &folder) != 0 || folder.st_uid != 0 ||
                              folder.st_mode & (S_IWGRP | S_IWOTH));
}

int log_check(const char *path) {
    struct stat status;
    if (!path || strcmp(path, "/dev/stdout") == 0 || strcmp(path, "/dev/stderr") == 0)
        return 0;
    if (distrusts_links_at(path) && lstat(path, &status) == 0 && S_ISLNK(status.st_mode))
        return ELOOP;
    if (stat(path, &status) == 0)
        return S_ISDIR(status.st_mode) ? EISDIR : access(path, W_OK) == 0 ? 0 : errno;
    if (errno != ENOENT)
        return errno;
    char copy[PATH_MAX];
    snprintf(copy, sizeof copy, "%s", path);
    return access(dirname(copy), W_OK | X_OK) == 0 ? 0 : errno;
}
