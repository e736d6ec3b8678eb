/* A table that defines a variable, as a snapshot has it. */
#pragma once

#include "config/host_names.h"
#include "config/template.h"

struct map_regex {
    const struct pattern *pattern;
    const struct template *value;
};

struct map {
    const struct template *source;
    /* A module's own way to look the source's value up, in place of keys and regexes. May be NULL.
     */
    struct text (*look_up)(struct exchange *exchange, const void *table, struct text subject);
    const void *table;
    const struct template *fallback;
    struct host_names keys; /* From lower-case names to struct template. */
    VECTOR(struct map_regex) regexes;
    bool has_host_names;
    bool is_volatile;
    VECTOR(const struct template *) varying; /* Its source and values, unless they are literal. */

    /* For the compiler's search for cycles. */
    const edge_origin *origin;
    VECTOR(const struct slot *) uses;
    int height; /* The longest chain of maps that starts here; zero until known. */
    bool is_being_measured;
};
