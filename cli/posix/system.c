/* The process, its paths, its folders and its limits on a POSIX system. */
#include "system.h"

#include "host_checks.h"
#include "path.h"
#include "posix/first_process.h"
#include "posix/signals.h"
#include "posix/systemd.h"
#include "posix/upgrade.h"
#include "posix/user.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

char **process_start(char **words) {
    setvbuf(stderr, NULL, _IOLBF, 0);
    upgrade_prepare(words);
    return words;
}

int process_finish(int status) {
    status = first_process_finish(status);
    return status < 0 ? signals_die_of(-status) : status;
}

bool process_is_root(void) {
    return geteuid() == 0;
}

const char *working_directory(struct pool *pool) {
    char storage[PATH_MAX];
    return pool_string(pool, getcwd(storage, sizeof storage));
}

bool path_is_absolute(const char *path) {
    return path[0] == '/';
}

size_t path_folder_length(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? (size_t)(slash - path) + 1 : 0;
}

int check_path(const char *path, bool must_be_folder) {
    struct stat status;
    if (stat(path, &status) != 0)
        return errno;
    return must_be_folder && !S_ISDIR(status.st_mode) ? ENOTDIR : 0;
}

/* Looking up "." in a folder needs the same right as looking up its files. */
int check_reach(struct pool *pool, const char *path) {
    struct stat status;
    if (stat(path, &status) != 0)
        return errno;
    return !S_ISDIR(status.st_mode) || stat(path_join(pool, path, "."), &status) == 0 ? 0 : errno;
}

static void check_roots_as(struct config *config, const struct user *user) {
    gid_t group = getegid();
    bool changes = user_needs_parent(user) && user_join_groups(user) == 0 &&
                   setegid(user->group) == 0 && seteuid(user->id) == 0;
    check_roots(config);
    if (changes && (seteuid(0) != 0 || setegid(group) != 0))
        config_error(config, NO_POSITION, "can't become root again: %s", strerror(errno));
}

void check_roots_as_user(struct config *config) {
    struct user user;
    if (user_find(config, &user) && !config_has_errors(config))
        check_roots_as(config, &user);
}

void offer_managers_sockets(edge_server *server) {
    systemd_offer_sockets(server);
}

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

int reload_with_limit(edge_server *running, struct config *config) {
    struct rlimit before;
    bool knows_limit = getrlimit(RLIMIT_NOFILE, &before) == 0;
    set_descriptor_limit(config);
    int status = edge_reload(running, config->server);
    if (status != EDGE_OK && knows_limit)
        setrlimit(RLIMIT_NOFILE, &before);
    return status;
}

struct timespec wall_time(void) {
    struct timespec now = {0};
    clock_gettime(CLOCK_REALTIME, &now);
    return now;
}
