/* The file that names the running server. Its lock says who that is, so a stale one misleads
 * nobody. */
#pragma once

#include <stdbool.h>

/* A descriptor to keep open, or a negated errno value: -EAGAIN if another server has the file. */
int pid_file_claim(const char *path);
void pid_file_release(int descriptor, const char *path);

/* Whether -s has this action. */
bool pid_file_knows(const char *action);
/* Prints one line and returns false if there is nobody to tell. `path` may be NULL. */
bool pid_file_signal(const char *path, const char *action);
