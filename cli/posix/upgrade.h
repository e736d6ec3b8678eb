/*
 * Starting the binary that is now on disk, and being started so. The two servers then do the
 * handover between themselves, through the library.
 *
 * The two programs may be of different releases. EDGE_UPGRADE has the numbers of the descriptors of
 * `struct inheritance` in their order, -1 for none, then that of the first process's pipe, and then
 * how many sockets systemd has passed. On `report` the old one sends the user's ID, the pid file's
 * path and each listener's name, with a NUL behind each, and the new one sends its errors.
 */
#pragma once

#include "config/config.h"

#include <sys/types.h>

struct inheritance {
    int link; /* For edge_hand_over() and edge_take_over(). */
    int report;
    int pid_file;
    int control;

    uid_t user;
    const char *pid_path; /* May be NULL. */
    /* Up to a NULL. Only a root parent needs them, in order not to bind them again. */
    const char *const *listeners;
};

/* Call this first. `words` is the command line, which an upgrade repeats. */
void upgrade_prepare(char **words);
/* What the old server has left to this process, or NULL if no upgrade has started it. */
const struct inheritance *upgrade_inheritance(void);
/* Has the config's server take over, if there is an inheritance. It reports a failure. */
bool upgrade_take_over(struct config *config);
/* After a fork, each process closes the inherited descriptors that are for the other. */
void upgrade_divide(bool is_child);

struct successor {
    pid_t pid;
    int link;
    int report;
};

/* Of `given`, `link` and `report` aren't read. Returns NULL, or why it has failed. */
const char *successor_start(struct successor *successor, const struct inheritance *given,
                            struct pool *pool);
/* Ends one whose handover has failed with `error`, and returns the best account of why. */
const char *successor_abandon(struct successor *successor, const char *error, struct pool *pool);
void successor_release(struct successor *successor);
