/* Folders, logs, users and limits, as the system has them. */
#include "host_checks.h"

#include "log.h"
#include "system.h"

#include <errno.h>

edge_syslog *open_syslog(struct config *config, const struct named_path *log) {
    /* The config's own server would give its first error in place of this one. */
    edge_server *asked = edge_server_new(NULL);
    edge_syslog *syslog = edge_syslog_open(asked, log->path);
    if (!syslog)
        config_error(config, log->position, "%s", edge_server_error(asked));
    edge_server_free(asked);
    return syslog;
}

bool check_log_error(struct config *config, const char *path, struct position position, int error) {
    return !error ||
           config_error(config, position, "can't write the log \"%s\": %s", path ? path : "stderr",
                        error == ELOOP
                            ? "it is a link in a folder that isn't root's alone, or a loop"
                            : strerror(error));
}

void check_roots(struct config *config) {
    const char *start = working_directory(&config->pool);
    for (const struct named_path *root = config->roots; root; root = root->next) {
        const char *path = path_join(&config->pool, config->directory, root->path);
        /* The server uses the whole path, which may pass through a folder that is closed to it. */
        int error = check_reach(&config->pool, path_join(&config->pool, start, path));
        if (error)
            config_warning(config, root->position, "no file can be served from \"%s\": %s", path,
                           error == EACCES ? "the user that the server runs as has no access to it"
                                           : strerror(error));
    }
}

void check_server(struct config *config) {
    check_log_error(config, config->log_path, config->log_position, log_check(config->log_path));
    for (const struct named_path *log = config->block_logs; log; log = log->next)
        if (is_syslog(log->path))
            edge_syslog_close(open_syslog(config, log));
        else
            check_log_error(config, log->path, log->position, log_check(log->path));
    config_check(config);
    check_roots_as_user(config);
}
