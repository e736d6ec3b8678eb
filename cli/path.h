/* How this system reads a file's path. posix/ and windows/ each have these. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

bool path_is_absolute(const char *path);
/* How long the path is, up to and including its last separator. */
size_t path_folder_length(const char *path);
