/* $invalid_referer: whether a request comes from a page that the scope doesn't know. */
#pragma once

#include "config/compiler.h"

extern const struct schema referers_schema;
