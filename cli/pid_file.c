/* Writing the pid file, and signalling through it. */
#include "pid_file.h"

#include "reader/pool.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

int pid_file_claim(const char *path) {
    int descriptor = open(path, O_WRONLY | O_CREAT | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK, 0644);
    if (descriptor < 0)
        return -errno;
    bool is_locked = fcntl(descriptor, F_SETLK, &(struct flock){.l_type = F_WRLCK}) == 0;
    if (is_locked && ftruncate(descriptor, 0) == 0 &&
        dprintf(descriptor, "%d\n", (int)getpid()) > 0)
        return descriptor;
    int error = !is_locked && errno == EACCES ? EAGAIN : errno;
    close(descriptor);
    return -error;
}

void pid_file_release(int descriptor, const char *path) {
    /* Without root the file may have to stay, and then should name no process. */
    if (unlink(path) != 0 && ftruncate(descriptor, 0) != 0)
        fprintf(stderr, "edge-cli: can't remove \"%s\": %s\n", path, strerror(errno));
    close(descriptor);
}

static const struct action {
    const char *name;
    int signals[2]; /* Two of one kind could merge into one. */
} actions[] = {
    {"reload", {SIGHUP}},
    {"reopen", {SIGUSR1}},
    {"quit", {SIGQUIT}},
    {"stop", {SIGTERM, SIGINT}},
};

static const struct action *find_action(const char *name) {
    for (size_t i = 0; i < COUNT_OF(actions); i++)
        if (equal(actions[i].name, name))
            return &actions[i];
    return NULL;
}

bool pid_file_knows(const char *action) {
    return find_action(action) != NULL;
}

/* Zero if nobody has the lock, or a negated errno value. */
static pid_t find_holder(const char *path) {
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (descriptor < 0)
        return errno == ENOENT ? 0 : -errno;
    struct flock lock = {.l_type = F_RDLCK};
    pid_t holder = fcntl(descriptor, F_GETLK, &lock) != 0 ? -errno
                   : lock.l_type == F_UNLCK               ? 0
                   : lock.l_pid > 0                       ? lock.l_pid
                                                          : -ESRCH;
    close(descriptor);
    return holder;
}

bool pid_file_signal(const char *path, const char *action) {
    if (!path) {
        fputs("edge-cli: -s finds the server by the config's pid directive, and it has none\n",
              stderr);
        return false;
    }
    const int *signals = find_action(action)->signals;
    pid_t holder = find_holder(path);
    if (holder > 0 && kill(holder, signals[0]) == 0) {
        if (signals[1])
            kill(holder, signals[1]);
        return true;
    }
    fprintf(stderr, "edge-cli: can't signal the server of \"%s\": %s\n", path,
            holder == 0 ? "none is running" : strerror(holder < 0 ? -holder : errno));
    return false;
}
