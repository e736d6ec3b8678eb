/* `edge-cli serve` and `edge-cli proxy`, which stand for small configs. */
#ifndef CLI_SHORTCUTS_H
#define CLI_SHORTCUTS_H

#include "arguments.h"
#include "directives/translate.h"

/* Adds the command's config as a source, or reports why it can't. */
void shortcut_add_source(struct config *config, const struct arguments *arguments);

#endif
