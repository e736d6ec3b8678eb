/* A filter that replaces texts in a response's body. */
#pragma once

#include "config/compiler.h"

extern const struct schema substitution_schema, substitutions_schema;
