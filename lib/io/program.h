/* Running another program, with no shell, no input, and this process's output and environment. */
#pragma once

#include "base/compiler.h"

#include <stdbool.h>
#include <stdint.h>

/* The first word is the program's path. Returns a process, or a negated errno value. */
MUST_USE int64_t program_start(const char *const *words);
/* It doesn't wait. `status` is the exit status, or 128 and a signal's number. */
MUST_USE bool program_has_ended(int64_t process, int *status);
/* For one that hasn't ended. The processes that it has started end too. */
void program_kill(int64_t process);
