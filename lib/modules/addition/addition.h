/* A filter that puts other locations' bodies before and after a response's own. */
#pragma once

#include "config/compiler.h"

extern const struct schema addition_schema;
