/* Both ends of the control socket. */
#include "posix/control.h"

#include "posix/message.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <sys/un.h>
#include <unistd.h>

#define ENDING ".sock"

enum {
    BACKLOG = 64,
    /* Out of descriptors, the socket stays readable: without a pause the server would spin. */
    PAUSE_MS = 100
};

typedef int socket_call(int socket, const struct sockaddr *address, socklen_t length);

/* A path that is too long for a socket's address is reached through its folder's descriptor. */
static int call_at(socket_call *call, int socket, const char *pid_path) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    size_t room = sizeof address.sun_path;
    int folder = -1;
    size_t length = (size_t)snprintf(address.sun_path, room, "%s" ENDING, pid_path);
    const char *name = strrchr(pid_path, '/');
    if (length >= room && name) {
        char copy[PATH_MAX];
        snprintf(copy, sizeof copy, "%s", pid_path);
        folder = open(dirname(copy), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        length =
            (size_t)snprintf(address.sun_path, room, "/proc/self/fd/%d%s" ENDING, folder, name);
    }
    int error = length >= room ? ENAMETOOLONG
                : call(socket, (const struct sockaddr *)&address, sizeof address) == 0 ? 0
                                                                                       : errno;
    if (folder >= 0)
        close(folder);
    return error;
}

void control_remove(const char *pid_path) {
    char path[PATH_MAX];
    struct stat status;
    if ((size_t)snprintf(path, sizeof path, "%s" ENDING, pid_path) < sizeof path &&
        lstat(path, &status) == 0 && S_ISSOCK(status.st_mode))
        unlink(path);
}

int control_listen(const char *pid_path) {
    int listener = socket(AF_UNIX, SOCK_STREAM, 0);
    if (listener < 0)
        return -errno;
    control_remove(pid_path);
    mode_t usual = umask(S_IRWXG | S_IRWXO);
    int error = call_at(bind, listener, pid_path);
    umask(usual);
    if (!error && (listen(listener, BACKLOG) != 0 || fcntl(listener, F_SETFL, O_NONBLOCK) != 0 ||
                   fcntl(listener, F_SETFD, FD_CLOEXEC) != 0))
        error = errno;
    if (!error)
        return listener;
    close(listener);
    return -error;
}

int control_accept(int listener) {
    int connection = accept(listener, NULL, NULL);
    if (connection < 0 && errno != EAGAIN)
        poll(NULL, 0, PAUSE_MS);
    return connection;
}

void control_answer(int connection, bool succeeded, const char *text) {
    /* A command that has been suspended must not hold the server up. */
    const struct timeval timeout = {.tv_sec = 1};
    setsockopt(connection, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof timeout);
    message_send_answer(connection, succeeded, text);
    close(connection);
}

enum control_outcome control_request_reload(const char *pid_path) {
    int connection = socket(AF_UNIX, SOCK_STREAM, 0);
    int error = connection < 0 ? errno : call_at(connect, connection, pid_path);
    struct pool pool = {0};
    const char *text = "";
    int answer = error ? 0 : message_receive_answer(connection, &pool, &text);
    fputs(text, stderr);
    pool_release(&pool);
    if (connection >= 0)
        close(connection);
    if (answer == MESSAGE_DONE)
        return CONTROL_SUCCEEDED;
    if (error == ENOENT || error == ENAMETOOLONG)
        return CONTROL_NO_SOCKET;
    fprintf(stderr, "edge-cli: the reload failed: %s\n",
            answer                            ? "nothing has changed"
            : !error || error == ECONNREFUSED ? "the server is stopping"
                                              : strerror(error));
    return CONTROL_FAILED;
}
