/* Serving on Windows, until Ctrl-C, the console's closing, or a request through the control pipe.
 */
#include "windows/control.h"

#include "commands.h"
#include "instance.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>

struct service {
    const struct arguments *arguments;
    struct instance instance;
    struct control control;
};

/* These are globals because a console's handler has no other way to reach the server. */
static SRWLOCK stopping = SRWLOCK_INIT;
static edge_server *running_server;
static atomic_bool is_stopping;

static void set_running_server(edge_server *server) {
    AcquireSRWLockExclusive(&stopping);
    running_server = server;
    ReleaseSRWLockExclusive(&stopping);
}

/* The first stop lets requests finish, and the second cuts them short. */
static void stop(void) {
    atomic_store(&is_stopping, true);
    AcquireSRWLockShared(&stopping);
    edge_stop(running_server);
    ReleaseSRWLockShared(&stopping);
}

static BOOL WINAPI on_console_event(DWORD event) {
    /* A service is told whenever anyone logs off. */
    if (event == CTRL_LOGOFF_EVENT)
        return TRUE;
    stop();
    /* After the other events, Windows ends the process as soon as this returns, or in 5 seconds. */
    if (event != CTRL_C_EVENT && event != CTRL_BREAK_EVENT)
        Sleep(INFINITE);
    return TRUE;
}

static bool reload(struct service *service, struct pool *pool, const char **text) {
    if (atomic_load(&is_stopping)) {
        *text = "edge-cli: the server is stopping\n";
        return false;
    }
    struct config *config = config_new();
    config_load(config, service->arguments);
    bool reloaded = instance_reload(&service->instance, config, NULL);
    *text = pool_string(pool, diagnostics_text(&config->diagnostics, SEVERITY_WARNING));
    config_free(config);
    return reloaded;
}

static bool act(void *user, const char *action, struct pool *pool, const char **text) {
    struct service *service = user;
    if (equal(action, "reload"))
        return reload(service, pool, text);
    if (equal(action, "reopen")) {
        instance_reopen_logs(&service->instance, NULL);
        return true;
    }
    if (equal(action, "upgrade"))
        *text = "edge-cli: a server can't hand its sockets over on Windows\n";
    int stops = equal(action, "stop") ? 2 : equal(action, "quit") ? 1 : 0;
    for (int i = 0; i < stops; i++)
        stop();
    return stops > 0;
}

static bool check_pid_error(struct config *config, int error) {
    return !error || config_error(config, config->pid_position,
                                  "can't write the pid file \"%s\": %s", config->pid_path,
                                  error == EBUSY ? "a running server has it" : strerror(error));
}

static void serve(struct service *service) {
    struct config *config = service->instance.config;
    set_running_server(config->server);
    SetConsoleCtrlHandler(on_console_event, TRUE);
    if (!instance_start(&service->instance, NULL))
        return;
    if (config->pid_path && !check_pid_error(config, control_open(&service->control)))
        stop();
    edge_wait(config->server);
}

int run_server(struct config *config, const struct arguments *arguments) {
    struct service service = {arguments, {.config = config}, {.act = act, .user = &service}};
    warn_of_user(config);
    if (arguments->watch) {
        config_error(config, NO_POSITION, "--watch is not available on Windows");
        return EXIT_FAILURE;
    }
    if ((!config->pid_path ||
         check_pid_error(config, control_claim(&service.control, config->pid_path))) &&
        instance_open_logs(&service.instance, NULL))
        serve(&service);
    control_close(&service.control);
    set_running_server(NULL);
    instance_close(&service.instance);
    return config_has_errors(config) ? EXIT_FAILURE : EXIT_SUCCESS;
}
