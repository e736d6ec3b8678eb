/* Spawning the new program, and reading what the old one has left. */
#include "posix/upgrade.h"

#include "posix/first_process.h"
#include "posix/message.h"
#include "posix/systemd.h"
#include "system.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#define VARIABLE "EDGE_UPGRADE"

extern char **environ; /* NOLINT(readability-redundant-declaration): POSIX has no header for it. */

enum {
    DESCRIPTORS = 5,
    /* How long a program that has failed gets to say why, and to exit. */
    PATIENCE_SECONDS = 3,
    EXIT_POLL_MS = 10
};

/* These belong to the whole process, as its command line and its environment do. */
static char **command_line;
static struct inheritance inheritance = {.link = -1, .report = -1, .pid_file = -1, .control = -1};
static struct pool inherited_texts;
static bool has_inheritance;

static void read_texts(void) {
    size_t length, count = 0;
    const char *bytes = receive_rest(inheritance.report, &inherited_texts, &length);
    const char **texts = pool_allocate(&inherited_texts, (length + 3) * sizeof *texts);
    for (const char *text = bytes; text < bytes + length; text += strlen(text) + 1)
        texts[count++] = text;
    inheritance.user = texts[0] ? (uid_t)strtoul(texts[0], NULL, 10) : (uid_t)-1;
    inheritance.pid_path = texts[1] && texts[1][0] ? texts[1] : NULL;
    inheritance.listeners = texts + 2;
}

void upgrade_prepare(char **words) {
    command_line = words;
    char *numbers = getenv(VARIABLE);
    if (!numbers)
        return;
    int first_process = -1;
    int *const descriptors[DESCRIPTORS] = {&inheritance.link, &inheritance.report,
                                           &inheritance.pid_file, &inheritance.control,
                                           &first_process};
    for (size_t i = 0; i < DESCRIPTORS; i++) {
        *descriptors[i] = (int)strtol(numbers, &numbers, 10);
        fcntl(*descriptors[i], F_SETFD, FD_CLOEXEC);
    }
    first_process_inherit(first_process);
    systemd_inherit_sockets(strtol(numbers, NULL, 10));
    unsetenv(VARIABLE);
    read_texts();
    has_inheritance = true;
}

const struct inheritance *upgrade_inheritance(void) {
    return has_inheritance ? &inheritance : NULL;
}

static void close_once(int *descriptor) {
    if (*descriptor >= 0)
        close(*descriptor);
    *descriptor = -1;
}

bool upgrade_take_over(struct config *config) {
    if (!has_inheritance)
        return true;
    int status = edge_take_over(config->server, EDGE_HANDOVER(.descriptor = inheritance.link));
    close_once(&inheritance.link);
    if (status != EDGE_OK)
        config_take_error(config);
    return status == EDGE_OK;
}

void upgrade_divide(bool is_child) {
    if (!is_child) {
        close_once(&inheritance.link);
        return;
    }
    close_once(&inheritance.report);
    close_once(&inheritance.pid_file);
    close_once(&inheritance.control);
    first_process_leave();
}

void tell_predecessor(const char *errors) {
    if (inheritance.report >= 0)
        send_bytes(inheritance.report, errors, strlen(errors));
    close_once(&inheritance.report);
}

static char **environment_with(char *assignment, struct pool *pool) {
    size_t count = 0;
    while (environ[count])
        count++;
    char **longer = pool_allocate(pool, (count + 2) * sizeof *longer);
    memcpy(longer, environ, count * sizeof *longer);
    longer[count] = assignment;
    return longer;
}

static void set_descriptor_flags(const int descriptors[DESCRIPTORS], int flags) {
    for (size_t i = 0; i < DESCRIPTORS; i++)
        if (descriptors[i] >= 0)
            fcntl(descriptors[i], F_SETFD, flags);
}

/* Returns zero or an errno value. */
static int spawn(pid_t *pid, const int descriptors[DESCRIPTORS], struct pool *pool) {
    posix_spawnattr_t attributes;
    int error = posix_spawnattr_init(&attributes);
    if (error)
        return error;
    /* The first process passes Ctrl-C on, and a second one would cut the requests short. */
    if (descriptors[DESCRIPTORS - 1] >= 0)
        posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
    char *assignment =
        pool_format(pool, VARIABLE "=%d %d %d %d %d %ld", descriptors[0], descriptors[1],
                    descriptors[2], descriptors[3], descriptors[4], systemd_socket_count());
    set_descriptor_flags(descriptors, 0);
    error = posix_spawnp(pid, command_line[0], NULL, &attributes, command_line,
                         environment_with(assignment, pool));
    set_descriptor_flags(descriptors, FD_CLOEXEC);
    posix_spawnattr_destroy(&attributes);
    return error;
}

static bool send_text(int socket, const char *text) {
    return send_bytes(socket, text, strlen(text) + 1);
}

static void send_texts(int socket, const struct inheritance *given, struct pool *pool) {
    const struct timeval timeout = {.tv_sec = PATIENCE_SECONDS};
    setsockopt(socket, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof timeout);
    setsockopt(socket, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout);
    bool sent = send_text(socket, pool_format(pool, "%lu", (unsigned long)given->user)) &&
                send_text(socket, given->pid_path ? given->pid_path : "");
    for (const char *const *name = given->listeners; sent && name && *name; name++)
        sent = send_text(socket, *name);
    shutdown(socket, SHUT_WR);
}

static bool open_pair(int *ours, int *theirs) {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends) != 0)
        return false;
    *ours = ends[0];
    *theirs = ends[1];
    return fcntl(*ours, F_SETFD, FD_CLOEXEC) == 0;
}

const char *successor_start(struct successor *successor, const struct inheritance *given,
                            struct pool *pool) {
    *successor = (struct successor){.link = -1, .report = -1};
    int theirs[DESCRIPTORS] = {-1, -1, given->pid_file, given->control, first_process_pipe()};
    int error = open_pair(&successor->link, &theirs[0]) && open_pair(&successor->report, &theirs[1])
                    ? spawn(&successor->pid, theirs, pool)
                    : errno;
    close_once(&theirs[0]);
    close_once(&theirs[1]);
    if (error) {
        successor_release(successor);
        return pool_format(pool, "edge-cli: can't start \"%s\": %s\n", command_line[0],
                           strerror(error));
    }
    send_texts(successor->report, given, pool);
    return NULL;
}

/* Returns how it ended, or an empty text if it had to be killed. */
static const char *await_end(pid_t pid, struct pool *pool) {
    int status;
    for (int i = 0; i < PATIENCE_SECONDS * 1000 / EXIT_POLL_MS; i++) {
        if (waitpid(pid, &status, WNOHANG) == pid)
            return WIFSIGNALED(status)
                       ? pool_format(pool, " (signal %d)", WTERMSIG(status))
                       : pool_format(pool, " (exit status %d)", WEXITSTATUS(status));
        poll(NULL, 0, EXIT_POLL_MS);
    }
    kill(pid, SIGKILL);
    waitpid(pid, &status, 0);
    return "";
}

const char *successor_abandon(struct successor *successor, const char *error, struct pool *pool) {
    close_once(&successor->link);
    const char *errors = receive_rest(successor->report, pool, NULL);
    const char *ending = await_end(successor->pid, pool);
    successor_release(successor);
    return errors[0] ? errors : pool_format(pool, "edge-cli: %s%s\n", error, ending);
}

void successor_release(struct successor *successor) {
    close_once(&successor->link);
    close_once(&successor->report);
}
