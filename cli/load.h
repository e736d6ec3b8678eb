/* Reading the config that the command line names. */
#pragma once

#include "arguments.h"
#include "directives/translate.h"

/* Returns the config's name, or NULL if there is none to read. */
const char *config_load(struct config *config, const struct arguments *arguments);
