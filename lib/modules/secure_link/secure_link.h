/* $secure_link: whether a link was made by someone who knows a secret, and is still good. */
#pragma once

#include "config/compiler.h"

extern const struct schema secure_link_schema;
