/* The cache's configuration, compiled. */
#pragma once

#include "config/compiler.h"
#include "config/header_rules.h"
#include "exchange/variables.h"
#include "modules/cache/reader.h"
#include "modules/cache/rules/freshness.h"

/* The positions of the EDGE_CACHE_* bits. */
enum {
    HANDLER_KINDS = 5
};

struct declared_cache {
    const edge_cache_options *options; /* With the defaults. */
    const char *folder;                /* NULL for a cache in memory alone. */
    struct store *store;               /* Set once the snapshot is prepared. */
};

/* A template on which a variable's value depends. */
struct variable_input {
    const struct slot *slot;
    const struct template *template;
    enum {
        INPUT_SELECTOR, /* It only decides which value the variable gets. */
        INPUT_VALUE,
        INPUT_MAP_VALUE /* A value whose groups come from the map's source. */
    } kind;
};

/* The module's part of a snapshot. */
struct declared_caches {
    VECTOR(struct declared_cache *) all;
    struct table by_name;
    struct table sites;                         /* Those that use a cache, by their first names. */
    bool has_namesakes;                         /* Two of them have the same. */
    VECTOR(struct cached_location *) locations; /* Those that set headers or parameters. */
    VECTOR(struct variable_input) inputs;
};

struct conditions {
    const struct template **items;
    uint32_t count, capacity;
};

/* A scope's settings for one kind of handler. */
struct caching {
    const edge_caching_options *options;
    const struct declared_cache *cache; /* NULL if it is off, or is chosen by `cache_name`. */
    const struct template *cache_name;
    const struct template *key; /* NULL for the default. */
    struct conditions bypass, no_store, purge;
    struct storage_rules rules;
};

struct cache_settings {
    const struct caching *of[HANDLER_KINDS]; /* NULL until a call is made for that kind. */
};

/* The data of the action that runs before a location's handler. */
struct cached_location {
    size_t kind;
    const struct handler *handler;
    uint64_t identity;                  /* Of the site, the location and its upstream. */
    const struct template *destination; /* NULL unless the upstream depends on variables. */
    bool serves_files;                  /* The handler passes only some requests on. */
    struct header_rules set_fields; /* Those that it sends upstream, and that differ by request. */
    const struct header_rules *request_rules;
    /* The variables in those rules that tell the upstream who the client is. */
    VECTOR(const struct template_part *) identities;
    struct backlog_limits backlog;
};

/* Whether the part is the $http_ variable with this ending. */
static inline bool part_is_field(const struct template_part *part, struct text name) {
    return part->variable && text_equal(part->text, name) &&
           strcmp(part->variable->name, "http_") == 0;
}

extern const struct schema cache_schema, caching_schema, cache_lifetime_schema;

void cache_compile(struct compiler *compiler, struct scope *scope);
/* Records what the scope's `set` and `if` rules make variables from. */
void identities_note_rules(struct compiler *compiler, const struct scope *scope);
/* The module's `finish`, since a variable may be defined after the location that uses it. */
void identities_choose(struct compiler *compiler);
/* How many files each cache may keep open. */
size_t cache_open_files(void);
