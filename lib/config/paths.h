/* Paths for the calls that open a file at once, and not when the draft is compiled. */
#pragma once

#include "config/draft.h"

/* As the calls so far have set it, or NULL. */
const char *draft_base_directory(const struct draft *draft);
/* Puts `folder`, which may be NULL, before a relative path. NULL if `path` is, or memory is out. */
const char *draft_path(struct draft *draft, const char *folder, const char *path);
