/* Writing the pid file, and signalling through it. */
#define _GNU_SOURCE /* NOLINT: the C library chose this name, and has F_OFD_SETLK behind it. */

#include "posix/pid_file.h"

#include "pool.h"
#include "posix/control.h"
#include "system.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

/*
 * There are two locks. The first belongs to the descriptor, so it lasts even if the server opens
 * and closes the file for a request. The second belongs to the process and would be lost then, but
 * it tells the holder's pid as seen from the namespace of whoever asks.
 */
enum {
    DESCRIPTOR_LOCK_BYTE,
    PROCESS_LOCK_BYTE
};

#if !defined(F_OFD_SETLK)
#define F_OFD_SETLK F_SETLK
#endif

static struct flock lock_on(off_t byte, short type) {
    return (struct flock){.l_type = type, .l_start = byte, .l_len = 1};
}

static int open_locked(const char *path, int flags) {
    int descriptor = open(path, O_WRONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK | flags, 0644);
    if (descriptor < 0)
        return -errno;
    struct flock by_descriptor = lock_on(DESCRIPTOR_LOCK_BYTE, F_WRLCK);
    struct flock by_process = lock_on(PROCESS_LOCK_BYTE, F_WRLCK);
    bool is_locked = fcntl(descriptor, F_OFD_SETLK, &by_descriptor) == 0 &&
                     fcntl(descriptor, F_SETLK, &by_process) == 0;
    if (is_locked && ftruncate(descriptor, 0) == 0)
        return descriptor;
    int error = !is_locked && errno == EACCES ? EAGAIN : errno;
    close(descriptor);
    return -error;
}

int pid_file_prepare(const char *path) {
    int stale = open_locked(path, 0);
    if (stale >= 0) {
        pid_file_release(stale, path);
        return 0;
    }
    if (stale != -ENOENT)
        return stale;
    char copy[PATH_MAX];
    snprintf(copy, sizeof copy, "%s", path);
    return access(dirname(copy), W_OK | X_OK) == 0 ? 0 : -errno;
}

int pid_file_claim(const char *path) {
    return open_locked(path, O_CREAT);
}

int pid_file_write(int descriptor, pid_t pid) {
    char line[sizeof "2147483647\n"];
    int length = snprintf(line, sizeof line, "%d\n", (int)pid);
    /* The file is cut afterwards, so that a script that reads it never finds it empty. */
    bool is_written =
        pwrite(descriptor, line, (size_t)length, 0) == length && ftruncate(descriptor, length) == 0;
    return is_written ? 0 : -errno;
}

void pid_file_inherit(int descriptor) {
    struct flock by_process = lock_on(PROCESS_LOCK_BYTE, F_WRLCK);
    struct flock by_descriptor = lock_on(DESCRIPTOR_LOCK_BYTE, F_WRLCK);
    fcntl(descriptor, F_SETLKW, &by_process);
    /* Where this lock belongs to the descriptor, it has never been let go. */
    fcntl(descriptor, F_OFD_SETLK, &by_descriptor);
}

void pid_file_release(int descriptor, const char *path) {
    /* Without root the file may have to stay, and then should name no process. */
    if (unlink(path) != 0 && ftruncate(descriptor, 0) != 0)
        fprintf(stderr, "edge-cli: can't remove \"%s\": %s\n", path, strerror(errno));
    close(descriptor);
}

static const struct action {
    const char *name;
    int signals[2]; /* Two signals of one kind could merge into one. */
} actions[] = {
    {"reload", {SIGHUP}}, {"upgrade", {SIGUSR2}},      {"reopen", {SIGUSR1}},
    {"quit", {SIGQUIT}},  {"stop", {SIGTERM, SIGINT}},
};

static const struct action *find_action(const char *name) {
    for (size_t i = 0; i < COUNT_OF(actions); i++)
        if (equal(actions[i].name, name))
            return &actions[i];
    return NULL;
}

/* The server makes the file before it writes its pid, so an empty file is waited for. */
static pid_t read_pid(int descriptor) {
    enum {
        TRIES = 100
    };
    const struct timespec pause = {.tv_nsec = 10000000};
    char text[sizeof "2147483647\n"] = "";
    for (int i = 0; i < TRIES && pread(descriptor, text, sizeof text - 1, 0) == 0; i++)
        nanosleep(&pause, NULL);
    long pid = strtol(text, NULL, 10);
    return pid > 0 && pid <= INT_MAX ? (pid_t)pid : -ESRCH;
}

static pid_t holder_of(int descriptor) {
    struct flock by_descriptor = lock_on(DESCRIPTOR_LOCK_BYTE, F_RDLCK);
    struct flock by_process = lock_on(PROCESS_LOCK_BYTE, F_RDLCK);
    if (fcntl(descriptor, F_GETLK, &by_descriptor) != 0)
        return -errno;
    if (by_descriptor.l_type == F_UNLCK)
        return 0;
    pid_t written = read_pid(descriptor);
    if (fcntl(descriptor, F_GETLK, &by_process) != 0 || by_process.l_type == F_UNLCK)
        return written;
    return by_process.l_pid > 0 ? by_process.l_pid : -ESRCH;
}

/* Returns the holder's pid, zero if nobody has the lock, or a negated errno value. */
static pid_t find_holder(const char *path) {
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (descriptor < 0)
        return errno == ENOENT ? 0 : -errno;
    pid_t holder = holder_of(descriptor);
    close(descriptor);
    return holder;
}

bool signal_server(const char *path, const char *action) {
    const int *signals = find_action(action)->signals;
    pid_t holder = find_holder(path);
    bool waits = holder && (equal(action, "reload") || equal(action, "upgrade"));
    enum control_outcome outcome = waits ? control_request_change(path, action) : CONTROL_NO_SOCKET;
    if (outcome != CONTROL_NO_SOCKET)
        return outcome == CONTROL_SUCCEEDED;
    if (holder > 0 && kill(holder, signals[0]) == 0) {
        if (waits)
            fprintf(stderr,
                    "edge-cli: warning: the server has no socket beside its pid file, so only its "
                    "log tells how the %s went\n",
                    action);
        if (signals[1])
            kill(holder, signals[1]);
        return true;
    }
    fprintf(stderr, "edge-cli: can't signal the server of \"%s\": %s\n", path,
            holder == 0 ? "none is running" : strerror(holder < 0 ? -holder : errno));
    return false;
}
