/* The command line. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum {
    /* Anyone who needs more listeners than this needs a config file. */
    MOST_LISTEN_FLAGS = 16,
    MOST_HEADER_FLAGS = 32,
    MOST_CONTROL_WORDS = 4
};

struct arguments {
    bool help;
    bool version;
    bool list_directives;
    bool test;
    bool dump;
    bool quiet;
    bool browse;
    bool watch;
    const char *config_file;
    const char *prefix;
    const char *error_log;
    const char *directives;
    const char *signal;  /* "reload", "upgrade", "reopen", "quit", "stop" or NULL. */
    const char *command; /* "serve", "proxy", "php", or NULL for a config file. */
    const char *operand;
    const char *php_address; /* The second operand of "php". */
    const char *listen[MOST_LISTEN_FLAGS];
    size_t listen_count;

    /* "status", "upstream" or "purge", which ask a running server, and then its operands. */
    const char *control[MOST_CONTROL_WORDS];
    size_t control_count;
    bool json;
    bool tag;
    bool soft;

    /* NULL unless the command is "explain", which the fields below belong to. */
    const char *explained_url;
    const char *method;
    const char *client;
    const char *headers[MOST_HEADER_FLAGS + 1];
    size_t header_count;
};

extern const char usage[];

/* Prints one line and returns false if the command line is wrong. */
bool arguments_parse(char **words, struct arguments *arguments);
