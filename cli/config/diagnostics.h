/* What is wrong with a config, or worth knowing: collected, and then shown in the files' order. */
#pragma once

#include "pool.h"

#include <edge/edge.h>

enum severity {
    SEVERITY_ERROR,
    SEVERITY_WARNING,
    SEVERITY_NOTE,
    SEVERITY_COUNT
};

/* The limit for each severity. The library stops at the same number. */
enum {
    MOST_DIAGNOSTICS = 100
};

/* A text or a listing that the library has read for a config. */
struct source {
    edge_resource resource; /* A NUL follows its bytes. */
    size_t index;
    bool generated; /* The user never saw this text, so a position in it would say nothing. */
    struct source *next;
};

/* Lines and columns count from 1, and columns count characters. No file means no position. */
struct position {
    const char *file;
    uint32_t line;
    uint32_t column;
};

#define NO_POSITION ((struct position){0})

struct diagnostic {
    enum severity severity;
    const struct source *source; /* NULL if there is no position. */
    struct position position;
    const char *message;
};

struct diagnostics {
    struct pool *pool;
    struct source *first_source;
    struct source *last_source;
    struct diagnostic items[SEVERITY_COUNT * MOST_DIAGNOSTICS];
    size_t count;
    size_t counts[SEVERITY_COUNT];
};

/* Keeps a copy of the resource. */
struct source *diagnostics_add_source(struct diagnostics *diagnostics,
                                      const edge_resource *resource);

/* Always returns false. The same message at the same place is kept only once. */
FORMATS(4)
bool diagnose(struct diagnostics *diagnostics, enum severity severity, struct position position,
              const char *format, ...);

/* Forgets the diagnostics, and keeps the sources. */
static inline void diagnostics_clear(struct diagnostics *diagnostics) {
    diagnostics->count = 0;
    memset(diagnostics->counts, 0, sizeof diagnostics->counts);
}

/* An edge_diagnostic_sink, whose `user` is a struct diagnostics. */
void diagnose_from_library(void *user, const edge_diagnostic *diagnostic);

/* Adds edge_server_error()'s line, which may start with a position, as an error. */
void diagnose_from_line(struct diagnostics *diagnostics, const char *line);

/* The diagnostics that are at least as severe as `mildest`, each with an excerpt of its line. */
const char *diagnostics_text(const struct diagnostics *diagnostics, enum severity mildest);
/* The message after its position, for a log. */
const char *diagnostic_line(struct pool *pool, const struct diagnostic *diagnostic);

/* The position's line in `text`, and a caret under it. */
const char *excerpt_at(struct pool *pool, const char *text, struct position position);

/*
 * A library call has one origin for all of a directive's arguments. If `message` names a variable
 * or quotes a text that stands later in the directive, returns the position of that instead.
 */
struct position excerpt_narrow(const char *text, struct position position, const char *message);

/* Keeps a config's bytes from driving the terminal or forging a line. Returns `text`. */
char *make_printable(char *text);
