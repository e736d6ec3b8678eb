/* Serving a config as a process: the log, descriptor limits and signals. */
#pragma once

#include "arguments.h"
#include "directives/translate.h"

/* Serves until a signal stops it. A failure is left among the config's diagnostics. */
void run_server(struct config *config, const struct arguments *arguments);

/* Adds what would stop run_server() before it binds to the diagnostics, and changes nothing. */
void check_server(struct config *config);
