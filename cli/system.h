/* What edge-cli needs of the operating system. posix/ and windows/ each have all of it. */
#pragma once

#include "arguments.h"
#include "config/config.h"

/* Prepares the standard streams, and returns the command line's words in UTF-8. */
char **process_start(char **words);
/* Turns what run_server() has returned into an exit status, or ends the process by that signal. */
int process_finish(int status);
bool process_is_root(void);
/* NULL if it is unknown. */
const char *working_directory(struct pool *pool);

/* These return zero or an errno value. */
int check_path(const char *path, bool must_be_folder);
/* A folder must also let this process look its files up. */
int check_reach(struct pool *pool, const char *path);

/* Calls check_roots() with the rights of the config's user. It reports a user who can't be had. */
void check_roots_as_user(struct config *config);
/* Gives the server the sockets that a service manager has opened for it. */
void offer_managers_sockets(edge_server *server);
/* As edge_reload(), under the config's limit on descriptors, which is undone after a failure. */
int reload_with_limit(edge_server *running, struct config *config);

/* Carries out an action of -s on the server that a pid file names, or prints why it can't. */
bool signal_server(const char *path, const char *action);
/* Has the running server carry out `status`, `upstream` or `purge`, and prints its answer. */
bool control_server(const char *pid_path, const struct arguments *arguments);
/* In a process that an upgrade has started, tells the old server why this one didn't start. */
void tell_predecessor(const char *errors);
struct timespec wall_time(void);
