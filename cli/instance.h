/* The server and its error logs, in the process that serves. */
#pragma once

#include "bundle.h"
#include "config/config.h"
#include "log_set.h"

struct instance {
    struct config *config; /* The first config, whose server is the one that runs. */
    struct bundle *bundle; /* What the library is given its files from, during a call. */
    struct log_set logs;
    bool has_logs;
};

/*
 * `bundle` has what the root parent has opened, and is NULL if there is no parent. Failures are
 * left among the diagnostics of the config.
 */

bool instance_open_logs(struct instance *instance, struct bundle *bundle);
bool instance_start(struct instance *instance, struct bundle *bundle);
/* Also writes the outcome to the log. */
bool instance_reload(struct instance *instance, struct config *config, struct bundle *bundle);
/* Reads the files of `running` again, which is the config that serves. It logs the outcome. */
bool instance_renew_certificates(struct instance *instance, struct config *running,
                                 struct bundle *bundle);
void instance_reopen_logs(struct instance *instance, struct bundle *bundle);
/* Counts and logs a reload that has failed before it came to the server. */
void instance_refuse_reload(struct instance *instance);

/* Logs any errors of the first config, and closes the logs. */
void instance_close(struct instance *instance);

#define UNUSABLE_CERTIFICATE "a changed certificate or key isn't used yet: "
