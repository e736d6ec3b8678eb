/* Callbacks that the host has registered by name, and the scopes that use those names. */
#pragma once

#include "config/compiler.h"

/* Registers the options of a call of `schema`. `kind` is as in edge_registered_options. */
int registry_add(edge_server *server, const char *kind, const char *name,
                 const struct schema *schema, const void *given);

/* Reports each name that is used and has not been registered. */
void check_registered_names(struct compiler *compiler);
