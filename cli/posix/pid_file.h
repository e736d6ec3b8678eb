/*
 * The file that names the running server. It appears once the server is ready, and is locked for as
 * long as the server runs, so a stale file is never taken for a live one.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* These two fail with a negated errno value, which is -EAGAIN if another server has the file. */

/* Before a start, removes a stale file. Returns zero if a new file can be expected to work. */
int pid_file_prepare(const char *path);
/* Makes the file, locked and empty. Returns a descriptor to keep open. */
int pid_file_claim(const char *path);

/* Returns zero or a negated errno value. */
int pid_file_write(int descriptor, pid_t pid);
/* For a descriptor from the old server of an upgrade. It waits until that has closed its own. */
void pid_file_inherit(int descriptor);
void pid_file_release(int descriptor, const char *path);
