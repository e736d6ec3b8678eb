/*
 * Loaded into Wine's server by scripts/wine. Once a socket is ready, the server of Wine 8 spins
 * until the waiting program has taken the news, and so keeps that program off a busy machine's
 * core. This makes it pause after any turn in which it has read no request.
 */
#include <stdbool.h>
#include <sys/epoll.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static bool has_read;

ssize_t read(int descriptor, void *bytes, size_t size) {
    has_read = true;
    return syscall(SYS_read, descriptor, bytes, size);
}

int epoll_wait(int set, struct epoll_event *events, int count, int timeout_ms) {
    if (!has_read)
        nanosleep(&(struct timespec){.tv_nsec = 20000}, NULL);
    has_read = false;
    return epoll_pwait(set, events, count, timeout_ms, NULL);
}
