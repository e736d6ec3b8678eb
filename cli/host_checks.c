/* Folders, logs, users and limits, as the system has them. */
#include "host_checks.h"

#include "log.h"
#include "user.h"

#include <errno.h>
#include <limits.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

void set_descriptor_limit(struct config *config) {
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) != 0)
        return;
    rlim_t wanted = (rlim_t)config->descriptor_limit;
    struct rlimit chosen = {wanted, wanted > limit.rlim_max ? wanted : limit.rlim_max};
    if (wanted && setrlimit(RLIMIT_NOFILE, &chosen) == 0)
        return;
    if (wanted)
        config_warning(config, NO_POSITION,
                       "worker_rlimit_nofile is more than the system allows, which is %ju",
                       (uintmax_t)limit.rlim_max);
    limit.rlim_cur = limit.rlim_max;
    /* Where the hard limit is "unlimited" this may fail, and the soft limit stays. */
    setrlimit(RLIMIT_NOFILE, &limit);
}

bool check_log_error(struct config *config, const char *path, struct position position, int error) {
    return !error ||
           config_error(config, position, "can't write the log \"%s\": %s", path ? path : "stderr",
                        error == ELOOP
                            ? "it is a link in a folder that isn't root's alone, or a loop"
                            : strerror(error));
}

/* Looking up "." in a folder needs the same right as looking up its files. */
static int reach(struct pool *pool, const char *path) {
    struct stat status;
    if (stat(path, &status) != 0)
        return errno;
    return !S_ISDIR(status.st_mode) || stat(path_join(pool, path, "."), &status) == 0 ? 0 : errno;
}

void check_roots(struct config *config) {
    char storage[PATH_MAX];
    const char *working_directory = getcwd(storage, sizeof storage);
    for (const struct named_path *root = config->roots; root; root = root->next) {
        const char *path = path_join(&config->pool, config->directory, root->path);
        /* The server uses the whole path, which may pass through a folder that is closed to it. */
        int error = reach(&config->pool, path_join(&config->pool, working_directory, path));
        if (error)
            config_warning(config, root->position, "no file can be served from \"%s\": %s", path,
                           error == EACCES ? "the user that the server runs as has no access to it"
                                           : strerror(error));
    }
}

static void check_roots_as(struct config *config, const struct user *user) {
    gid_t group = getegid();
    bool changes = user_needs_parent(user) && user_join_groups(user) == 0 &&
                   setegid(user->group) == 0 && seteuid(user->id) == 0;
    check_roots(config);
    if (changes && (seteuid(0) != 0 || setegid(group) != 0))
        config_error(config, NO_POSITION, "can't become root again: %s", strerror(errno));
}

void check_server(struct config *config) {
    check_log_error(config, config->log_path, config->log_position, log_check(config->log_path));
    for (const struct named_path *log = config->block_logs; log; log = log->next)
        check_log_error(config, log->path, log->position, log_check(log->path));
    config_check(config);
    struct user user;
    if (user_find(config, &user) && !config_has_errors(config))
        check_roots_as(config, &user);
}
