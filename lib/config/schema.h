/* Describes a public options struct, so that one piece of code checks, copies and inherits all. */
#pragma once

#include "base/arena.h"
#include "base/problem.h"
#include "edge_features.h"

#include <edge/edge.h>

enum scope_kind {
    SCOPE_SERVER = 1 << 0,
    SCOPE_SITE = 1 << 1,
    SCOPE_LOCATION = 1 << 2,
    SCOPE_UPSTREAM = 1 << 3,
    SCOPE_RELAY = 1 << 4,
    SCOPE_MAP = 1 << 5,
    SCOPE_SITE_BRANCH = 1 << 6, /* A condition in a site. */
    SCOPE_BRANCH = 1 << 7,      /* A condition in a location. */
    SCOPE_OTHER_METHODS = 1 << 8,
    SCOPE_RELAYS = 1 << 12, /* What all relays inherit from. */
    SCOPE_TABLE = 1 << 13,  /* Holds the entries of a module's table, such as a geo's. */
    SCOPES_RELAY = SCOPE_RELAYS | SCOPE_RELAY,
    SCOPES_LOCATION = SCOPE_LOCATION | SCOPE_BRANCH | SCOPE_OTHER_METHODS,
    SCOPES_HTTP = SCOPE_SERVER | SCOPE_SITE | SCOPES_LOCATION,
    SCOPES_WITH_RULES = SCOPE_SITE | SCOPE_SITE_BRANCH | SCOPE_LOCATION | SCOPE_BRANCH,
};

enum option_kind {
    OPTION_STRING,
    OPTION_SECRET, /* A string that is wiped with the draft. */
    OPTION_LIST,
    OPTION_POINTER, /* A pointer that is kept, not copied. */
    OPTION_RESERVED,
    OPTION_SWITCH,
    OPTION_NUMBER,
    OPTION_NUMBER_OR_OFF,
};

struct option {
    const char *name;
    size_t offset;
    enum option_kind kind;
    int64_t least, most; /* For numbers. */
};

/* How a call bears on a scope's guards. */
enum guard_role {
    SETS_NO_GUARD,
    SETS_GUARD,
    SETS_PASSWORD_ALTERNATIVE, /* A guard that `satisfy any` accepts in place of a password. */
};

struct schema {
    const char *function; /* The function's name, for messages. */
    size_t size;
    unsigned scopes;
    const struct option *options;
    size_t option_count;
    /* Optional: checks what needs no other call to be judged. */
    bool (*check)(const void *options, struct problem *problem);
    const void *defaults; /* For the topics that are inherited. */
    int module; /* The MODULE_* number without which the call fails. Zero if it only tunes. */
    enum guard_role guard_role;
};

/* These macros need OPTIONS_TYPE to be defined as the struct's type. */
#define OPTION(name, kind) \
    { #name, offsetof(OPTIONS_TYPE, name), OPTION_##kind, 0, 0 }
#define OPTION_RANGE(name, kind, least, most) \
    { #name, offsetof(OPTIONS_TYPE, name), OPTION_##kind, least, most }
/* Ten years: longer than anyone means, and far from overflowing in nanoseconds. */
#define OPTION_MILLISECONDS(name, kind) OPTION_RANGE(name, kind, 1, INT64_C(315360000000))
#define SCHEMA(function_name, allowed_scopes, option_array)                               \
    .function = #function_name, .size = sizeof(OPTIONS_TYPE), .scopes = (allowed_scopes), \
    .options = (option_array), .option_count = COUNT_OF(option_array)

/* For a `check`: refuses an option that `is_used` in a build without its module. */
MUST_USE bool check_module(int module, bool is_used, struct problem *problem);

/* How every options struct starts. */
struct options_header {
    size_t size;
    const edge_origin *origin;
};

/* Copies a struct of any release's size into ours. Fails if it sets a field that we lack. */
MUST_USE bool options_resize(void *copy, size_t size, const void *given, struct problem *problem);
/* Checks resized options, and moves the strings that they point at into the arena. */
MUST_USE bool options_adopt(const struct schema *schema, void *options, struct arena *arena,
                            struct problem *problem);

bool option_is_set(const struct option *option, const void *options);
/* Copies the fields that are set, and appends lists. Only this function may fill `target`. */
MUST_USE bool options_overlay(const struct schema *schema, void *target, const void *source,
                              struct arena *arena);
/* Fills in the fields that aren't set. */
void options_inherit(const struct schema *schema, void *target, const void *parent);

size_t string_list_length(const char *const *list);
