/* A config while it is being translated. */
#pragma once

#include "reader/diagnostics.h"

/* The error_log directives that a block has had so far, while it has another to come. */
struct log_group {
    const struct statement *awaited;
    const char *route;
    int64_t level; /* The least severe level that any of these logs takes. */
    const struct log_group *outer;
};

struct config {
    const struct reader_setup *setup;
    edge_server *server;
    struct pool pool;
    struct sources sources;
    struct diagnostics diagnostics;
    const struct directive_table *table;

    size_t site_count;
    bool site_has_ssl_on; /* Of the site that is being translated. */
    bool has_access_log;  /* An access_log at the top level replaces the default log. */
    const struct log_group *log_group;
};

/* Each takes a position, a format and its arguments, and is false. */
#define config_error(config, ...) diagnose(&(config)->diagnostics, SEVERITY_ERROR, __VA_ARGS__)
#define config_warning(config, ...) diagnose(&(config)->diagnostics, SEVERITY_WARNING, __VA_ARGS__)

static inline bool config_is_standalone(const struct config *config) {
    return config->setup->options->standalone == EDGE_ON;
}

/* Tells the host of a setting. False if the host takes none. */
static inline bool config_tell(const struct config *config, const edge_setting *setting) {
    const edge_config_options *options = config->setup->options;
    if (options->on_setting)
        options->on_setting(options->user, setting);
    return options->on_setting != NULL;
}

#define SETTING(word, ...) EDGE_OPTIONS(edge_setting, .origin = ORIGIN(word), __VA_ARGS__)

/* The path that a log's name stands for: NULL for "stderr". */
static inline const char *log_path_of(struct pool *pool, const char *directory, const char *name) {
    if (equal(name, "stderr"))
        return NULL;
    if (after_prefix(name, "syslog:"))
        return name;
    return equal(name, "stdout") ? "/dev/stdout" : path_join(pool, directory, name);
}
