/* The protocols of sd_listen_fds(3) and sd_notify(3). */
#include "posix/systemd.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <time.h>
#include <unistd.h>

enum {
    FIRST_PASSED_DESCRIPTOR = 3,
    MOST_PASSED_DESCRIPTORS = 1024
};

static long number_in(const char *variable) {
    const char *value = getenv(variable);
    return value ? strtol(value, NULL, 10) : 0;
}

/* The passed sockets belong to the whole process, as the environment does. */
static long passed_count;

void systemd_take_sockets(void) {
    long count = number_in("LISTEN_PID") == getpid() ? number_in("LISTEN_FDS") : 0;
    passed_count = count < MOST_PASSED_DESCRIPTORS ? count : MOST_PASSED_DESCRIPTORS;
}

long systemd_socket_count(void) {
    return passed_count;
}

void systemd_inherit_sockets(long count) {
    passed_count = count;
}

void systemd_offer_sockets(edge_server *server) {
    for (int i = 0; i < passed_count; i++)
        edge_socket_adopt(server, EDGE_SOCKET(.descriptor = FIRST_PASSED_DESCRIPTOR + i));
}

bool systemd_has_socket_at(const char *path) {
    for (int i = 0; i < passed_count; i++) {
        struct sockaddr_un address = {0};
        socklen_t size = sizeof address;
        if (getsockname(FIRST_PASSED_DESCRIPTOR + i, (struct sockaddr *)&address, &size) == 0 &&
            address.sun_family == AF_UNIX &&
            strncmp(address.sun_path, path, sizeof address.sun_path) == 0)
            return true;
    }
    return false;
}

int systemd_connect(void) {
    const char *path = getenv("NOTIFY_SOCKET");
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    size_t length = path ? strlen(path) : 0;
    if (length == 0 || length >= sizeof address.sun_path)
        return -1;
    memcpy(address.sun_path, path, length);
    if (path[0] == '@')
        address.sun_path[0] = '\0';
    int manager = socket(AF_UNIX, SOCK_DGRAM, 0);
    socklen_t size = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + length);
    if (manager < 0 || (fcntl(manager, F_SETFD, FD_CLOEXEC) == 0 &&
                        connect(manager, (const struct sockaddr *)&address, size) == 0))
        return manager;
    close(manager);
    return -1;
}

void systemd_notify(int manager, const char *state) {
    struct timespec now;
    if (manager < 0 || clock_gettime(CLOCK_MONOTONIC, &now) != 0)
        return;
    /* The time tells the manager which of its requests a reload answers. */
    dprintf(manager, "%s\nMONOTONIC_USEC=%jd\n", state,
            (intmax_t)now.tv_sec * 1000000 + now.tv_nsec / 1000);
}
