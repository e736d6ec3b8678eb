/*
 * Turns a config in nginx's language into calls of the public API. This is the only header of the
 * reader that the rest of the library includes. The reader itself opens nothing.
 */
#pragma once

#include <edge/edge.h>

#include <stdbool.h>

enum {
    LARGEST_CONFIG = 64 * 1024 * 1024
};

/* Two paths that lead to one file have the same `device` and `inode`, unless both are zero. */
struct reader_file {
    const char *bytes;
    size_t length;
    uint64_t device;
    uint64_t inode;
};

struct reader_setup {
    edge_server *server;
    const edge_config_options *options;
    const char *path;      /* The file's path in full, or NULL. */
    const char *directory; /* Where relative includes start; NULL for the working directory. */
    /* Put before other relative paths. NULL if the server's base directory is that folder. */
    const char *anchor;
    const char *host_name;
    const char *default_address; /* For a `server` block with no `listen`. */

    edge_allocator *allocator;
    void *allocator_user;
    /*
     * Gives an EDGE_RESOURCE_CONFIG or _LISTING, which lasts until the next call. Returns the
     * reason why it can't, or NULL.
     */
    const char *(*fetch)(void *user, int kind, const char *name, struct reader_file *file);
    /* The system's own view of a path, and of an environment variable, which is NULL if unset. */
    bool (*is_absolute)(const char *path);
    const char *(*find_variable)(void *user, const char *name);
    edge_diagnostic_sink *report;
    void *user;
};

enum reader_outcome {
    READER_READ_ALL,
    READER_STOPPED_EARLY, /* After an error. Compiling would only report the missing parts. */
    READER_OUT_OF_MEMORY
};

/* Makes the calls for the defaults in which a config differs from the API. `root` may be NULL. */
void reader_set_defaults(edge_server *server, const char *root);
enum reader_outcome reader_load(const struct reader_setup *setup);
/* Uses only the setup's allocator. */
enum reader_outcome reader_list_directives(const struct reader_setup *setup,
                                           edge_directive_sink *each, void *user);
