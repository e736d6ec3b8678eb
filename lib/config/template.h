/* Text with variables in it, and regexes whose groups set variables: both compiled at load. */
#pragma once

#include "base/vector.h"
#include "config/variable.h"
#include "regex/regex.h"

#include <edge/common.h>

/* A name that the configuration itself may define, such as a named group's. */
struct slot {
    struct text name;
    size_t index;
    bool for_relays;
    bool defined;
    bool built_in;     /* A built-in variable has this name too. */
    bool is_assigned;  /* A rule sets it. Until then, a built-in variable's value is used. */
    bool names_client; /* An auth request or the host sets it, so it may say who the client is. */
    struct map *map;   /* May be NULL. Gives the value when no rule has. */
    const edge_origin *first_use;
};

enum part_kind {
    PART_LITERAL,
    PART_VARIABLE,
    PART_GROUP
};

struct template_part {
    enum part_kind kind;
    struct text text;                /* The literal, or the member of a family of variables. */
    const struct variable *variable; /* NULL unless it names one that is built in. */
    const struct slot *slot;         /* If this is set and defined, it hides `variable`. */
    size_t group;
};

struct template {
    struct text source;
    VECTOR(struct template_part) parts;
};

struct pattern {
    const struct regex *regex;
    size_t group_count;
    /* One for each group, NULL where unnamed. NULL itself if no group is named. */
    const struct slot **slots;
};

/* The template's text if it has no variables, and otherwise absent. */
struct text template_literal(const struct template *template);
/* The part before the first variable, up to its last slash. */
struct text template_directory(const struct template *template);
/* The same for a path in the file system, whose separators are the system's. */
struct text template_folder(const struct template *template);

struct compiler;

/* These two report what is wrong and return NULL. `source` must outlive the snapshot. */
MUST_USE const struct template *compile_template(struct compiler *compiler, struct text source,
                                                 const edge_origin *origin);
MUST_USE const struct pattern *compile_pattern(struct compiler *compiler, const char *source,
                                               bool caseless, const edge_origin *origin);
/* For a variable's value that is no template. Relays reach only sockets that some value spells out.
 */
struct text compile_plain_value(struct compiler *compiler, struct text value);
/* Defines a variable that requests can set. */
MUST_USE struct slot *define_slot(struct compiler *compiler, struct text written,
                                  const edge_origin *origin);
/* Reports the names that were used and never defined. */
void check_slots(struct compiler *compiler);
