/* The control socket, and the server's end of it. */
#include "posix/control.h"

#include "json.h"
#include "posix/message.h"

#include <ctype.h>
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
#include <time.h>
#include <unistd.h>

#define ENDING ".sock"

enum {
    BACKLOG = 64,
    /* Out of descriptors, the socket stays readable: without a pause the server would spin. */
    PAUSE_MS = 100,
    /* A command that has been suspended must not hold the server up. */
    PATIENCE_SECONDS = 2,
    LONGEST_HEAD = 16384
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

int control_connect(const char *pid_path) {
    int connection = socket(AF_UNIX, SOCK_STREAM, 0);
    int error = connection < 0 ? errno : call_at(connect, connection, pid_path);
    if (error && connection >= 0)
        close(connection);
    return error ? -error : connection;
}

static int accept_patiently(int listener) {
    int connection = accept(listener, NULL, NULL);
    if (connection < 0 && errno != EAGAIN)
        poll(NULL, 0, PAUSE_MS);
    if (connection < 0)
        return connection;
    const struct timeval timeout = {.tv_sec = PATIENCE_SECONDS};
    fcntl(connection, F_SETFD, FD_CLOEXEC);
    fcntl(connection, F_SETFL, 0);
    setsockopt(connection, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout);
    setsockopt(connection, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof timeout);
    return connection;
}

/* Returns NULL unless a whole head comes in time. */
static char *read_head(int connection, struct pool *pool) {
    char *head = pool_allocate(pool, LONGEST_HEAD + 1);
    time_t deadline = time(NULL) + PATIENCE_SECONDS;
    for (size_t length = 0; !strstr(head, "\r\n\r\n");) {
        ssize_t count = read(connection, head + length, LONGEST_HEAD - length);
        if (count == 0 || (count < 0 && errno != EINTR) || time(NULL) > deadline)
            return NULL;
        length += count > 0 ? (size_t)count : 0;
    }
    return head;
}

bool control_receive(int listener, struct pool *pool, struct control_request *request) {
    *request = (struct control_request){.connection = accept_patiently(listener)};
    if (request->connection < 0)
        return false;
    char *rest = read_head(request->connection, pool);
    request->method = rest ? strtok_r(rest, " ", &rest) : NULL;
    request->target = request->method && rest ? strtok_r(NULL, " ", &rest) : NULL;
    if (!request->target || !rest || !after_prefix(rest, "HTTP/1.")) {
        control_send_answer(request,
                            (struct control_answer){400, "this socket speaks HTTP/1.1\n", false});
        return false;
    }
    for (char *byte = rest; *byte; byte++)
        *byte = (char)tolower((unsigned char)*byte);
    request->wants_text = strstr(rest, "\naccept: text/plain") != NULL;
    return true;
}

static const char *json_message(struct pool *pool, const char *text) {
    size_t room = strlen(text) * JSON_GROWTH + 1;
    char *escaped = pool_allocate(pool, room);
    json_escape(escaped, room, text);
    return pool_format(pool, "{\"message\":\"%s\"}\n", escaped);
}

void control_send_answer(const struct control_request *request, struct control_answer answer) {
    if (request->connection < 0)
        return;
    struct pool pool = {0};
    const char *body =
        answer.is_json || request->wants_text ? answer.text : json_message(&pool, answer.text);
    const char *response = pool_format(
        &pool,
        "HTTP/1.1 %d \r\nContent-Type: %s\r\nContent-Length: %zu\r\nConnection: close\r\n\r\n%s",
        answer.status, request->wants_text ? "text/plain; charset=utf-8" : "application/json",
        strlen(body), body);
    send_bytes(request->connection, response, strlen(response));
    pool_release(&pool);
    close(request->connection);
}
