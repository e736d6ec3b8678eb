/* Names that start with a dot, which tools leave in folders that are then served. */
#pragma once

#include "base/text.h"

enum dotfiles {
    DOTFILES_SECRET, /* The names that are known to hold secrets, such as .git and .env. */
    DOTFILES_ALL,    /* All but .well-known. */
};

/* The path's first segment of that kind. Absent if it has none. */
struct text dotfiles_find(struct text path, enum dotfiles kind);
