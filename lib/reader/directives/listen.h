/* What `listen` has in common in the http block and the stream block. */
#pragma once

#include "reader/directives/values.h"

/* The addresses that the first argument stands for: one, or one for each port of a range. */
const char *const *listen_addresses(const struct use *use);

/* Says whether `word` is a parameter about the sockets, and if so applies or reports it. */
bool take_socket_tuning(const struct use *use, const struct word *word);
