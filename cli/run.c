/* What the library leaves to its host. */
#include "run.h"

#include "log.h"

#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/resource.h>

/* A signal handler has no other way to its server. */
static edge_server *_Atomic signalled_server;
static const struct log *_Atomic signalled_log;

static void stop_on_signal(int number) {
    (void)number;
    int saved = errno;
    /* NOLINTNEXTLINE(bugprone-signal-handler, cert-sig30-c): edge_stop() is made for this. */
    edge_stop(atomic_load(&signalled_server));
    errno = saved;
}

static void reopen_on_signal(int number) {
    (void)number;
    int saved = errno;
    const struct log *log = atomic_load(&signalled_log);
    /* NOLINTBEGIN(bugprone-signal-handler, cert-sig30-c): both are made for this. */
    if (log)
        log_reopen(log);
    edge_reopen_logs(atomic_load(&signalled_server));
    /* NOLINTEND(bugprone-signal-handler, cert-sig30-c) */
    errno = saved;
}

static void set_handler(int number, void (*handler)(int)) {
    struct sigaction action = {.sa_handler = handler, .sa_flags = SA_RESTART};
    sigemptyset(&action.sa_mask);
    sigaction(number, &action, NULL);
}

static int run_until_signal(edge_server *server, const struct log *log) {
    static const int stopping[] = {SIGINT, SIGTERM, SIGQUIT};
    atomic_store(&signalled_server, server);
    atomic_store(&signalled_log, log);
    set_handler(SIGUSR1, reopen_on_signal);
    /* The log may be a pipe whose reader has gone. */
    set_handler(SIGPIPE, SIG_IGN);
    for (size_t i = 0; i < COUNT_OF(stopping); i++)
        set_handler(stopping[i], stop_on_signal);
    int status = edge_run(server);
    atomic_store(&signalled_server, NULL);
    atomic_store(&signalled_log, NULL);
    return status;
}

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

static bool check_log_error(struct config *config, int error) {
    if (error)
        diagnose(&config->diagnostics, SEVERITY_ERROR, config->log_position,
                 "can't write the log \"%s\": %s", config->log_path, strerror(error));
    return !error;
}

/* edge_run() keeps only its first error, so a faulty config is compiled again for the rest. */
static void explain_failure(struct config *config, int status) {
    const char *first = pool_format(&config->pool, "%s", edge_server_error(config->server));
    if (status == EDGE_ERROR_INVALID)
        config_check(config);
    if (!config_has_errors(config))
        diagnose_from_line(&config->diagnostics, first);
}

void run_server(struct config *config) {
    struct log log;
    if (!check_log_error(config, log_open(&log, config->log_path)))
        return;
    set_descriptor_limit(config);
    log_diagnostics(config, &log, SEVERITY_WARNING);
    edge_server_configure(config->server, EDGE_SERVER(.log = log_record, .log_user = &log));
    int status = run_until_signal(config->server, &log);
    if (status != EDGE_OK)
        explain_failure(config, status);
    if (config->log_path)
        log_diagnostics(config, &log, SEVERITY_ERROR);
    log_close(&log);
}

void check_server(struct config *config) {
    check_log_error(config, log_check(config->log_path));
    config_check(config);
}
