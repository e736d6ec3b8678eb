/* Looking the user up, and giving up root. */
#define _DEFAULT_SOURCE /* NOLINT: the C library chose this name, which declares initgroups(). */

#include "posix/user.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <pwd.h>
#include <sys/ioctl.h>
#include <unistd.h>
#ifdef __linux__
#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#endif

/* The kernel's own number for "nobody", for a container that has no list of users. */
enum {
    OVERFLOW_ID = 65534
};

static bool find_group(struct config *config, struct user *user) {
    const struct group *entry = getgrnam(config->group);
    if (!entry)
        return config_error(config, config->user_position, "the system has no group \"%s\"",
                            config->group);
    user->group = entry->gr_gid;
    return true;
}

bool user_find(struct config *config, struct user *user) {
    *user = (struct user){config->user, geteuid(), getegid(), config->binds_transparently};
    if (!config->user && (user->id != 0 || config->stays_root))
        return true;
    user->name = config->user ? config->user : "nobody";
    const struct passwd *entry = getpwnam(user->name);
    if (entry) {
        user->id = entry->pw_uid;
        user->group = entry->pw_gid;
    } else if (equal(user->name, "nobody") || equal(user->name, "root")) {
        user->id = user->group = equal(user->name, "root") ? 0 : OVERFLOW_ID;
    } else {
        return config_error(config, config->user_position, "the system has no user \"%s\"",
                            user->name);
    }
    return !config->group || find_group(config, user);
}

bool user_needs_parent(const struct user *user) {
    return geteuid() == 0 && (user->id != 0 || user->group != getegid());
}

void user_warn_if_unreachable(struct config *config, const struct user *user) {
    if (geteuid() != 0 && (user->id != geteuid() || user->group != getegid()))
        config_warning(config, config->user_position,
                       "the user stays as it is, since it isn't root");
}

bool user_check_unchanged(struct config *config, const struct user *running) {
    struct user wanted;
    if (!user_find(config, &wanted))
        return false;
    if (wanted.binds_transparently && !running->binds_transparently && user_needs_parent(running))
        return config_error(config, config->user_position,
                            "the first transparent bind takes a restart, since the serving process "
                            "has given up the privilege for it");
    if ((wanted.id == running->id && wanted.group == running->group) ||
        (!config->user && geteuid() != 0))
        return true;
    return config_error(config, config->user_position,
                        "the user can't change while the server runs");
}

int user_join_groups(const struct user *user) {
    return initgroups(user->name, user->group) == 0 ? 0 : errno;
}

/*
 * A process can push keystrokes into its controlling terminal, for root's shell to run. So the
 * serving process gives the terminal up, but stays in its process group for Ctrl-C and Ctrl-Z.
 */
static void leave_terminal(void) {
    int terminal = open("/dev/tty", O_RDONLY | O_NOCTTY | O_NONBLOCK | O_CLOEXEC);
    if (terminal < 0)
        return;
    ioctl(terminal, TIOCNOTTY);
    close(terminal);
}

/* Changes the user, and keeps only the privilege to connect from a foreign address. */
static int become_with_raw_sockets(uid_t id) {
#ifdef __linux__
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct kept[_LINUX_CAPABILITY_U32S_3] = {
        {.effective = CAP_TO_MASK(CAP_NET_RAW), .permitted = CAP_TO_MASK(CAP_NET_RAW)}};
    if (prctl(PR_SET_KEEPCAPS, 1) != 0 || setuid(id) != 0)
        return -1;
    return (int)syscall(SYS_capset, &header, kept);
#else
    return setuid(id);
#endif
}

int user_become(const struct user *user) {
    leave_terminal();
    if (setgid(user->group) != 0 ||
        (user->binds_transparently && user->id ? become_with_raw_sockets : setuid)(user->id) != 0)
        return errno;
#if defined(__SANITIZE_ADDRESS__) && defined(__linux__)
    /* The leak check traces its own process, which a change of user forbids. */
    prctl(PR_SET_DUMPABLE, 1);
#endif
    /* Some security settings let a process keep the power to go back. */
    return user->id != 0 && setuid(0) == 0 ? EPERM : 0;
}

void user_report_failure(struct config *config, const struct user *user, int error) {
    config_error(config, config->user_position, "can't run as the user \"%s\": %s%s", user->name,
                 strerror(error), config->user ? "" : "; to serve as root, write \"user root;\"");
}
