/* How this system reads a file's path. A slash separates names everywhere. Nothing here does I/O.
 */
#pragma once

#include "base/text.h"

/* Whether the path stands alone, and so isn't put after a base directory. */
bool path_is_absolute(struct text path);
/* The start of the path, up to and including its last separator. */
struct text path_folder(struct text path);
/*
 * Whether what follows the first `fixed` bytes, which the configuration wrote, could lead anywhere
 * but to a plain file below them. That takes a ".." or a NUL; on Windows, also a backslash, a
 * stream, a device's name, a wildcard, another machine, or a dot or a blank at the end of a name.
 */
bool path_strays(struct text path, size_t fixed);

/* What follows the last separator. */
static inline struct text path_name(struct text path) {
    return text_skip(path, path_folder(path).length);
}
