/* Starting and reloading the server, with what the library leaves to its host. */
#include "instance.h"

#include "host_checks.h"
#include "system.h"

#include <errno.h>

static void log_diagnostics(struct config *config, struct log_set *logs, enum severity severity) {
    for (size_t i = 0; i < config->diagnostics.count; i++) {
        const struct diagnostic *item = &config->diagnostics.items[i];
        if (item->severity == severity)
            log_set_line(logs, severity == SEVERITY_ERROR ? EDGE_LOG_ERROR : EDGE_LOG_WARNING,
                         diagnostic_line(&config->pool, item));
    }
}

static bool open_log(struct config *config, struct log *log, struct bundle *bundle) {
    const char *path = config->log_path;
    return check_log_error(config, path, config->log_position,
                           log_open(log, path, bundle_find_log(bundle, path)));
}

static bool open_block_log(struct config *config, const struct named_path *log,
                           struct log_set *logs, struct bundle *bundle) {
    if (!is_syslog(log->path))
        return check_log_error(config, log->path, log->position,
                               log_set_add(logs, log->path, bundle_find_log(bundle, log->path)));
    edge_syslog *syslog = open_syslog(config, log);
    if (syslog)
        log_set_add_syslog(logs, log->path, syslog);
    return syslog != NULL;
}

static bool open_block_logs(struct config *config, struct log_set *logs, struct bundle *bundle) {
    for (const struct named_path *log = config->block_logs; log; log = log->next)
        if (!open_block_log(config, log, logs, bundle))
            return false;
    return true;
}

/* A start or a reload keeps only its first error, so the config is checked again for the rest. */
static void explain_failure(struct config *config, int status) {
    const char *first = pool_string(&config->pool, edge_server_error(config->server));
    if (status == EDGE_ERROR_INVALID)
        config_check(config);
    if (!config_has_errors(config))
        diagnose_from_line(&config->diagnostics, first);
}

static const edge_resource *find_resource(void *user, int kind, const char *name) {
    return bundle_find(((struct instance *)user)->bundle, kind, name);
}

static void offer_resources(struct instance *instance, struct config *config,
                            struct bundle *bundle) {
    instance->bundle = bundle;
    offer_managers_sockets(config->server);
    if (!bundle)
        return;
    edge_set_provider(config->server, EDGE_PROVIDER(.find = find_resource, .user = instance));
    if (bundle->lacks_descriptors)
        config_error(config, NO_POSITION, "can't take the logs and sockets: %s", strerror(EMFILE));
}

bool instance_open_logs(struct instance *instance, struct bundle *bundle) {
    instance->has_logs = open_log(instance->config, &instance->logs.main, bundle);
    return instance->has_logs;
}

bool instance_start(struct instance *instance, struct bundle *bundle) {
    struct config *config = instance->config;
    offer_resources(instance, config, bundle);
    if (config_has_errors(config) || !open_block_logs(config, &instance->logs, bundle))
        return false;
    log_set_route(&instance->logs, config->log_route);
    check_roots(config);
    log_diagnostics(config, &instance->logs, SEVERITY_WARNING);
    edge_server_configure(config->server,
                          EDGE_SERVER(.log = log_record, .log_user = &instance->logs));
    int status = edge_start(config->server);
    if (status != EDGE_OK)
        explain_failure(config, status);
    return status == EDGE_OK;
}

static bool try_reload(struct instance *instance, struct config *config) {
    int status = reload_with_limit(instance->config->server, config);
    if (status != EDGE_OK)
        explain_failure(config, status);
    return status == EDGE_OK;
}

static bool reload_with_log(struct instance *instance, struct config *config,
                            struct bundle *bundle) {
    struct log fresh;
    bool moves = !log_is_at(&instance->logs.main, config->log_path);
    if (config_has_errors(config) || !open_block_logs(config, &instance->logs, bundle) ||
        (moves && !open_log(config, &fresh, bundle))) {
        config_check(config);
        edge_reload(instance->config->server, NULL);
        return false;
    }
    bool reloaded = try_reload(instance, config);
    if (moves && reloaded)
        log_take_over(&instance->logs.main, &fresh);
    if (moves)
        log_close(&fresh);
    return reloaded;
}

static void log_failed_reload(struct instance *instance) {
    log_set_line(&instance->logs, EDGE_LOG_ERROR, "the reload failed, and nothing has changed");
}

static bool same_path(const char *a, const char *b) {
    return a && b ? equal(a, b) : a == b;
}

bool instance_reload(struct instance *instance, struct config *config, struct bundle *bundle) {
    offer_resources(instance, config, bundle);
    bool reloaded = reload_with_log(instance, config, bundle);
    if (reloaded) {
        log_set_route(&instance->logs, config->log_route);
        check_roots(config);
    }
    if (reloaded && !same_path(config->pid_path, instance->config->pid_path))
        config_warning(config, config->pid_position,
                       "the pid file will move only at the next start");
    log_diagnostics(config, &instance->logs, reloaded ? SEVERITY_WARNING : SEVERITY_ERROR);
    if (!reloaded)
        log_failed_reload(instance);
    return reloaded;
}

bool instance_renew_certificates(struct instance *instance, struct config *running,
                                 struct bundle *bundle) {
    struct pool pool = {0};
    instance->bundle = bundle;
    bool renewed = edge_reload(instance->config->server, running->server) == EDGE_OK;
    if (renewed)
        log_set_line(&instance->logs, EDGE_LOG_INFO, "a changed certificate or key is in use");
    else
        log_set_line(
            &instance->logs, EDGE_LOG_ERROR,
            pool_format(&pool, UNUSABLE_CERTIFICATE "%s", edge_server_error(running->server)));
    pool_release(&pool);
    return renewed;
}

void instance_refuse_reload(struct instance *instance) {
    edge_reload(instance->config->server, NULL);
    log_failed_reload(instance);
}

void instance_reopen_logs(struct instance *instance, struct bundle *bundle) {
    if (!bundle) {
        edge_reopen_logs(instance->config->server);
        log_set_reopen(&instance->logs);
        return;
    }
    for (const struct bundle_item *item = bundle->first; item; item = item->next) {
        const edge_resource *log = item->message;
        if (log->kind != EDGE_RESOURCE_LOG || log->descriptors[0] < 0)
            continue;
        /* A path may be an access log's, an error log's, or both. */
        edge_log_replace(instance->config->server, log->name, log->descriptors[0]);
        log_set_replace(&instance->logs, log->name, log->descriptors[0]);
    }
    if (bundle->lacks_descriptors)
        log_set_line(&instance->logs, EDGE_LOG_ERROR,
                     "can't reopen every log, for want of descriptors");
}

void instance_close(struct instance *instance) {
    if (!instance->has_logs)
        return;
    if (instance->config->log_path)
        log_diagnostics(instance->config, &instance->logs, SEVERITY_ERROR);
    log_set_close(&instance->logs);
}
