/* What the library leaves to its host: the process, and reading the config again. */
#include "run.h"

#include "load.h"
#include "log_set.h"
#include "pid_file.h"
#include "signals.h"
#include "systemd.h"

#include <errno.h>
#include <sys/resource.h>
#include <unistd.h>

struct service {
    const struct arguments *arguments;
    struct config *config; /* The first, whose server runs. */
    struct log_set logs;
    int manager;
};

static void set_descriptor_limit(struct config *config) {
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) != 0)
        return;
    rlim_t wanted = (rlim_t)config->descriptor_limit;
    struct rlimit chosen = {wanted, wanted > limit.rlim_max ? wanted : limit.rlim_max};
    if (wanted && setrlimit(RLIMIT_NOFILE, &chosen) == 0)
        return;
    if (wanted)
        diagnose(&config->diagnostics, SEVERITY_WARNING, NO_POSITION,
                 "worker_rlimit_nofile is more than the system allows, which is %ju",
                 (uintmax_t)limit.rlim_max);
    limit.rlim_cur = limit.rlim_max;
    /* Where the hard limit is "unlimited" this may fail, and the soft one stays. */
    setrlimit(RLIMIT_NOFILE, &limit);
}

static void log_diagnostics(struct config *config, struct log *log, enum severity severity) {
    for (size_t i = 0; i < config->diagnostics.count; i++) {
        const struct diagnostic *item = &config->diagnostics.items[i];
        if (item->severity != severity)
            continue;
        const char *prefix = position_prefix(&config->pool, item->position);
        log_line(log, severity == SEVERITY_ERROR ? EDGE_LOG_ERROR : EDGE_LOG_WARNING,
                 pool_format(&config->pool, "%s%s", prefix, item->message));
    }
}

static bool check_log_at(struct config *config, const char *path, struct position position,
                         int error) {
    if (error)
        diagnose(&config->diagnostics, SEVERITY_ERROR, position, "can't write the log \"%s\": %s",
                 path ? path : "stderr",
                 error == ELOOP ? "it is a link in a folder that isn't root's alone, or a loop"
                                : strerror(error));
    return !error;
}

static bool check_log_error(struct config *config, int error) {
    return check_log_at(config, config->log_path, config->log_position, error);
}

static bool open_block_logs(struct config *config, struct log_set *logs) {
    for (const struct block_log *log = config->block_logs; log; log = log->next)
        if (!check_log_at(config, log->path, log->position, log_set_add(logs, log->path)))
            return false;
    return true;
}

/* A start or a reload keeps only its first error, so a faulty config is compiled again for the
 * rest. */
static void explain_failure(struct config *config, int status) {
    const char *first = pool_format(&config->pool, "%s", edge_server_error(config->server));
    if (status == EDGE_ERROR_INVALID)
        config_check(config);
    if (!config_has_errors(config))
        diagnose_from_line(&config->diagnostics, first);
}

static bool same_path(const char *a, const char *b) {
    return a && b ? equal(a, b) : a == b;
}

static bool try_reload(struct service *service, struct config *config) {
    struct rlimit before;
    bool knows_limit = getrlimit(RLIMIT_NOFILE, &before) == 0;
    set_descriptor_limit(config);
    systemd_offer_sockets(config->server);
    int status = edge_reload(service->config->server, config->server);
    if (status == EDGE_OK)
        return true;
    explain_failure(config, status);
    if (knows_limit)
        setrlimit(RLIMIT_NOFILE, &before);
    return false;
}

static bool reload_with_log(struct service *service, struct config *config) {
    struct log fresh;
    bool moves = !log_is_at(&service->logs.main, config->log_path);
    if (config_has_errors(config) || !open_block_logs(config, &service->logs) ||
        (moves && !check_log_error(config, log_open(&fresh, config->log_path)))) {
        config_check(config);
        edge_reload(service->config->server, NULL);
        return false;
    }
    bool reloaded = try_reload(service, config);
    if (moves && reloaded)
        log_take_over(&service->logs.main, &fresh);
    if (moves)
        log_close(&fresh);
    return reloaded;
}

static void reload(struct service *service) {
    systemd_notify(service->manager, "RELOADING=1");
    struct config *config = config_new();
    config_load(config, service->arguments);
    bool reloaded = reload_with_log(service, config);
    if (reloaded && !same_path(config->pid_path, service->config->pid_path))
        diagnose(&config->diagnostics, SEVERITY_WARNING, config->pid_position,
                 "the pid file will move only at the next start");
    log_diagnostics(config, &service->logs.main, reloaded ? SEVERITY_WARNING : SEVERITY_ERROR);
    if (!reloaded)
        log_line(&service->logs.main, EDGE_LOG_ERROR, "the reload failed, and nothing has changed");
    config_free(config);
    systemd_notify(service->manager, "READY=1");
}

static void serve(struct service *service) {
    systemd_notify(service->manager, "READY=1");
    for (enum request request; (request = signals_wait()) != REQUEST_STOP;) {
        if (request == REQUEST_RELOAD)
            reload(service);
        else
            log_set_reopen(&service->logs);
    }
    systemd_notify(service->manager, "STOPPING=1");
    edge_wait(service->config->server);
}

static void start(struct service *service) {
    struct config *config = service->config;
    set_descriptor_limit(config);
    log_diagnostics(config, &service->logs.main, SEVERITY_WARNING);
    edge_server_configure(config->server,
                          EDGE_SERVER(.log = log_record, .log_user = &service->logs));
    systemd_offer_sockets(config->server);
    service->manager = systemd_connect();
    int status = edge_start(config->server);
    if (status == EDGE_OK)
        serve(service);
    else
        explain_failure(config, status);
    if (service->manager >= 0)
        close(service->manager);
}

static void start_with_pid_file(struct service *service) {
    struct config *config = service->config;
    int pid_file = config->pid_path ? pid_file_claim(config->pid_path) : 0;
    if (pid_file < 0) {
        diagnose(&config->diagnostics, SEVERITY_ERROR, config->pid_position,
                 "can't write the pid file \"%s\": %s", config->pid_path,
                 pid_file == -EAGAIN ? "a running server has it" : strerror(-pid_file));
        return;
    }
    start(service);
    if (config->pid_path)
        pid_file_release(pid_file, config->pid_path);
}

void run_server(struct config *config, const struct arguments *arguments) {
    struct service service = {.arguments = arguments, .config = config};
    if (!check_log_error(config, log_open(&service.logs.main, config->log_path)))
        return;
    signals_catch(config->server);
    if (open_block_logs(config, &service.logs))
        start_with_pid_file(&service);
    signals_forget_server();
    if (config->log_path)
        log_diagnostics(config, &service.logs.main, SEVERITY_ERROR);
    log_set_close(&service.logs);
}

void check_server(struct config *config) {
    check_log_error(config, log_check(config->log_path));
    for (const struct block_log *log = config->block_logs; log; log = log->next)
        check_log_at(config, log->path, log->position, log_check(log->path));
    config_check(config);
}
