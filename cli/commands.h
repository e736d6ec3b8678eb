/* What edge-cli can do with a config that it has read. */
#pragma once

#include "arguments.h"
#include "config/config.h"

/*
 * Serves until a signal stops it, and returns the exit status, or the negated signal that ended the
 * serving process. A failure may be left among the config's diagnostics.
 */
int run_server(struct config *config, const struct arguments *arguments);

/* Prints the way of a request through the config, and returns the exit status. */
int explain_request(struct config *config, const struct arguments *arguments);
