/* Deciding by what a request holds: maps, variables, conditions, and scopes for some methods. */
#ifndef EDGE_RULES_H
#define EDGE_RULES_H

#include "common.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct edge_map_options {
    size_t size;
    const edge_origin *origin;
    const char *name;     /* Required: the variable that it defines, without the "$". */
    const char *source;   /* Required: a template for what is looked up. */
    const char *fallback; /* A template, for when no entry matches. Default: empty. */
    const void *reserved;
    edge_switch host_names;  /* Keys may have wildcards, at any depth, as sites' names do. */
    edge_switch is_volatile; /* It is looked up at each use. Default: at a request's first. */
    edge_switch for_relays;  /* The variable is for relays, which have their own. Default off. */
} edge_map_options;

#define EDGE_MAP(...) EDGE_OPTIONS(edge_map_options, __VA_ARGS__)

/* Defines a variable by a table. It costs a request nothing until a template uses it. */
EDGE_API edge_scope *edge_map_add(edge_server *server, const edge_map_options *options);

typedef struct edge_map_entry_options {
    size_t size;
    const edge_origin *origin;
    const char *key; /* Exactly one of these two. A key ignores ASCII case. */
    const char *regex;
    const char *value; /* Required: a template, which can use the regex's groups. */
    const void *reserved;
    edge_switch caseless; /* The regex ignores ASCII case. */
} edge_map_entry_options;

#define EDGE_MAP_ENTRY(...) EDGE_OPTIONS(edge_map_entry_options, __VA_ARGS__)

/* A key wins, and then the first regex that matches. No regex is tried on an empty text. */
EDGE_API int edge_map_entry_add(edge_scope *map, const edge_map_entry_options *options);

typedef struct edge_assignment_options {
    size_t size;
    const edge_origin *origin;
    const char *name;  /* Required, without the "$". "args" replaces the request's query. */
    const char *value; /* Required: a template. */
} edge_assignment_options;

#define EDGE_ASSIGNMENT(...) EDGE_OPTIONS(edge_assignment_options, __VA_ARGS__)

/* Adds a rule that sets a variable. A scope's rules, rewrites among them, run in their order. */
EDGE_API int edge_assignment_add(edge_scope *scope, const edge_assignment_options *options);

enum {
    EDGE_FILE_ANY = 1, /* A regular file or a directory. */
    EDGE_FILE_REGULAR,
    EDGE_FILE_DIRECTORY,
    EDGE_FILE_EXECUTABLE, /* By its owner. */
};

typedef struct edge_condition_options {
    size_t size;
    const edge_origin *origin;
    const char *value; /* Required: a template. Alone, it holds unless it is "" or "0". */
    /* At most one of `equals`, `regex` and `file`. */
    const char *equals; /* A template. */
    const char *regex;
    const void *reserved;
    int64_t file;         /* An EDGE_FILE_* value: `value` is the path of such a file. */
    edge_switch caseless; /* The regex ignores ASCII case. */
    edge_switch negated;
} edge_condition_options;

#define EDGE_CONDITION(...) EDGE_OPTIONS(edge_condition_options, __VA_ARGS__)

/*
 * Adds a rule to a site or a location, and returns the scope for the rules that run when it holds.
 * A reply or a redirect among those comes before the guards. In a location that scope also takes
 * settings and a proxy_pass, and those of the last condition that held apply. It always has the
 * location's guards, and its handlers unless it has a proxy_pass.
 */
EDGE_API edge_scope *edge_condition_add(edge_scope *scope, const edge_condition_options *options);

typedef struct edge_break_options {
    size_t size;
    const edge_origin *origin;
} edge_break_options;

#define EDGE_BREAK(...) EDGE_OPTIONS(edge_break_options, __VA_ARGS__)

/* Adds a rule that ends the rules, so that the request stays where it is and gets no fixed reply.
 */
EDGE_API int edge_break_add(edge_scope *scope, const edge_break_options *options);

typedef struct edge_other_methods_options {
    size_t size;
    const edge_origin *origin;
    const char *const *except; /* Required: methods, such as "GET", which includes HEAD. */
    const void *reserved;
} edge_other_methods_options;

#define EDGE_OTHER_METHODS(...) EDGE_OPTIONS(edge_other_methods_options, __VA_ARGS__)

/*
 * Returns the scope for the location's requests with any other method, to be given guards, settings
 * or a proxy_pass. It has the location's handlers, and the location's rules don't run for it.
 */
EDGE_API edge_scope *edge_other_methods(edge_scope *location,
                                        const edge_other_methods_options *options);

#ifdef __cplusplus
}
#endif

#endif
