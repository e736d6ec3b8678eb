/* The config that the command line names: its server, and what it says about the process. */
#pragma once

#include "arguments.h"
#include "config/diagnostics.h"

#include <time.h>

/* A path that a directive names. NULL stands for standard error. */
struct named_path {
    const char *path;
    struct position position;
    const struct named_path *next;
};

struct config {
    struct pool pool;
    struct diagnostics diagnostics;
    edge_server *server;
    struct timespec made_at;
    bool is_loaded;        /* False if there was no config to give to the library. */
    const char *directory; /* Where relative paths start; NULL for the working directory. */
    /* If `find` is set, the config's files come from it and not from the disk. */
    edge_resource_finder *find;
    void *find_user;
    edge_resource shortcut; /* The config that a command such as `serve` stands for. */

    const char *log_path; /* NULL for standard error. */
    struct position log_position;
    size_t log_count; /* At the top level. */
    /* The logs of inner blocks, and those of the top level if it has several. */
    const struct named_path *block_logs;
    const char *log_route; /* For log_set_route(), if the top level has several logs. */
    /* What the library has looked for, whether or not it was there. */
    const struct named_path *files, *patterns;
    const struct named_path *roots;
    const struct named_path *certificate_files; /* And their keys'. */
    const char *user;                           /* May be NULL. */
    const char *group;                          /* May be NULL. */
    struct position user_position;
    bool started_as_root;     /* Also set if the process has since given up root. */
    bool stays_root;          /* Keep root if the config names no user. */
    bool binds_transparently; /* The serving process has to keep the privilege for that. */
    const char *pid_path;     /* May be NULL. */
    struct position pid_position;
    int64_t descriptor_limit; /* Zero means as many as the system allows. */
};

static inline bool is_syslog(const char *path) {
    return path && after_prefix(path, "syslog:");
}

struct config *config_new(void);
void config_free(struct config *config);
/*
 * After a reload, keeps in `running` whichever config now serves, and frees the other. It never
 * frees `first`, whose server is the one that runs.
 */
void config_replace(struct config **running, bool is_reloaded, struct config *fresh,
                    const struct config *first);

/* Returns the config's name. */
const char *config_load(struct config *config, const struct arguments *arguments);
/* Adds what edge_check() finds to the diagnostics. */
void config_check(struct config *config);
/* Adds the server's own error, after a call has failed without any diagnostic. */
void config_take_error(struct config *config);

/* The config that `serve`, `proxy` or `php` stands for. It reports a folder that isn't there. */
const char *shortcut_text(struct config *config, const struct arguments *arguments);

/* Each takes a position, a format and its arguments, and is false. */
#define config_error(config, ...) diagnose(&(config)->diagnostics, SEVERITY_ERROR, __VA_ARGS__)
#define config_warning(config, ...) diagnose(&(config)->diagnostics, SEVERITY_WARNING, __VA_ARGS__)

static inline bool config_has_errors(const struct config *config) {
    return config->diagnostics.counts[SEVERITY_ERROR] > 0;
}
