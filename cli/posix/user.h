/* The user whom the server runs as, and its limit on descriptors. */
#pragma once

#include "config/config.h"

#include <sys/types.h>

struct user {
    const char *name; /* In the config's pool. */
    uid_t id;
    gid_t group;
    bool binds_transparently; /* It keeps CAP_NET_RAW when root is given up. */
};

/* Finds the config's user. The default is "nobody" for root, and otherwise the current user. */
bool user_find(struct config *config, struct user *user);

/* Whether the process is root and has to leave the serving to another. */
bool user_needs_parent(const struct user *user);
/* Warns if the config names a user whom this process can't become. */
void user_warn_if_unreachable(struct config *config, const struct user *user);
/* Reports an error unless a reloaded config has the same user. */
bool user_check_unchanged(struct config *config, const struct user *running);

/* These return zero or an errno value. Root keeps its own rights after joining the groups. */
int user_join_groups(const struct user *user);
int user_become(const struct user *user);
void user_report_failure(struct config *config, const struct user *user, int error);

/* Applies worker_rlimit_nofile, or else raises the limit as far as it goes. */
void set_descriptor_limit(struct config *config);
