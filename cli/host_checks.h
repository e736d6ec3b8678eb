/* Checking a config against the machine that it is to run on, and adding to its diagnostics. */
#pragma once

#include "config/config.h"

/* For -t: finds all that would stop a start before it binds. It changes no file. */
void check_server(struct config *config);

/* Warns of each root and alias that this process can't reach. */
void check_roots(struct config *config);
/* Reports an errno value from opening an error log. Returns true if there was no error. */
bool check_log_error(struct config *config, const char *path, struct position position, int error);
/* Returns NULL after reporting a failure. */
edge_syslog *open_syslog(struct config *config, const struct named_path *log);
