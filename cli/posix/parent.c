/* Opening what a config names, and commanding the serving process. */
#include "posix/parent.h"

#include "host_checks.h"
#include "instance.h"
#include "log.h"
#include "posix/message.h"
#include "posix/systemd.h"
#include "posix/upgrade.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

struct gathering {
    struct parent *parent;
    struct config *config;
};

static void names_add(struct names *names, struct pool *pool, const char *name) {
    if (names->count + 1 >= names->capacity) {
        names->capacity = 2 * names->capacity + 2;
        const char **larger = pool_allocate(pool, names->capacity * sizeof *larger);
        for (size_t i = 0; i < names->count; i++)
            larger[i] = names->items[i];
        names->items = larger;
    }
    names->items[names->count++] = pool_string(pool, name);
}

static bool names_have(const struct names *names, const char *name) {
    for (size_t i = 0; i < names->count; i++)
        if (equal(names->items[i], name))
            return true;
    return false;
}

/* The child may lack the right to remove the socket files that root has made. */
static void remove_socket_files(const struct opened *opened, const struct names *kept_listeners) {
    for (size_t i = 0; i < opened->listeners.count; i++) {
        const char *name = opened->listeners.items[i];
        const char *path = after_prefix(name, "unix:");
        struct stat status;
        if (path && !names_have(kept_listeners, name) && !systemd_has_socket_at(path) &&
            lstat(path, &status) == 0 && S_ISSOCK(status.st_mode))
            unlink(path);
    }
}

static void discard(struct opened *opened) {
    pool_release(&opened->pool);
    *opened = (struct opened){0};
}

static edge_gather_options on_behalf_of(const struct user *user) {
    return *EDGE_GATHER(.user_id = user->id, .group_id = user->group);
}

/* Returns zero or an errno value. */
static int send_log(const struct parent *parent, const char *path) {
    edge_gather_options options = on_behalf_of(parent->user);
    int descriptor = edge_log_open(path, &options);
    if (descriptor < 0)
        return errno;
    message_send(parent->link.socket,
                 EDGE_OPTIONS(edge_resource, .kind = EDGE_RESOURCE_LOG, .name = path,
                              .descriptors = &descriptor, .descriptor_count = 1));
    close(descriptor);
    return 0;
}

static bool send_error_log(struct parent *parent, struct config *config, const char *path,
                           struct position position) {
    struct opened *pending = &parent->pending;
    const char *name = path ? path : "";
    if (is_syslog(path) || names_have(&pending->error_logs, name))
        return true;
    names_add(&pending->error_logs, &pending->pool, name);
    return check_log_error(config, path, position, send_log(parent, name));
}

static bool send_error_logs(struct parent *parent, struct config *config) {
    bool sent = send_error_log(parent, config, config->log_path, config->log_position);
    for (const struct named_path *log = config->block_logs; sent && log; log = log->next)
        sent = send_error_log(parent, config, log->path, log->position);
    return sent;
}

static void send_resource(void *user, const edge_resource *resource) {
    struct parent *parent = ((struct gathering *)user)->parent;
    struct opened *pending = &parent->pending;
    if (resource->kind == EDGE_RESOURCE_LISTENER)
        names_add(&pending->listeners, &pending->pool, resource->name);
    if (resource->kind == EDGE_RESOURCE_LOG)
        names_add(&pending->access_logs, &pending->pool, resource->name);
    message_send(parent->link.socket, resource);
}

static void take_diagnostic(void *user, const edge_diagnostic *diagnostic) {
    diagnose_from_library(&((struct gathering *)user)->config->diagnostics, diagnostic);
}

static bool send_resources(struct parent *parent, struct config *config) {
    if (config_has_errors(config) || !send_error_logs(parent, config)) {
        config_check(config);
        return false;
    }
    systemd_offer_sockets(config->server);
    edge_gather_options options = on_behalf_of(parent->user);
    options.on_resource = send_resource;
    options.report = take_diagnostic;
    options.user = &(struct gathering){parent, config};
    options.bound = parent->running.listeners.items;
    if (edge_gather(config->server, &options) != EDGE_OK)
        config_take_error(config);
    return !config_has_errors(config);
}

static void send_sources(const struct parent *parent, const struct config *config) {
    for (const struct source *source = config->diagnostics.first_source; source;
         source = source->next)
        message_send(parent->link.socket, &source->resource);
}

static void send_errors(const struct parent *parent, struct config *config) {
    for (size_t i = 0; i < config->diagnostics.count; i++)
        if (config->diagnostics.items[i].severity == SEVERITY_ERROR)
            message_send_text(parent->link.socket, MESSAGE_ERROR,
                              diagnostic_line(&config->pool, &config->diagnostics.items[i]), NULL);
}

/* A child that gives no proper answer is sent nothing more. */
static bool command(const struct parent *parent, int kind, struct pool *pool, const char **text) {
    int answer = message_send_text(parent->link.socket, kind, NULL, NULL)
                     ? message_receive_answer(parent->link.socket, pool, text)
                     : 0;
    if (!answer) {
        shutdown(parent->link.socket, SHUT_RDWR);
        *text = "edge-cli: the server is stopping\n";
    }
    return answer == MESSAGE_DONE;
}

static bool apply(struct parent *parent, struct config *config, int kind, const char **text) {
    bool applied = send_resources(parent, config);
    if (applied) {
        if (kind == MESSAGE_RELOAD)
            send_sources(parent, config);
        applied = command(parent, kind, &config->pool, text);
    } else {
        const char *unused;
        send_errors(parent, config);
        command(parent, MESSAGE_REFUSE, &config->pool, &unused);
    }
    if (applied) {
        struct opened old = parent->running;
        parent->running = parent->pending;
        parent->pending = old;
    }
    remove_socket_files(&parent->pending, &parent->running.listeners);
    discard(&parent->pending);
    return applied;
}

bool parent_start(struct parent *parent) {
    const char *unused;
    const struct inheritance *inheritance = upgrade_inheritance();
    for (const char *const *name = inheritance ? inheritance->listeners : NULL; name && *name;
         name++)
        names_add(&parent->running.listeners, &parent->running.pool, *name);
    bool started = apply(parent, parent->config, MESSAGE_START, &unused);
    /* Those listeners are still the old server's, and so are their files. */
    if (!started)
        discard(&parent->running);
    return started;
}

bool parent_reload(struct parent *parent, struct config *config, const char **text) {
    return apply(parent, config, MESSAGE_RELOAD, text);
}

void parent_log_error(const struct parent *parent, const char *line) {
    struct pool pool = {0};
    const char *unused;
    message_send_text(parent->link.socket, MESSAGE_ERROR, line, NULL);
    command(parent, MESSAGE_LOG, &pool, &unused);
    pool_release(&pool);
}

bool parent_renew_certificates(struct parent *parent, struct config *running) {
    struct pool *pool = &parent->pending.pool;
    const char *unused;
    diagnostics_clear(&running->diagnostics);
    bool renewed = send_resources(parent, running) && command(parent, MESSAGE_RENEW, pool, &unused);
    for (size_t i = 0; i < running->diagnostics.count; i++)
        if (running->diagnostics.items[i].severity == SEVERITY_ERROR)
            parent_log_error(parent,
                             pool_format(pool, UNUSABLE_CERTIFICATE "%s",
                                         diagnostic_line(pool, &running->diagnostics.items[i])));
    diagnostics_clear(&running->diagnostics);
    discard(&parent->pending);
    return renewed;
}

struct control_answer parent_steer(const struct parent *parent,
                                   const struct control_request *request, struct pool *pool) {
    enum {
        DIGITS = 3
    };
    const char *text;
    message_send_text(parent->link.socket, MESSAGE_ARGUMENT, "method", request->method);
    message_send_text(parent->link.socket, MESSAGE_ARGUMENT, "target", request->target);
    if (request->wants_text)
        message_send_text(parent->link.socket, MESSAGE_ARGUMENT, "text", NULL);
    bool is_json = command(parent, MESSAGE_STEER, pool, &text);
    if (strspn(text, "0123456789") < DIGITS)
        return (struct control_answer){503, "the server is stopping\n", false};
    return (struct control_answer){(int)strtol(pool_copy(pool, text, DIGITS), NULL, 10),
                                   text + DIGITS, is_json};
}

const char *parent_hand_over(struct parent *parent, int link, struct pool *pool) {
    const char *text;
    message_send(parent->link.socket,
                 EDGE_OPTIONS(edge_resource, .kind = MESSAGE_ARGUMENT, .name = "link",
                              .descriptors = &link, .descriptor_count = 1));
    if (!command(parent, MESSAGE_HAND_OVER, pool, &text))
        return text;
    /* The sockets' files are now the new parent's to remove. */
    parent->running.listeners = (struct names){0};
    return NULL;
}

static void reopen(const struct parent *parent, const struct names *paths, const char *kind,
                   struct pool *pool) {
    for (size_t i = 0; i < paths->count; i++) {
        const char *path = paths->items[i];
        int error = path[0] ? send_log(parent, path) : 0;
        if (error)
            message_send_text(parent->link.socket, MESSAGE_ERROR,
                              pool_format(pool, "can't reopen the %s log \"%s\": %s", kind, path,
                                          strerror(error)),
                              NULL);
    }
}

void parent_reopen_logs(struct parent *parent) {
    struct pool pool = {0};
    const char *unused;
    reopen(parent, &parent->running.access_logs, "access", &pool);
    reopen(parent, &parent->running.error_logs, "error", &pool);
    command(parent, MESSAGE_REOPEN, &pool, &unused);
    pool_release(&pool);
}

static int keep_end(const int pair[2], bool keeps_first) {
    close(pair[keeps_first]);
    fcntl(pair[!keeps_first], F_SETFD, FD_CLOEXEC);
    return pair[!keeps_first];
}

bool parent_fork(struct parent *parent) {
    int sockets[2] = {-1, -1};
    int stop_pipe[2] = {-1, -1};
    int error = user_join_groups(parent->user);
    if (!error && (socketpair(AF_UNIX, SOCK_STREAM, 0, sockets) != 0 || pipe(stop_pipe) != 0 ||
                   fcntl(stop_pipe[1], F_SETFL, O_NONBLOCK) != 0 || (parent->child = fork()) < 0))
        error = errno;
    if (error) {
        user_report_failure(parent->config, parent->user, error);
        return false;
    }
    bool is_child = parent->child == 0;
    upgrade_divide(is_child);
    parent->link = (struct parent_link){keep_end(sockets, is_child), keep_end(stop_pipe, is_child)};
    return true;
}

static bool reap_one(struct parent *parent, int flags) {
    int status;
    pid_t ended = waitpid(-1, &status, flags);
    if (ended == parent->child) {
        parent->has_ended = true;
        parent->wait_status = status;
    }
    return ended > 0 || (ended < 0 && errno == EINTR);
}

bool parent_reap(struct parent *parent) {
    while (reap_one(parent, WNOHANG))
        continue;
    return parent->has_ended;
}

static void log_crash(const struct parent *parent, int signal_number) {
    const struct names *logs = &parent->running.error_logs;
    const char *path = logs->count ? logs->items[0] : "";
    edge_gather_options options = on_behalf_of(parent->user);
    int descriptor = edge_log_open(path, &options);
    struct log log;
    if (descriptor < 0)
        return;
    if (log_open(&log, path, descriptor) == 0) {
        log_line(&log, EDGE_LOG_ERROR,
                 pool_format(&parent->config->pool, "the serving process has died of signal %d",
                             signal_number));
        log_close(&log);
    }
    close(descriptor);
}

int parent_finish(struct parent *parent) {
    /* By the time that the last request has ended, the paths may be another server's. */
    remove_socket_files(&parent->running, &(struct names){0});
    while (!parent->has_ended && reap_one(parent, 0))
        continue;
    int status = parent->wait_status;
    if (WIFSIGNALED(status))
        log_crash(parent, WTERMSIG(status));
    discard(&parent->running);
    close(parent->link.socket);
    return WIFSIGNALED(status) ? -WTERMSIG(status) : WEXITSTATUS(status);
}
