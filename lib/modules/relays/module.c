/*
 * Lets a build leave layer 4 out. Relays work below the modules, in lib/l4, so this module has no
 * work of its own: the core refers to that folder only if HAS_MODULE_RELAYS.
 */
#include "config/module.h"

const struct module relays_module = {0};
