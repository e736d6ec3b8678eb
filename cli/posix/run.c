/* What the outside sees of the service: its pid file, its signals and its reports to systemd. */
#include "commands.h"

#include "host_checks.h"
#include "instance.h"
#include "posix/control.h"
#include "posix/parent.h"
#include "posix/pid_file.h"
#include "posix/signals.h"
#include "posix/systemd.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

struct service {
    const struct arguments *arguments;
    struct config *config; /* The config that the service started with. */
    struct user user;
    /* `instance` is set if this process serves, and `parent` if a child does. */
    struct instance *instance;
    struct parent *parent;
    int manager;
    int pid_file;
    int control;
};

/* `connection` is the command that waits for the outcome, or negative. */
static void reload(struct service *service, int connection) {
    systemd_notify(service->manager, "RELOADING=1");
    struct config *config = config_new();
    config_load(config, service->arguments);
    if (!config_has_errors(config))
        user_check_unchanged(config, &service->user);
    const char *text = NULL;
    bool reloaded = service->parent ? parent_reload(service->parent, config, &text)
                                    : instance_reload(service->instance, config, NULL);
    if (connection >= 0)
        control_answer(connection, reloaded,
                       text ? text : diagnostics_text(&config->diagnostics, SEVERITY_WARNING));
    config_free(config);
    systemd_notify(service->manager, "READY=1");
}

/* Waits for one request and carries it out. Returns false when it is time to stop. */
static bool take_request(struct service *service) {
    enum request request = signals_wait(service->control);
    int connection = request == REQUEST_INPUT ? control_accept(service->control) : -1;
    if (request == REQUEST_RELOAD || connection >= 0)
        reload(service, connection);
    else if (request == REQUEST_REOPEN && service->parent)
        parent_reopen_logs(service->parent);
    else if (request == REQUEST_REOPEN)
        instance_reopen_logs(service->instance, NULL);
    return request != REQUEST_STOP && !(service->parent && parent_reap(service->parent));
}

static bool check_pid_error(struct config *config, int result) {
    return result >= 0 ||
           config_error(config, config->pid_position, "can't write the pid file \"%s\": %s",
                        config->pid_path,
                        result == -EAGAIN ? "a running server has it" : strerror(-result));
}

static bool publish_pid(struct service *service) {
    struct config *config = service->config;
    if (!config->pid_path)
        return true;
    service->pid_file = pid_file_claim(config->pid_path);
    if (!check_pid_error(config, service->pid_file))
        return false;
    /* If this fails, `-s reload` falls back on a signal, and says so. */
    service->control = control_listen(config->pid_path);
    return check_pid_error(config, pid_file_write(service->pid_file));
}

static void withdraw_pid(const struct service *service) {
    if (service->pid_file < 0)
        return;
    control_remove(service->config->pid_path);
    pid_file_release(service->pid_file, service->config->pid_path);
}

/* Runs from when the server has started until it has been asked to stop. */
static void serve(struct service *service) {
    if (publish_pid(service)) {
        service->manager = systemd_connect();
        systemd_notify(service->manager, "READY=1");
        while (take_request(service))
            continue;
        systemd_notify(service->manager, "STOPPING=1");
    }
    signals_raise_stops_to(1);
    if (service->manager >= 0)
        close(service->manager);
    if (service->control >= 0)
        close(service->control);
}

static bool catch_signals(struct config *config, edge_server *server, int stop_pipe) {
    int error = signals_catch(server, stop_pipe);
    return !error || config_error(config, NO_POSITION, "can't start: %s", strerror(error));
}

static void run_alone(struct service *service) {
    struct config *config = service->config;
    struct instance instance = {.config = config};
    service->instance = &instance;
    if (instance_open_logs(&instance, NULL) && catch_signals(config, config->server, -1) &&
        instance_start(&instance, NULL)) {
        serve(service);
        edge_wait(config->server);
    }
    signals_forget_server();
    instance_close(&instance);
    service->instance = NULL;
}

static int run_with_parent(struct service *service) {
    struct parent parent = {.config = service->config, .user = &service->user};
    if (!parent_fork(&parent))
        return EXIT_FAILURE;
    if (parent.child == 0)
        return child_run(service->config, service->arguments, &service->user, parent.link);
    service->parent = &parent;
    if (catch_signals(service->config, NULL, parent.link.stop_pipe) && parent_start(&parent))
        serve(service);
    else
        shutdown(parent.link.socket, SHUT_RDWR);
    service->parent = NULL;
    return parent_finish(&parent);
}

int run_server(struct config *config, const struct arguments *arguments) {
    struct service service = {
        .arguments = arguments, .config = config, .manager = -1, .pid_file = -1, .control = -1};
    if (!user_find(config, &service.user) ||
        (config->pid_path && !check_pid_error(config, pid_file_prepare(config->pid_path))))
        return EXIT_FAILURE;
    user_warn_if_unreachable(config, &service.user);
    set_descriptor_limit(config);
    systemd_take_sockets();
    /* Otherwise the first log line would read the time zone's file on a worker. */
    tzset();
    signals_hold();
    int status = EXIT_SUCCESS;
    if (user_needs_parent(&service.user))
        status = run_with_parent(&service);
    else
        run_alone(&service);
    withdraw_pid(&service);
    return status == EXIT_SUCCESS && config_has_errors(config) ? EXIT_FAILURE : status;
}
