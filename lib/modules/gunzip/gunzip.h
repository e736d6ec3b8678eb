/* A filter that decodes gzip for clients that don't take it. */
#pragma once

#include "config/compiler.h"

extern const struct schema gunzip_schema;
