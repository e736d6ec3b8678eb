/* Compiling what routes a request: scopes, locations, rules, error pages, maps and roots. */
#pragma once

#include "config/compiler.h"

extern const struct schema location_schema, condition_schema;

/* Fills in a scope, and those inside it. `parent` is NULL for the server's own. */
MUST_USE bool compile_scope(struct compiler *compiler, const struct edge_scope *source,
                            const struct scope *parent, struct scope *scope);
/* The same for a relay, or with no `parent` for the scope that relays inherit from. */
MUST_USE bool compile_relay_scope(struct compiler *compiler, const struct edge_scope *source,
                                  const struct scope *parent, struct scope *scope);
void compile_maps(struct compiler *compiler, const struct edge_scope *root);
/* Once all maps are known: refuses those that need their own value. */
void check_maps(struct compiler *compiler);
/* Makes the site's named locations known, so that scopes before them can refer to them. */
void declare_named_locations(struct compiler *compiler, const struct edge_scope *source);

/* For modules. */

/* The location called "@name" in the site being compiled; it may be filled in later. */
MUST_USE const struct scope *find_named_location(struct compiler *compiler, struct text name);
/* Splits "path?query" at its first "?"; `query` stays NULL without one. */
MUST_USE bool compile_uri(struct compiler *compiler, struct text uri, const edge_origin *origin,
                          const struct template **path, const struct template **query);
/* Defines a variable by a map with no entries, for the caller to give a `look_up`. May give NULL.
 */
MUST_USE struct map *compile_define_map(struct compiler *compiler, const char *name,
                                        const char *source, const edge_origin *origin);
/* A scope's guards run in the order that they were added. */
void compile_add_guard(struct compiler *compiler, struct scope *scope, const struct guard *guard);
/* The two halves of reading an address or a network such as 10.0.0.0/8. */
MUST_USE bool check_network(const char *text, struct problem *problem);
void compile_network(struct compiler *compiler, struct network_list *list, const char *text,
                     bool allowed, const edge_origin *origin);

/* The steps of compile_scope(). */

void compile_rules(struct compiler *compiler, struct scope *scope);
MUST_USE bool compile_condition(struct compiler *compiler, const struct call *call,
                                struct predicate *condition);
void compile_error_pages(struct compiler *compiler, struct scope *scope);
void compile_trusted_proxies(struct compiler *compiler, struct scope *scope);
void compile_files(struct compiler *compiler, struct scope *scope);
/* Fills in the scopes of its conditions and other methods, once it has all that they inherit. */
void compile_branches(struct compiler *compiler, struct scope *scope);
void compile_locations(struct compiler *compiler, struct scope *scope);
/* Warns of the locations directly inside a scope that can't be what their author meant. */
void warn_of_locations(struct compiler *compiler, const struct scope *scope);
/* Refuses the default site's locations that get around a guard only because they name no parent. */
void check_flat_locations(struct compiler *compiler, const struct scope *site);
