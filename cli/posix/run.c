/* What the outside sees of the service: its pid file, its signals and its reports to systemd. */
#include "commands.h"

#include "host_checks.h"
#include "posix/first_process.h"
#include "posix/pid_file.h"
#include "posix/service.h"
#include "posix/signals.h"
#include "posix/systemd.h"
#include "posix/upgrade.h"
#include "system.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

static bool check_pid_error(struct config *config, int result) {
    return result >= 0 ||
           config_error(config, config->pid_position, "can't write the pid file \"%s\": %s",
                        config->pid_path,
                        result == -EAGAIN ? "a running server has it" : strerror(-result));
}

/* The old server writes the pid, and tells systemd of this process. */
static void inherit_pid(struct service *service, const struct inheritance *inheritance) {
    tell_predecessor(diagnostics_text(&service->config->diagnostics, SEVERITY_WARNING));
    first_process_note_takeover();
    service->pid_file = inheritance->pid_file;
    service->control = inheritance->control;
    if (service->pid_file >= 0)
        pid_file_inherit(service->pid_file);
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
    return check_pid_error(config, pid_file_write(service->pid_file, getpid()));
}

static void withdraw_pid(const struct service *service) {
    if (service->pid_file < 0)
        return;
    control_remove(service->config->pid_path);
    pid_file_release(service->pid_file, service->config->pid_path);
}

/* Runs from when the server has started until it has been asked to stop, or has handed over. */
static void serve(struct service *service) {
    const struct inheritance *inheritance = upgrade_inheritance();
    if (inheritance)
        inherit_pid(service, inheritance);
    if (inheritance || publish_pid(service)) {
        service->manager = systemd_connect();
        if (!inheritance)
            systemd_notify(service->manager, "READY=1");
        service_take_requests(service);
    }
    if (!service->has_handed_over) {
        systemd_notify(service->manager, "STOPPING=1");
        signals_raise_stops_to(1);
    }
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
        upgrade_take_over(config) && instance_start(&instance, NULL)) {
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

/* As a reload does, an upgrade keeps the user and the pid file. */
static bool check_inheritance(struct service *service, const struct inheritance *inheritance) {
    struct config *config = service->config;
    const char *wanted = config->pid_path ? config->pid_path : "";
    if (!equal(wanted, inheritance->pid_path ? inheritance->pid_path : ""))
        config_warning(config, config->pid_position,
                       "the pid file will move only at the next start");
    config->pid_path = inheritance->pid_path;
    return service->user.id == inheritance->user ||
           config_error(config, config->user_position, "the user can't change in an upgrade");
}

static bool prepare(struct service *service) {
    struct config *config = service->config;
    if (!user_find(config, &service->user))
        return false;
    if (upgrade_inheritance())
        return check_inheritance(service, upgrade_inheritance());
    systemd_take_sockets();
    return !config->pid_path || check_pid_error(config, pid_file_prepare(config->pid_path));
}

int run_server(struct config *config, const struct arguments *arguments) {
    struct service service = {.arguments = arguments,
                              .config = config,
                              .running = config,
                              .manager = -1,
                              .pid_file = -1,
                              .control = -1};
    if (!prepare(&service))
        return EXIT_FAILURE;
    user_warn_if_unreachable(config, &service.user);
    set_descriptor_limit(config);
    /* Otherwise the first log line would read the time zone's file on a worker. */
    tzset();
    signals_hold();
    int status = EXIT_SUCCESS;
    if (user_needs_parent(&service.user))
        status = run_with_parent(&service);
    else
        run_alone(&service);
    withdraw_pid(&service);
    config_replace(&service.running, true, config, config);
    return status == EXIT_SUCCESS && config_has_errors(config) ? EXIT_FAILURE : status;
}
