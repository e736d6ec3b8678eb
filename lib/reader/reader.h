/*
 * Turns a config in nginx's language into calls of the public API. This is the only header of the
 * reader that its users include.
 */
#pragma once

#include "reader/diagnostics.h"

/* An error_log inside http, server or location, or one of several at the top level. */
struct block_log {
    const char *path; /* NULL for standard error. */
    struct position position;
    const struct block_log *next;
};

/* The error_log directives that a block has had so far, while it has another to come. */
struct log_group {
    const struct statement *awaited;
    const char *route;
    int64_t level; /* The least severe level that any of these logs takes. */
    const struct log_group *outer;
};

/* A root or an alias that has no variables. */
struct document_root {
    const char *path;
    struct position position;
    const struct document_root *next;
};

struct config {
    struct pool pool;
    struct sources sources;
    struct diagnostics diagnostics;
    const struct directive_table *table;
    const char *directory; /* Where relative paths start; NULL for the working directory. */
    /* The caller sets these two, if it knows them. */
    const char *working_directory;
    const char *host_name;

    edge_server *server;
    size_t site_count;
    bool site_has_ssl_on; /* Of the site that is being translated. */
    bool has_access_log;  /* An access_log at the top level replaces the default log. */
    /* False if reading stopped early. edge_check() would then only report the missing parts. */
    bool is_whole;

    /* These settings concern the process, so the caller applies them. */
    const char *log_path; /* NULL for standard error. */
    struct position log_position;
    const struct block_log *block_logs;
    /* If the top level has several logs: for each, its level's digit, its path and a line break. */
    const char *log_route;
    const struct log_group *log_group;
    const struct document_root *roots;
    const char *user;  /* May be NULL. */
    const char *group; /* May be NULL. */
    struct position user_position;
    bool started_as_root; /* The caller sets this, even if the process has since given up root. */
    bool stays_root;      /* Keep root if the config names no user. */
    bool binds_transparently; /* The serving process has to keep the privilege for that. */
    const char *pid_path;     /* May be NULL. */
    struct position pid_position;
    int64_t descriptor_limit; /* Zero means as many as the system allows. */
};

struct config *config_new(struct file_access files);
void config_free(struct config *config);

/* Reads the sources that have been added to the config, in order, and configures its server. */
void config_translate(struct config *config);

/* Adds the library's diagnostics to the reader's. */
void config_check(struct config *config);

/* A line for each directive: its name, what becomes of it, and its contexts. */
const char *config_list_directives(struct config *config);

/* Adds the server's own error, after a call has failed without any diagnostic. */
void config_take_error(struct config *config);

/* Each takes a position, a format and its arguments, and is false. */
#define config_error(config, ...) diagnose(&(config)->diagnostics, SEVERITY_ERROR, __VA_ARGS__)
#define config_warning(config, ...) diagnose(&(config)->diagnostics, SEVERITY_WARNING, __VA_ARGS__)

static inline bool config_has_errors(const struct config *config) {
    return config->diagnostics.counts[SEVERITY_ERROR] > 0;
}

/* The path that a log's name stands for: NULL for "stderr". */
static inline const char *log_path_of(struct pool *pool, const char *directory, const char *name) {
    if (equal(name, "stderr"))
        return NULL;
    return equal(name, "stdout") ? "/dev/stdout" : path_join(pool, directory, name);
}
