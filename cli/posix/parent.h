/*
 * The process that stays root. It reads each config, opens what the config names, and sends all of
 * that to the serving process. It keeps none of the server's sockets and takes no requests from the
 * serving process: all that it hears is whether a command has succeeded.
 */
#pragma once

#include "commands.h"
#include "posix/control.h"
#include "posix/user.h"

/* What joins the root parent to the process that serves under it. */
struct parent_link {
    int socket;    /* For commands and their answers. */
    int stop_pipe; /* Carries a byte for each request to stop, and closes when the parent ends. */
};

/* Gives up root, and serves until it is told to stop. Returns the exit status. */
int child_run(struct config *config, const struct arguments *arguments, const struct user *user,
              struct parent_link link);

/* A list of strings that ends with NULL, kept in a pool. */
struct names {
    const char **items;
    size_t count;
    size_t capacity;
};

/* What has been opened for one config. */
struct opened {
    struct pool pool;
    struct names listeners;
    struct names access_logs;
    struct names error_logs;
};

struct parent {
    struct config *config; /* The config that the service started with. */
    const struct user *user;
    pid_t child;
    struct parent_link link;
    bool has_ended;
    int wait_status; /* Valid once the child has ended. */
    struct opened running;
    struct opened pending;
};

/* Returns in both processes, with `child` zero in the child. False after reporting a failure. */
bool parent_fork(struct parent *parent);

/* These leave their own errors among the config's diagnostics. */
bool parent_start(struct parent *parent);
/* `text` gets the child's diagnostics, if the config was sent to the child. */
bool parent_reload(struct parent *parent, struct config *config, const char **text);
/* Reads the files of `running` again, which is the config that serves. */
bool parent_renew_certificates(struct parent *parent, struct config *running);
void parent_reopen_logs(struct parent *parent);
void parent_log_error(const struct parent *parent, const char *line);
struct control_answer parent_steer(const struct parent *parent,
                                   const struct control_request *request, struct pool *pool);
/* As edge_hand_over(). Returns NULL, or why it has failed. */
const char *parent_hand_over(struct parent *parent, int link, struct pool *pool);

/* Collects the processes that have ended, orphans included, and says if the child is among them. */
bool parent_reap(struct parent *parent);
/* Waits for the child and tidies up. Returns its exit status, or its signal negated. */
int parent_finish(struct parent *parent);
