/* Every topic's directives, found by name, and the names that are refused. */
#pragma once

#include "reader/directives/directive.h"

const struct directive_table *directives_new(struct pool *pool);

/* Prefers a row that is for one of `contexts`. NULL if the name has no row at all. */
const struct directive *directives_find(const struct directive_table *table, const char *name,
                                        unsigned contexts);

/* All the contexts that a name has a row for. */
unsigned directives_contexts(const struct directive_table *table, const char *name);

/* The known name that `name` is probably a typo for, or NULL. */
const char *directives_nearest(const struct directive_table *table, const char *name);

void directives_list(const struct directive_table *table, struct pool *pool,
                     edge_directive_sink *each, void *user);

/* Returns a text such as "http, server". */
const char *describe_contexts(struct pool *pool, unsigned contexts);

/* nginx's directives that have no row yet. The list ends with NULL. */
extern const char *const unsupported_names[];
bool is_unsupported(const char *name);

/* The name of the nginx module that a directive belongs to, if we lack that whole module. */
const char *foreign_module_of(const char *name);

/* Where in a stream block one of HTTP's directives may stand too. Zero for most. */
unsigned stream_contexts_of(const char *name);
